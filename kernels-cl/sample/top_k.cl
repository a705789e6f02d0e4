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

// A work-item stores the keys of its pieces. The grid's row 0 is list `first`.
KERNEL store_keys(const StoreKeys *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  long n = p->grid.width;
  EACH_ROW (row, tile) {
    Source source = {find_matrix(&p->lists.grid, &p->lists.x, p->first + row), p->lists.order};
    EACH_PIECE (piece, tile) {
      Keys keys = load_keys(&source, piece * LANES, n);
      store_halves(&p->keys, row * n + piece * LANES, lanes_before(n, piece * LANES),
                   CONVERT(uint, keys >> (8 * sizeof(KEY) - 32)), CONVERT(uint, keys));
    }
  }
}

// A group picks the best of each of its tasks.
HEAVY_KERNEL pick_top(const PickTop *p, long group) {
  local Ranks ranks;
  local PickState pick;
  Share tasks = find_share(p->picking.tasks, group);
  long task = tasks.begin;
  do {
    Share share = find_share(p->picking.shares, task);
    Source source = {find_matrix(&p->lists.grid, &p->lists.x, share.list), p->lists.order};
    int count = find_best(&source, share.begin, share.end, (int)p->picking.wanted, &ranks, &pick);
    store_picks(&p->picking, task, &ranks, count);
  } while (++task < tasks.end);
}
