// Weighted draws with replacement. Weights become 64-bit integers, and a draw is the first weight
// whose running total passes a uniform number. Only the total before each BLOCK weights is stored:
// the table is small enough to search in cache, and the block is added up again.

#define BLOCK 16

// The power of two that brings a row's largest weight just under 2^63 / n.
INLINE int scale_of(Survey survey, long n) {
  int bits_for_sum = n > 1 ? highest_bit(n - 1) + 1 : 0;
  return 62 - bits_for_sum - ((int)survey.top_log - LOG_OFFSET);
}

// Rounds down, but never from above zero to zero.
INLINE Ulongs whole_weights(Words words, int scale) {
  Weights weights = split_weights(words);
  Ints shift = weights.exponent + scale;
  Ints up = GREATER(shift, (Ints)0), down = LESSER(up - shift, (Ints)63);
  Ulongs significand = CONVERT(ulong, weights.significand);
  Ulongs whole = significand << CONVERT(ulong, up) >> CONVERT(ulong, down);
  Ulongs least = LESSER(significand, (Ulongs)1);
  return GREATER(whole, least);
}

// A work-item adds up one block for each of its pieces.
KERNEL sum_blocks(Grid grid, OPERAND(p), global const Survey *surveys, global ulong *totals) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix p = MATRIX(p, 0);
  EACH_ROW(row, tile) {
    int scale = scale_of(surveys[row], grid.width);
    EACH_PIECE(block, tile) {
      PREFETCH(cell(p, row, block * BLOCK) + 2048);
      Ulongs sum = (Ulongs)0;
      UNROLLED for (int i = 0; i < BLOCK; i += LANES)
        sum += whole_weights(load_weights(p, row, block * BLOCK + i, grid.width), scale);
#if LANES == 16
      ulong8 eight = sum.lo + sum.hi;
      ulong4 four = eight.lo + eight.hi;
#else
      ulong4 four = sum;
#endif
      ulong2 two = four.lo + four.hi;
      totals[row * grid.pieces + block] = two.x + two.y;
    }
  }
}

// A work-item searches for STRIP draws in step, so that their cache misses overlap.
// `totals` has been scanned across all rows; differences of integers are exact.
KERNEL draw_weighted(Grid grid, GATE, Draws draws, long n, OPERAND(p), long own_rows,
                     global const Survey *surveys, global const ulong *totals, OPERAND(out),
                     long out_size) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix p = MATRIX(p, 0), out = MATRIX(out, 0);
  long blocks = (n + BLOCK - 1) / BLOCK;
  EACH_ROW(row, tile) {
    long p_row = own_rows ? row : 0;
    global const ulong *before = totals + p_row * blocks;
    ulong origin = before[0], total = before[blocks] - origin;
    int scale = scale_of(surveys[p_row], n);
    uint4 key = row_key(draws, row, WEIGHTED);
    EACH_PIECE(strip, tile) {
      int count = (int)LESSER(STRIP, grid.width - strip * STRIP);
      ulong target[STRIP];
      long block[STRIP];
      for (int v = 0; v < STRIP && v < count; v++) {
        uint4 fraction = block_at(key, draws.start + strip * STRIP + v, 0);
        target[v] = take_below(&fraction, total);
        block[v] = 0;
      }
      for (long left = blocks; left > 1; left -= left / 2) {
        ROLLED for (int v = 0; v < STRIP && v < count; v++) {
          block[v] += left / 2 & -(long)(before[block[v] + left / 2] - origin <= target[v]);
          PREFETCH(before + block[v] + (left - left / 2) / 2);
        }
      }
      for (int v = 0; v < STRIP && v < count; v++) {
        PREFETCH(cell(p, p_row, block[v] * BLOCK));
        PREFETCH(cell(p, p_row, block[v] * BLOCK + BLOCK - 1));
      }
      for (int v = 0; v < STRIP && v < count; v++) {
        ulong sum = before[block[v]] - origin;
        long drawn = block[v] * BLOCK;
        UNROLLED for (int i = 0; i < BLOCK; i += LANES) {
          LANES_OF(ulong) weights;
          weights.vector = whole_weights(load_weights(p, p_row, block[v] * BLOCK + i, n), scale);
          UNROLLED for (int lane = 0; lane < LANES; lane++) {
            sum += weights.lane[lane];
            drawn += sum <= target[v];
          }
        }
        store_index(cell(out, row, strip * STRIP + v), out_size, drawn);
      }
    }
  }
}
