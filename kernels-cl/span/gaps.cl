// The steps around a reduction whose results depend on how many terms there are: one that skips
// NaN, has a `min_count`, or is the count itself. A work-item takes the elements of its tile.
//
// -D one of F32, F64, I64

#include "shared/data.cl"
#include "shared/fault.cl"

// Turns values and counts into results. With too few terms a result is empty, and has no winner.
KERNEL finish_counted(const FinishCounted *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  Matrix values = find_data(grid, &p->values, tile.outer);
  Matrix ends = find_matrix(grid, &p->ends.at, tile.outer);
  Matrix starts = find_matrix(grid, &p->starts.at, tile.outer);
  Matrix weights = find_data(grid, &p->total_weights, tile.outer);
  Matrix winners = find_matrix(grid, &p->winners.at, tile.outer);
  EACH_ROW (row, tile)
    EACH_PIECE (i, tile) {
      long count = load_index(cell(ends, row, i), p->ends.size);
      if (p->starts.size) count -= load_index(cell(starts, row, i), p->starts.size);
      NUMBER divisor = weights.stored ? *(global NUMBER *)cell(weights, row, i) : (NUMBER)count;
      if (count < p->fewest || (FLOATING && is_weightless(divisor))) {
        if (p->outcome.fills) store_data(out, row, i, 0, 1, from_bits(p->outcome.empty));
        if (p->winners.size) store_index(cell(winners, row, i), p->winners.size, -1);
        continue;
      }
      NUMBER result = values.stored ? load_data(values, row, i, 0, 1) : (NUMBER)count;
      if (FLOATING && p->divides) result /= divisor;
      NUMBER old = reads_destination(p->outcome.action) ? load_data(out, row, i, 0, 1) : 0;
      store_data(out, row, i, 0, 1,
                 apply(p->outcome.action, from_bits(p->outcome.alpha), result, old));
    }
}

// Stores 0 where x is NaN, and elsewhere the values, or with none, 1.
KERNEL clear_gaps(const ClearGaps *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix out = find_data(grid, &p->out, tile.outer);
  Matrix values = find_data(grid, &p->values, tile.outer);
  Matrix x = find_data(grid, &p->x, tile.outer);
  EACH_ROW (row, tile)
    EACH_PIECE (i, tile) {
      NUMBER value = values.stored ? load_data(values, row, i, 0, 1) : 1;
      store_data(out, row, i, 0, 1, is_nan(load_data(x, row, i, 0, 1)) ? 0 : value);
    }
}
