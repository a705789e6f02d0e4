// The softmax within spans that ascend, and its gradient. A work-item takes strips of some rows,
// and joins the spans that they lie in from the tree. So long spans and short ones share out
// evenly.
//
// An index has each row once, and the result lies as x does.
//
// -D SCALED for the softmax of x, or SUM for the gradient, whose factors are that softmax
#define FACTOR_AN_ELEMENT
#include "span/nodes.cl"

INLINE void normalise(const Terms *terms, Matrix out, long begin, long end, Strip strip,
                      Partial *total) {
#ifdef SCALED
  EACH_OF_STRIP (v, strip) {
    // Terms that are all -inf give zeros. A softmax has no value where the top is +inf.
    total[v].top = IS_ALL_MASKED(total[v].top, total[v].value) ? (Numbers)0 : total[v].top;
    total[v].value = (NUMBER)1 / (total[v].value + (total[v].top - total[v].top));
  }
#endif
  ROLLED for (long position = begin; position < end; position++) {
    long row = listed_at(terms->index, position);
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
  long end = LESSER(tile.row_end * p->stretch, p->terms.length);
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    for (long row = tile.row * p->stretch, i = spans_ended_by(bounds, p->count, row); row < end;
         i++) {
      long start = i < p->count ? span_at(bounds, i).start : end;
      long stop = i < p->count ? span_at(bounds, i).end : end;
      for (; row < LESSER(start, end); row++)
        EACH_OF_STRIP (v, strip)
          store_vector(out, listed_at(terms.index, row), strip, v, (Numbers)0);
      if (row >= LESSER(stop, end)) continue;
      Partial total[STRIP];
      Run run = run_of_span(&forest, i, span_at(bounds, i));
      join_run(&forest.tree, &run, strip, total);
      normalise(&terms, out, row, LESSER(stop, end), strip, total);
      row = LESSER(stop, end);
    }
  }
}
