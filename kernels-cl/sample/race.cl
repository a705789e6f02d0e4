// Weighted draws without replacement. Every item finishes a race at an exponential time divided by
// its weight; the order of finishing is that of successive draws. A work-item writes the 64-bit
// keys of its pieces: 12 bits of exponent, 23 of fraction, and 29 random bits that settle ties.
//
// The floats here are normal and meet only add, multiply and fma, which every device rounds alike.

#include "sample/drawing.cl"
#include "sample/weights.cl"

typedef VECTOR(float) Floats;

// ln(1 + f) for f in [-0.293, 0.415], by a polynomial good to 2^-26.
INLINE Floats log_one_plus(Floats f) {
  Floats q = (Floats)(-0x1.3a6096p-4f);
  q = fma(q, f, (Floats)0x1.049966p-3f);
  q = fma(q, f, (Floats)(-0x1.0cdbeap-3f));
  q = fma(q, f, (Floats)0x1.22e936p-3f);
  q = fma(q, f, (Floats)(-0x1.54833cp-3f));
  q = fma(q, f, (Floats)0x1.99a01cp-3f);
  q = fma(q, f, (Floats)(-0x1.00020ep-2f));
  q = fma(q, f, (Floats)0x1.555554p-2f);
  q = fma(q, f, (Floats)(-0x1.fffffep-2f));
  return fma(q, f, (Floats)1.0f) * f;
}

// A number in (0, 1] from the top 24 bits of three words, precise however small it is.
INLINE Floats unit_fraction(Uints x, Uints y, Uints z) {
  Floats u = fma(CONVERT(float, AS(int, z >> 8)), (Floats)0x1p-72f, (Floats)0x1p-73f);
  u = fma(CONVERT(float, AS(int, y >> 8)), (Floats)0x1p-48f, u);
  return fma(CONVERT(float, AS(int, x >> 8)), (Floats)0x1p-24f, u);
}

// -ln(1 - u). The winners of a long race have tiny u, so 1 - u is formed only when u is not tiny.
INLINE Floats exponential(Blocks blocks) {
  Floats u = unit_fraction(blocks.x, blocks.y, blocks.z);
  Ints rest = AS(int, unit_fraction(~blocks.x, ~blocks.y, ~blocks.z));
  // 1 - u = 2^power (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  Ints power = (rest - 0x3f3504f3) >> 23;
  Floats f = power == (Ints)0 ? -u : AS(float, rest - power * (1 << 23)) - 1.0f;
  return fma(CONVERT(float, -power), (Floats)0x1.62e43p-1f, -log_one_plus(f));
}

// 1 / m for m in [1, 2), by Newton's method: division is not rounded alike everywhere.
INLINE Floats reciprocal(Floats m) {
  Floats r = fma(m, (Floats)(-0x1.e1e1e2p-2f), (Floats)0x1.69696ap+0f);
  UNROLLED for (int i = 0; i < 3; i++)
    r = fma(r, fma(-m, r, (Floats)1.0f), r);
  return r;
}

INLINE Ulongs finish_keys(Blocks blocks, Words words) {
  Weights weights = split_weights(words);
#ifdef F64
  Ulongs zeros = clz(weights.significand);
  Ints log = weights.exponent + 63 - CONVERT(int, zeros);
  Uints fraction = CONVERT(uint, weights.significand << zeros >> 40);
#else
  // The conversion is exact, and shifts a subnormal's significand into place.
  Uints fraction = AS(uint, CONVERT(float, CONVERT(int, weights.significand)));
  Ints log = weights.exponent + AS(int, fraction >> 23) - 127;
#endif
  Floats m = AS(float, (fraction & 0x7fffffu) | 0x3f800000u);
  Uints time = AS(uint, exponential(blocks) * reciprocal(m));
  Uints exponent = (time >> 23) + AS(uint, LOG_OFFSET - log);
  Uints high = exponent << 20 | (time & 0x7fffffu) >> 3, low = time << 29 | blocks.w >> 3;
  Uints never = CONVERT(uint, words == (Words)0);
  return CONVERT(ulong, high | never) << 32 | CONVERT(ulong, low | never);
}

HEAVY_KERNEL race(const Race *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  Matrix weights = only_matrix(&p->weights);
  long n = p->grid.width;
  EACH_ROW (row, tile) {
    uint4 key = row_key(p->draws, row, RACE);
    EACH_PIECE (piece, tile) {
      long column = piece * LANES;
      Ulongs finish = finish_keys(blocks_from(key, column), load_weights(weights, row, column, n));
      store_longs((Address)(p->keys + row * n + column), 8, 0, lanes_before(n, column),
                  AS(long, finish));
    }
  }
}

KERNEL take_winners(const TakeWinners *p, long group) {
  if (is_stopped(p->gate)) return;
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
  global const ulong2 *pairs = (global const ulong2 *)p->pairs + drawing->draws.start;
  EACH_ROW (row, tile)
    EACH_PIECE (column, tile)
      store_draw(drawing, row, column, (long)pairs[row * p->capacity + column].y);
}
