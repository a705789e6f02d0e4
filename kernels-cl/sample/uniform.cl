// Draws without weights. A work-item takes strips of positions in one row of the output.

#include "sample/in_spans.cl"
#include "shared/fault.cl"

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

// A row's draws are from the n items that start at `first`.
INLINE void draw_row(const Drawing *drawing, Tile tile, long row, ulong first, ulong n) {
  uint4 key = row_key(drawing->draws, row, UNIFORM);
  for (long column = tile.piece * STRIP * LANES;
       column < LESSER(tile.piece_end * STRIP * LANES, drawing->grid.width); column += LANES)
    store_draws(drawing, row, column,
                first + lanes_below(blocks_from(key, drawing->draws.start + column), n));
}

KERNEL draw_uniform(const DrawUniform *p, long group) {
  Tile tile = find_tile(&p->drawing.grid, work_item(group));
  EACH_ROW (row, tile) draw_row(&p->drawing, tile, row, 0, p->drawing.n);
}

// Up to MOST_SHUFFLED items are shuffled outright, as the nibbles of a word: a Feistel network
// mixes so small a domain too slowly. The columns before `end` are drawn.
INLINE void shuffle_row(const Drawing *drawing, Tile tile, long row, long first, ulong n,
                        long end) {
  Draws draws = drawing->draws;
  uint4 block = block_at(row_key(draws, row, SHUFFLE), n, 0);
  ulong left = 0xFEDCBA9876543210ul;
  for (long column = -(long)draws.start; column < end; column++) {
    int shift = 4 * (int)take_below(&block, n - (draws.start + column));
    if (column >= tile.piece * STRIP * LANES)
      store_draw(drawing, row, column, first + (long)(left >> shift & 15));
    ulong below = (1ul << shift) - 1;
    left = (left & below) | (left >> 4 & ~below);
  }
}

KERNEL draw_shuffled(const DrawShuffled *p, long group) {
  Tile tile = find_tile(&p->drawing.grid, work_item(group));
  long end = LESSER(tile.piece_end * STRIP * LANES, p->drawing.grid.width);
  EACH_ROW (row, tile) shuffle_row(&p->drawing, tile, row, 0, p->drawing.n, end);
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

INLINE void two_rounds(Uints *high, Uints *low, Uints first_key, Uints second_key, uint high_count,
                       int low_bits) {
  EACH_VECTOR (v) {
    Uints sum = high[v] + HIGH_PRODUCT(scramble(low[v], first_key), high_count);
    high[v] = LESSER(sum, sum - high_count);
  }
  EACH_VECTOR (v)
    low[v] =
        (low[v] + (scramble(high[v], second_key) >> (32 - low_bits))) & UINT_MAX >> (32 - low_bits);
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
      two_rounds(high, low, keys.x, keys.y, high_count, low_bits);
      two_rounds(high, low, keys.z, keys.w, high_count, low_bits);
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

INLINE void permute_row(const Drawing *drawing, Tile tile, long row, ulong first, ulong n) {
  uint4 key = row_key(drawing->draws, row, FEISTEL);
  EACH_PIECE (strip, tile) {
    Ulongs values[STRIP];
    EACH_VECTOR (v) values[v] = positions_from(drawing->draws.start + (strip * STRIP + v) * LANES);
    permute(values, n, key, 0);
    EACH_VECTOR (v) store_draws(drawing, row, (strip * STRIP + v) * LANES, first + values[v]);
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
  EACH_ROW (row, tile) permute_row(drawing, tile, row, 0, drawing->n);
}

#if !GPU
// A domain that fits one strip goes through the network once, whole. Walking on is then a look-up.
INLINE void permute_by_table(const Drawing *drawing, long row, long first, uint n, long begin,
                             long end) {
  uint4 key = row_key(drawing->draws, row, FEISTEL);
  Blocks counters = {(Uints)n, (Uints)0, (Uints)key.z, key.w ^ AS(uint, lane_numbers())};
  Blocks blocks = philox_lanes(counters, (Uints)key.x, (Uints)key.y);
  LANES_OF(uint) keys[4] = {{blocks.x}, {blocks.y}, {blocks.z}, {blocks.w}}, table[STRIP];
  int low_bits = (highest_bit(n - 1) + 2) / 2;
  uint low_mask = (1u << low_bits) - 1, high_count = ((n - 1) >> low_bits) + 1;
  Uints high[STRIP], low[STRIP];
  EACH_VECTOR (v) {
    Uints values = AS(uint, lane_numbers()) + v * LANES;
    high[v] = values >> low_bits;
    low[v] = values & low_mask;
  }
  ROLLED for (int round = 0; round < MOST_ROUNDS; round += 2)
    two_rounds(high, low, (Uints)keys[round % 4].lane[round / 4],
               (Uints)keys[round % 4 + 1].lane[round / 4], high_count, low_bits);
  EACH_VECTOR (v) table[v].vector = high[v] << low_bits | low[v];
  for (long column = begin; column < end; column++) {
    uint value = (uint)(drawing->draws.start + column);
    do value = table[value / LANES].lane[value % LANES];
    while (value >= n);
    store_draw(drawing, row, column, first + value);
  }
}
#endif

// Each row draws from its own span, and has -1 where that has run out.
KERNEL draw_in_spans(const DrawInSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
  long begin = tile.piece * STRIP * LANES,
       end = LESSER(tile.piece_end * STRIP * LANES, drawing->grid.width);
  EACH_ROW (row, tile) {
    Span span = span_of_row(&p->spans, row, false);
    ulong n = span.end - span.start, left = n - LESSER(n, drawing->draws.start);
    long filled = p->replace ? (n ? end : 0) : LESSER((long)left, end);
    if (filled > begin) {
      if (p->replace)
        draw_row(drawing, tile, row, span.start, n);
      else if (n <= MOST_SHUFFLED)
        shuffle_row(drawing, tile, row, span.start, n, filled);
#if !GPU
      else if (n <= STRIP * LANES)
        permute_by_table(drawing, row, span.start, (uint)n, begin, filled);
#endif
      else
        permute_row(drawing, tile, row, span.start, n);
    }
    for (long column = GREATER(begin, filled); column < end; column++)
      store_draw(drawing, row, column, -1);
  }
}
