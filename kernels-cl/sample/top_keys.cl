// The keys of top_k: unsigned, and the smaller the better.
//
// -D one of U8, U16, U32, U64

#ifdef U64
#define KEY ulong
#else
#define KEY uint
#endif
#define PIECES 4

#include "shared/best.cl"
#include "shared/grid.cl"

#define SIGN ((KEY)1 << (8 * sizeof(KEY) - 1))

struct Source {
  Matrix x;
  Order order;
};

// Narrow words go to the top of the key, where every type has its sign in one place.
INLINE Keys load_keys(const Source *source, long column, long end) {
  Address at = cell(source->x, 0, column);
  prefetch_pages(at, sizeof(Words));
  Words words = load_words(at, source->x.column, 0, lanes_before(end, column));
  Keys keys = CONVERT(KEY, words) << (8 * (sizeof(KEY) - SIZE));
  KEY infinity = (KEY)(source->order.infinity << 8 * (sizeof(KEY) - SIZE));
  if (infinity) {
    Keys size = keys & ~SIGN;
    keys = size > (Keys)infinity ? (Keys)LAST_KEY : keys == size ? SIGN + size : SIGN - size;
  } else if (SIZE == 1 && source->order.is_bool) {
    keys = LESSER(keys, (Keys)1);
  }
  return keys ^ (KEY)(source->order.flipped >> (64 - 8 * sizeof(KEY)));
}
