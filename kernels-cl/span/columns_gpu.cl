// columns.cl for the gpu profile. A work-item takes one span, and joins its stored nodes. The
// work-group then sums all its spans' remaining terms together, through local memory.

#include "shared/staged.cl"
#include "span/column_sums.cl"

#if GPU

KERNEL reduce_columns(const ReduceSpans *p, long group) {
  local Stage stage;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, group);
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  long i = tile.row + LOCAL_ID, start = 0, count = 0;
  bool has_span = i < tile.row_end && !is_stopped(p->gate);
  int staged = 0;
  NUMBER sum = NO_TERMS;
  if (has_span) {
    Trees trees = find_trees(grid, &p->trees, &terms, tile.outer);
    Span span = span_at(&trees.bounds, i);
    count = span.start < span.end ? span.end - span.start : 0;
    start = span.start;
    if (!count) span.end = span.start;
    Run run = run_of_span(&trees, i, span);
    staged = (int)(run.levels ? count % FAN : count);
    run.count -= staged;
    if (run.count) sum = sum_alone(&trees, &run);
  }
  sum = join_staged(&terms, start + count - staged, staged, sum, &stage);
  if (!has_span) return;
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  store_sum(p, out, i, count, sum);
}

#endif
