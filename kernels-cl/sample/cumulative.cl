// Weighted draws with replacement. Weights become 64-bit integers, and a draw is the first weight
// whose running total passes a uniform number. Only the total before each bin of weights is
// stored: the table is small enough to search in cache, and the bin is added up again. The size
// of a bin, a power of two from SMALLEST_BIN up, changes no draw.

#include "sample/drawing.cl"
#include "sample/weights.cl"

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

// A work-item adds up one bin for each of its pieces.
KERNEL sum_bins(const SumBins *p, long group) {
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix weights = only_matrix(&p->bins.weights);
  long size = p->bins.size;
  EACH_ROW (row, tile) {
    Scale scale = scale_of(p->bins.surveys[row], grid->width);
    EACH_PIECE (bin, tile) {
      Ulongs sum = (Ulongs)0;
      for (long column = bin * size; column < (bin + 1) * size; column += SMALLEST_BIN) {
        prefetch_pages(cell(weights, row, column), SMALLEST_BIN * SIZE);
        UNROLLED for (int i = 0; i < SMALLEST_BIN; i += LANES)
          sum += whole_weights(load_weights(weights, row, column + i, grid->width), scale);
      }
      LANES_OF(ulong) sums = {sum};
      ulong total = 0;
      UNROLLED for (int i = 0; i < LANES; i++)
        total += sums.lane[i];
      p->bins.totals[row * grid->pieces + bin] = total;
    }
  }
}

// A work-item searches for STRIP draws in step, so that their cache misses overlap.
// `totals` has been scanned across all rows; differences of integers are exact.
HEAVY_KERNEL draw_weighted(const DrawWeighted *p, long group) {
  if (is_stopped(p->gate)) return;
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
  Matrix weights = only_matrix(&p->bins.weights);
  Draws draws = drawing->draws;
  long n = drawing->n, size = p->bins.size;
  long bins = (n + size - 1) >> highest_bit(size);
  EACH_ROW (row, tile) {
    long p_row = p->own_rows ? row : 0;
    global const ulong *before = p->bins.totals + p_row * bins;
    ulong origin = before[0], total = before[bins] - origin;
    Scale scale = scale_of(p->bins.surveys[p_row], n);
    uint4 key = row_key(draws, row, WEIGHTED);
    EACH_PIECE (strip, tile) {
      int count = (int)LESSER(STRIP, drawing->grid.width - strip * STRIP);
      ulong target[STRIP];
      long bin[STRIP];
      for (int v = 0; v < STRIP && v < count; v++) {
        uint4 fraction = block_at(key, draws.start + strip * STRIP + v, 0);
        target[v] = take_below(&fraction, total);
        bin[v] = 0;
      }
      for (long left = bins; left > 1; left -= left / 2) {
        ROLLED for (int v = 0; v < STRIP && v < count; v++) {
          // Totals are below 2^63, so the sign compares. Given a comparison, compilers branch.
          bin[v] += left / 2 & (long)(before[bin[v] + left / 2] - origin - target[v] - 1) >> 63;
          PREFETCH(before + bin[v] + (left - left / 2) / 2);
        }
      }
      for (int v = 0; v < STRIP && v < count; v++) {
        PREFETCH(cell(weights, p_row, bin[v] * size));
        PREFETCH(cell(weights, p_row, bin[v] * size + SMALLEST_BIN - 1));
      }
      for (int v = 0; v < STRIP && v < count; v++) {
        ulong sum = before[bin[v]] - origin;
        long drawn = bin[v] * size;
        for (long first = drawn, end = drawn + size; first < end && sum <= target[v];
             first += SMALLEST_BIN) {
          UNROLLED for (int i = 0; i < SMALLEST_BIN; i += LANES) {
            LANES_OF(ulong) whole;
            whole.vector = whole_weights(load_weights(weights, p_row, first + i, n), scale);
            UNROLLED for (int lane = 0; lane < LANES; lane++) {
              sum += whole.lane[lane];
              drawn += sum <= target[v];
            }
          }
        }
        store_draw(drawing, row, strip * STRIP + v, drawn);
      }
    }
  }
}
