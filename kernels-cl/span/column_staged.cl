// The sums and means of reduce.cl on a GPU, where x is one dense column of f32. The order of a sum
// leaves one span nothing to do in parallel. So a work-item takes one span, and joins only its
// stored nodes. The work-group then sums all its spans' remaining terms together, through local
// memory.

#define ASSUME(terms)        \
  terms.x.stored = OWN_TYPE; \
  terms.x.row = SIZE;        \
  terms.factors.stored = 0;  \
  terms.index.size = 0

#include "shared/staged.cl"
#include "span/nodes.cl"

KERNEL reduce_columns(const ReduceSpans *p, long group) {
  local Stage stage;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, group);
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Strip strip = {0, 0, 1};
  long i = tile.row + LOCAL_ID, start = 0, count = 0;
  bool has_span = i < tile.row_end && !is_stopped(p->gate);
  int staged = 0;
  Partial total = {NO_TERMS};
  has_span &= !has_overflowed(&p->trees);
  if (has_span) {
    Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
    Span span = span_at(&trees.bounds, i);
    count = span.start < span.end ? span.end - span.start : 0;
    start = span.start;
    if (!count) span.end = span.start;
    Run run = run_of_span(&trees, i, span);
    staged = (int)(run.levels ? count % FAN : count);
    run.count -= staged;
    if (run.count) join_run(&trees.tree, &run, strip, &total);
  }
  NUMBER sum = join_staged(&terms, start + count - staged, staged, total.value, &stage);
  if (!has_span) return;
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  Action action = {p->outcome.action, p->outcome.alpha};
  if (count > 0)
    apply_vector(out, i, strip, 0, action, finish(sum, p->terms.op, count));
  else if (p->outcome.fills)
    store_vector(out, i, strip, 0, from_bits(p->outcome.empty));
}
