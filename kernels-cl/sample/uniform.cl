// Draws without weights. A work-item takes strips of positions in one row of the output.

#include "sample/drawing.cl"

INLINE void store_draws(const Drawing *drawing, long row, long column, Ulongs x) {
  store_indexes(place_of_draw(drawing, row, column), drawing->out.at.layout.column,
                drawing->out.size, 0, lanes_before(drawing->grid.width, column), AS(long, x));
}

// take_below for every lane, from 32-bit products.
INLINE Ulongs lanes_below(Blocks blocks, ulong n) {
  Uints words[4] = {blocks.x, blocks.y, blocks.z, blocks.w};
  Ulongs carry = (Ulongs)0;
  UNROLLED for (int i = 0; i < 4; i++) {
    Ulongs word = CONVERT(ulong, words[i]);
    Ulongs low = word * (n & UINT_MAX) + (carry & (ulong)UINT_MAX);
    carry = word * (n >> 32) + (carry >> 32) + (low >> 32);
  }
  return carry;
}

KERNEL draw_uniform(const DrawUniform *p, long group) {
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
  Draws draws = drawing->draws;
  ulong n = drawing->n;
  EACH_ROW (row, tile) {
    uint4 key = row_key(draws, row, UNIFORM);
    for (long column = tile.piece * STRIP * LANES;
         column < LESSER(tile.piece_end * STRIP * LANES, drawing->grid.width); column += LANES)
      store_draws(drawing, row, column, lanes_below(blocks_from(key, draws.start + column), n));
  }
}

// Up to 16 items are shuffled outright, as the nibbles of a word: a Feistel network mixes so
// small a domain too slowly.
KERNEL draw_shuffled(const DrawShuffled *p, long group) {
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
  Draws draws = drawing->draws;
  ulong n = drawing->n;
  long end = LESSER(tile.piece_end * STRIP * LANES, drawing->grid.width);
  EACH_ROW (row, tile) {
    uint4 block = block_at(row_key(draws, row, SHUFFLE), n, 0);
    ulong left = 0xFEDCBA9876543210ul;
    for (long column = -(long)draws.start; column < end; column++) {
      int shift = 4 * (int)take_below(&block, n - (draws.start + column));
      if (column >= tile.piece * STRIP * LANES)
        store_draw(drawing, row, column, (long)(left >> shift & 15));
      ulong below = (1ul << shift) - 1;
      left = (left & below) | (left >> 4 & ~below);
    }
  }
}

INLINE Uints scramble(Uints x, Uints key) {
  x = (x ^ key) * 0x85EBCA6Bu;
  return (x ^ x >> 15) * 0xC2B2AE35u;
}

#define MOST_ROUNDS 48

INLINE uint rounds_for(ulong n) { return n <= 1 << 8 ? MOST_ROUNDS : n <= 1 << 16 ? 24 : 12; }

// The words of block_at(key, n, part), where the key is one for all lanes, or else each lane's own.
INLINE Blocks round_keys(uint4 key, const Blocks *own, ulong n, uint part) {
  if (own) return own[part];
  uint4 words = block_at(key, n, part);
  Blocks spread = {(Uints)words.x, (Uints)words.y, (Uints)words.z, (Uints)words.w};
  return spread;
}

// A keyed bijection of [0, n), on STRIP vectors: a Feistel network on high_count x 2^low_bits, the
// smallest such rectangle around n, repeated while the result is n or more. Its rounds add, since
// rounds that exclusive-or would give even permutations only.
INLINE void permute(Ulongs *values, ulong n, uint4 key, const Blocks *own) {
  int bits = highest_bit(n - 1) + 1, low_bits = (bits + 1) / 2;
  uint low_mask = UINT_MAX >> (32 - low_bits), high_count = (uint)((n - 1) >> low_bits) + 1;
  uint rounds = rounds_for(n);
  Longs walking[STRIP];
  EACH_VECTOR (v) {
    // Lanes past the window must start inside the domain, or they might never come back to it.
    values[v] = values[v] < (Ulongs)n ? values[v] : (Ulongs)(n - 1);
    walking[v] = (Longs)(-1);
  }
  for (bool again = true; again;) {
    Uints high[STRIP], low[STRIP];
    EACH_VECTOR (v) {
      high[v] = CONVERT(uint, values[v] >> low_bits);
      low[v] = CONVERT(uint, values[v]) & low_mask;
    }
    ROLLED for (uint part = 0; part < rounds / 4; part++) {
      Blocks keys = round_keys(key, own, n, part);
      UNROLLED for (int pair = 0; pair < 2; pair++) {
        EACH_VECTOR (v) {
          Uints sum = high[v] + HIGH_PRODUCT(scramble(low[v], pair ? keys.z : keys.x), high_count);
          high[v] = LESSER(sum, sum - high_count);
        }
        EACH_VECTOR (v)
          low[v] =
              (low[v] + (scramble(high[v], pair ? keys.w : keys.y) >> (32 - low_bits))) & low_mask;
      }
    }
    Longs outside = (Longs)0;
    EACH_VECTOR (v) {
      Ulongs next = CONVERT(ulong, high[v]) << low_bits | CONVERT(ulong, low[v]);
      values[v] = walking[v] ? next : values[v];
      walking[v] = values[v] >= (Ulongs)n;
      outside |= walking[v];
    }
    again = ANY(outside);
  }
}

// cpu: short rows would leave most lanes empty, so each lane takes a row of its own.
INLINE void permute_across_rows(const Drawing *drawing, Tile tile) {
  for (long row = tile.row; row < tile.row_end; row += LANES) {
    Blocks key = row_keys(drawing->draws, row, FEISTEL), keys[MOST_ROUNDS / 4];
    ulong n = drawing->n;
    for (uint part = 0; part < rounds_for(n) / 4; part++) {
      Blocks counters = {(Uints)((uint)n), (Uints)((uint)(n >> 32)), key.z, key.w ^ part};
      keys[part] = philox_lanes(counters, key.x, key.y);
    }
    for (long column = 0; column < drawing->grid.width; column += STRIP) {
      Ulongs values[STRIP];
      EACH_VECTOR (v) values[v] = (Ulongs)(drawing->draws.start + column + v);
      permute(values, n, (uint4)0, keys);
      for (int v = 0; v < STRIP && column + v < drawing->grid.width; v++) {
        store_indexes(place_of_draw(drawing, row, column + v), drawing->out.at.layout.row,
                      drawing->out.size, 0, lanes_before(tile.row_end, row), AS(long, values[v]));
      }
    }
  }
}

KERNEL draw_permuted(const DrawPermuted *p, long group) {
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
#if !GPU
  if (drawing->grid.width <= STRIP * LANES / 2 && tile.row_end - tile.row >= LANES / 2) {
    permute_across_rows(drawing, tile);
    return;
  }
#endif
  EACH_ROW (row, tile) {
    uint4 key = row_key(drawing->draws, row, FEISTEL);
    EACH_PIECE (strip, tile) {
      Ulongs values[STRIP];
      EACH_VECTOR (v)
        values[v] = positions_from(drawing->draws.start + (strip * STRIP + v) * LANES);
      permute(values, drawing->n, key, 0);
      EACH_VECTOR (v) store_draws(drawing, row, (strip * STRIP + v) * LANES, values[v]);
    }
  }
}
