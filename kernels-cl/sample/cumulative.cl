// Weighted draws with replacement. Weights become 64-bit integers, and a draw is the first weight
// whose running total passes a uniform number. Only the total before each block of weights is
// stored: the table is small enough to search in cache, and the block is added up again. The size
// of a block, a power of two from LINE up, changes no draw.

#define LINE 16

// Weights are scaled by the power of two that brings a row's largest just under 2^63 / n: all go up
// by the same shift, and then each goes down by `base` less its exponent.
typedef struct {
  int up, base;
} Scale;

INLINE Scale scale_of(Survey survey, long n) {
  int bits_for_sum = n > 1 ? highest_bit(n - 1) + 1 : 0, top = (int)survey.top_log - LOG_OFFSET;
  int power = 62 - bits_for_sum - top,
      up = GREATER(GREATER(top, 1 - BIAS) - FRACTION_BITS + power, 0);
  Scale scale = {up, up - power};
  return scale;
}

// Rounds down, but never from above zero to zero.
INLINE Ulongs whole_weights(Words words, Scale scale) {
  Weights weights = split_weights(words);
  Ints down = LESSER(scale.base - weights.exponent, (Ints)63);
  Ulongs raised = CONVERT(ulong, weights.significand) << scale.up,
         whole = raised >> CONVERT(ulong, down);
  return GREATER(whole, (0 - raised) >> 63);
}

// A work-item adds up one block for each of its pieces.
KERNEL sum_blocks(Grid grid, long block_size, OPERAND(p), global const Survey *surveys,
                  global ulong *totals) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix p = MATRIX(p, 0);
  EACH_ROW (row, tile) {
    Scale scale = scale_of(surveys[row], grid.width);
    EACH_PIECE (block, tile) {
      Ulongs sum = (Ulongs)0;
      for (long column = block * block_size; column < (block + 1) * block_size; column += LINE) {
        prefetch_pages(cell(p, row, column), LINE * SIZE);
        UNROLLED for (int i = 0; i < LINE; i += LANES)
          sum += whole_weights(load_weights(p, row, column + i, grid.width), scale);
      }
      LANES_OF(ulong) sums = {sum};
      ulong total = 0;
      UNROLLED for (int i = 0; i < LANES; i++)
        total += sums.lane[i];
      totals[row * grid.pieces + block] = total;
    }
  }
}

// A work-item searches for STRIP draws in step, so that their cache misses overlap.
// `totals` has been scanned across all rows; differences of integers are exact.
HEAVY_KERNEL draw_weighted(Grid grid, GATE, Draws draws, long n, long block_size, OPERAND(p),
                           long own_rows, global const Survey *surveys, global const ulong *totals,
                           OPERAND(out), long out_size) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix p = MATRIX(p, 0), out = MATRIX(out, 0);
  long blocks = (n + block_size - 1) >> highest_bit(block_size);
  EACH_ROW (row, tile) {
    long p_row = own_rows ? row : 0;
    global const ulong *before = totals + p_row * blocks;
    ulong origin = before[0], total = before[blocks] - origin;
    Scale scale = scale_of(surveys[p_row], n);
    uint4 key = row_key(draws, row, WEIGHTED);
    EACH_PIECE (strip, tile) {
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
          // Totals are below 2^63, so the sign compares. Given a comparison, compilers branch.
          block[v] += left / 2 & (long)(before[block[v] + left / 2] - origin - target[v] - 1) >> 63;
          PREFETCH(before + block[v] + (left - left / 2) / 2);
        }
      }
      for (int v = 0; v < STRIP && v < count; v++) {
        PREFETCH(cell(p, p_row, block[v] * block_size));
        PREFETCH(cell(p, p_row, block[v] * block_size + LINE - 1));
      }
      for (int v = 0; v < STRIP && v < count; v++) {
        ulong sum = before[block[v]] - origin;
        long drawn = block[v] * block_size;
        for (long line = drawn, end = drawn + block_size; line < end && sum <= target[v];
             line += LINE) {
          UNROLLED for (int i = 0; i < LINE; i += LANES) {
            LANES_OF(ulong) weights;
            weights.vector = whole_weights(load_weights(p, p_row, line + i, n), scale);
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
              sum += weights.lane[lane];
              drawn += sum <= target[v];
            }
          }
        }
        store_index(cell(out, row, strip * STRIP + v), out_size, drawn);
      }
    }
  }
}
