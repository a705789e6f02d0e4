// The softmax within spans that ascend, and its gradient. A work-item takes strips of FAN rows, and
// joins the spans that they lie in from the tree. So long spans and short ones share out evenly.
//
// -D SCALED for the softmax of x, or SUM for the gradient, whose factors are that softmax
#define FACTOR_AN_ELEMENT
#define WITH_KNOWN(terms) terms.index.size = 0
#include "span/nodes.cl"

INLINE long spans_ended_by(const Bounds *bounds, long count, long row) {
  long ended = 0;
  for (long step = count ? 1l << highest_bit(count) : 0; step > 0; step /= 2)
    if (ended + step <= count && span_at(bounds, ended + step - 1).end <= row) ended += step;
  return ended;
}

INLINE void normalise(const Terms *terms, Matrix out, long begin, long end, Strip strip,
                      Partial *total) {
#ifdef SCALED
  // A softmax has no value where the top is infinite.
  EACH_OF_STRIP (v, strip)
    total[v].value = (NUMBER)1 / (total[v].value + (total[v].top - total[v].top));
#endif
  ROLLED for (long row = begin; row < end; row++) {
    EACH_OF_STRIP (v, strip) {
      Numbers x = load_numbers(terms->x, row, column_of(strip, v));
#ifdef SCALED
      x = exp_of(x - total[v].top) * total[v].value;
#else
      x = passed_on(x - total[v].value,
                    load_data(terms->factors, row, column_of(strip, v), 0, LANES));
#endif
      store_vector(out, row, strip, v, x);
    }
  }
}

HEAVY_KERNEL normalise_rows(const NormaliseRows *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Forest forest = find_forest(grid, &p->trees, &terms, tile.outer);
  const Bounds *bounds = &forest.bounds;
  Matrix out = find_data(grid, &p->out, tile.outer);
  long end = LESSER(tile.row_end * FAN, p->terms.length);
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    for (long row = tile.row * FAN, i = spans_ended_by(bounds, p->count, row); row < end; i++) {
      long start = i < p->count ? span_at(bounds, i).start : end;
      long stop = i < p->count ? span_at(bounds, i).end : end;
      for (; row < LESSER(start, end); row++)
        EACH_OF_STRIP (v, strip) store_vector(out, row, strip, v, (Numbers)0);
      if (row >= LESSER(stop, end)) continue;
      Partial total[STRIP];
      Run run = run_of_span(&forest, i, span_at(bounds, i));
      join_run(&forest.tree, &run, strip, total);
      normalise(&terms, out, row, LESSER(stop, end), strip, total);
      row = LESSER(stop, end);
    }
  }
}
