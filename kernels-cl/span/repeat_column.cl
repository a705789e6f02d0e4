// The gradient over spans that ascend, on a CPU, where x is one dense column and the gradient of a
// term depends on its value. A work-item takes some rows. It puts a span's gradient function in
// every lane, and evaluates that for a vector of rows at a time.
//
// -D a backward mode of reductions/table.cl that keeps no positions

#include "reductions/table.cl"
#include "shared/fault.cl"

// A matrix of one column, as one row; or with a `step` of 0, with each element in every lane.
INLINE Matrix with_step(Matrix column, long step) {
  Matrix matrix = {column.base, column.row, step, column.stored};
  return matrix;
}

// A vector may pass `end`, since later ones overwrite that. It may not pass `limit`.
INLINE void evaluate(const Partial *function, Matrix x, Matrix out, long row, long end,
                     long limit) {
  ROLLED for (; row < end && row + LANES <= limit; row += LANES) {
    Numbers gradient = gradient_at(function, with_step(x, x.row), row, 0);
    store_data(with_step(out, out.row), row, 0, 0, LANES, added_to_zero(gradient));
  }
  ROLLED for (; row < end; row++)
    store_data(out, row, 0, 0, 1, added_to_zero(gradient_at(function, with_step(x, 0), row, 0)));
}

KERNEL repeat_along_column(const RepeatAlongColumn *p, long group) {
  const GradTerms *all = &p->terms;
  if (is_stopped(all->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix grad = find_data(grid, &all->grad, tile.outer);
  Matrix x = find_data(grid, &p->x, tile.outer);
  Matrix out = find_data(grid, &p->out, tile.outer);
  Saved saved = {with_step(find_data(grid, &all->saved, tile.outer), 0), all->saved_plane,
                 find_bounds(grid, &all->spans, tile.outer)};
  saved.op = all->op;
  saved.ddof = all->ddof;
  saved.span = spans_ended_by(&saved.bounds, all->span_count, tile.row);
  for (long row = tile.row; row < tile.row_end;) {
    Span span = {tile.row_end, tile.row_end};
    if (saved.span < all->span_count) span = span_at(&saved.bounds, saved.span);
    bool is_inside = span.start <= row;
    long end = LESSER(is_inside ? span.end : span.start, tile.row_end);
    Partial function;
    if (is_inside && row < end)
      start_gradient(&function, load_repeated(grad, saved.span), &saved);
    else
      start_no_gradient(&function);
    evaluate(&function, x, out, row, end, tile.row_end);
    saved.span += is_inside;
    row = GREATER(row, end);
  }
}
