// Rows of at most SMALLEST_BIN weights. Anything stored for them would outweigh them, so a
// work-item reads its row again whenever it needs to know something.

#include "sample/cumulative.cl"

INLINE WORD weight_at(Matrix weights, long row, long column) {
  WORD word = *(global WORD *)cell(weights, row, column);
  return word == SIGN ? 0 : word;
}

// A group takes one share of the rows. The weights have passed survey_weights.
KERNEL check_short_rows(const CheckShortRows *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  Matrix weights = only_matrix(&p->weights);
  long found = NONE_FOUND, too_few = 0;
  EACH_OF_SHARE (row, share) {
    long positives = 0;
    for (int i = 0; i < p->n; i++) positives += weight_at(weights, row, i) != 0;
    if (found == NONE_FOUND && positives < p->needed) {
      found = row;
      too_few = positives;
    }
  }
  if (found_first(lowest, found)) report(p->check, group, found, too_few, p->needed, 0);
}

// A work-item takes draws of its rows, as draw_weighted would make them.
HEAVY_KERNEL draw_from_short_rows(const DrawFromShortRows *p, long group) {
  if (is_stopped(p->gate)) return;
  const Drawing *drawing = &p->drawing;
  Tile tile = find_tile(&drawing->grid, work_item(group));
  Matrix weights = only_matrix(&p->weights);
  EACH_ROW (row, tile) {
    WORD largest = 0;
    for (int i = 0; i < drawing->n; i++) largest = GREATER(largest, weight_at(weights, row, i));
    Survey survey = {.top_log = log_of(largest)};
    Scale scale = scale_of(survey, drawing->n);
    ulong through[SMALLEST_BIN], total = 0;
    UNROLLED for (int i = 0; i < SMALLEST_BIN; i += LANES) {
      LANES_OF(ulong) whole;
      whole.vector = whole_weights(load_weights(weights, row, i, drawing->n), scale);
      UNROLLED for (int lane = 0; lane < LANES; lane++)
        through[i + lane] = total += whole.lane[lane];
    }
    uint4 key = row_key(drawing->draws, row, WEIGHTED);
    EACH_PIECE (column, tile) {
      uint4 fraction = block_at(key, drawing->draws.start + column, 0);
      ulong target = take_below(&fraction, total);
      int drawn = 0;
      UNROLLED for (int i = 0; i < SMALLEST_BIN; i++)
        drawn += through[i] <= target;
      store_draw(drawing, row, column, drawn);
    }
  }
}
