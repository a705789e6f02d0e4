// Weighted draws with replacement. Weights become 64-bit integers, and a draw is the first weight
// whose running total passes a uniform number. Only the total before each bin of weights is
// stored: the table is small enough to search in cache, and the bin is added up again. The size
// of a bin, a power of two from SMALLEST_BIN up, changes no draw.

#include "sample/drawing.cl"
#include "sample/survey.cl"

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

// The total of the bin [begin, end) of a row of n.
INLINE ulong sum_bin(Matrix weights, long row, long begin, long end, long n, Scale scale) {
  Ulongs sum = (Ulongs)0;
  for (long column = begin; column < LESSER(end, n); column += SMALLEST_BIN) {
    prefetch_pages(cell(weights, row, column), SMALLEST_BIN * SIZE);
    UNROLLED for (int i = 0; i < SMALLEST_BIN; i += LANES)
      sum += whole_weights(load_weights(weights, row, column + i, n), scale);
  }
  return sum_lanes(sum);
}

// The first weight of the bin [begin, end) that takes `sum` past `target`.
INLINE long search_bin(Matrix weights, long row, long begin, long end, long n, Scale scale,
                       ulong sum, ulong target) {
  long drawn = begin;
  for (long first = begin; first < end && sum <= target; first += SMALLEST_BIN) {
    UNROLLED for (int i = 0; i < SMALLEST_BIN; i += LANES) {
      LANES_OF(ulong) whole;
      whole.vector = whole_weights(load_weights(weights, row, first + i, n), scale);
      UNROLLED for (int lane = 0; lane < LANES; lane++) {
        sum += whole.lane[lane];
        drawn += sum <= target;
      }
    }
  }
  return drawn;
}

// The pieces of one of a GPU's bins.
#define PARTS (SMALLEST_BIN / LANES)

// A group takes one share of all rows' slots: their bins, and an empty one after each row's last.
// If it has whole rows it scans their totals too. It checks each row that starts in its share.
INLINE void sum_share(const SumBins *p, long group, local ulong *room, local ulong *parts,
                      local uint *lowest) {
  Share share = find_share(p->shares, group);
  Matrix weights = only_matrix(&p->bins.weights);
  global const Survey *surveys = REGION(Survey, p->bins.surveys);
  long found = NONE_FOUND, n = p->n;
  ulong carry = 0;
#if GPU
  long base = share.begin;
  do {
    // Neighbours read neighbouring pieces, and then each collects those of one bin.
    UNROLLED for (int i = 0; i < PARTS; i++) {
      int part = i * GROUP + LOCAL_ID;
      long row = LESSER(base + part / PARTS, share.end - 1), bin = split_off(&row, p->slots);
      long column = bin * SMALLEST_BIN + part % PARTS * LANES;
      Survey survey = surveys[row];
      if (survey.positives == 0) found = LESSER(found, row);
      parts[part] =
          sum_lanes(whole_weights(load_weights(weights, row, column, n), scale_of(survey, n)));
    }
    BARRIER();
    ulong sum = 0, total;
    UNROLLED for (int i = 0; i < PARTS; i++)
      sum += base + LOCAL_ID < share.end ? parts[LOCAL_ID * PARTS + i] : 0;
    ulong before = carry + group_scan(room, sum, &total);
    if (base + LOCAL_ID < share.end)
      p->bins.totals[base + LOCAL_ID] = p->has_whole_rows ? before : sum;
    carry += total;
    base += GROUP;
  } while (base < share.end);
#else
  long row = share.begin, slot = share.begin, size = p->bins.size;
  for (long bin = split_off(&row, p->slots); slot < share.end; row++, bin = 0) {
    Scale scale = scale_of(surveys[row], n);
    if (surveys[row].positives == 0) found = LESSER(found, row);
    for (; bin < p->slots.value && slot < share.end; bin++, slot++) {
      ulong sum = sum_bin(weights, row, bin * size, (bin + 1) * size, n, scale);
      p->bins.totals[slot] = p->has_whole_rows ? carry : sum;
      carry += sum;
    }
  }
#endif
  if (LOCAL_ID == 0) p->share_totals[group] = carry;
  if (found_first(lowest, found)) report(p->check, group, found, 0, 1, 0);
}

HEAVY_KERNEL sum_bins(const SumBins *p, long group) {
  local ulong room[SCAN_ROOM], parts[PARTS * GROUP];
  local uint lowest[2];
  sum_share(p, group, room, parts, lowest);
}

// A work-item searches for STRIP draws in step, so that their cache misses overlap.
// A row's totals may start anywhere; differences of integers are exact.
INLINE void draw_tile(const Drawing *drawing, const Bins *binned, bool own_rows, Tile tile) {
  Matrix weights = only_matrix(&binned->weights);
  Draws draws = drawing->draws;
  long n = drawing->n, size = binned->size;
  long bins = (n + size - 1) >> highest_bit(size);
  EACH_ROW (row, tile) {
    long p_row = own_rows ? row : 0;
    global const ulong *before = binned->totals + p_row * (bins + 1);
    ulong origin = before[0], total = before[bins] - origin;
    Scale scale = scale_of(REGION(Survey, binned->surveys)[p_row], n);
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
        long drawn = search_bin(weights, p_row, bin[v] * size, (bin[v] + 1) * size, n, scale,
                                before[bin[v]] - origin, target[v]);
        store_draw(drawing, row, strip * STRIP + v, drawn);
      }
    }
  }
}

HEAVY_KERNEL draw_weighted(const DrawWeighted *p, long group) {
  if (!is_stopped(p->gate))
    draw_tile(&p->drawing, &p->bins, p->own_rows, find_tile(&p->drawing.grid, work_item(group)));
}
