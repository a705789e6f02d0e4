// The softmax within spans that ascend, and its gradient. A work-item takes a stretch of rows. For
// each span that those lie in, it joins the span's total from the tree, and then normalises its own
// rows. Long spans and short ones thus share out evenly.
//
// An index names each row once, and the result is laid out as x is.
//
// -D LOG_SUM_EXP  the softmax of x
// -D SUM          its gradient, where x is the gradient of the result and the factors are the
// softmax

#ifdef SUM
#define WEIGHT_PER_ELEMENT 1
#define HEAVY_TERMS (LANES > 4)
#endif

#include "span/nodes.cl"

#ifdef LOG_SUM_EXP

// Turns a span's total into the shift and the scale of its terms.
INLINE void prepare_total(Partial *total) {
  // Terms that are all -inf give zeros. Where the top is +inf, the subtraction gives NaN.
  total->top = IS_ALL_MASKED(total->top, total->value) ? (Numbers)0 : total->top;
  total->value = (NUMBER)1 / (total->value + (total->top - total->top));
}

INLINE Numbers normalised(const Terms *terms, long row, long column, const Partial *total) {
  return exp_of(load_numbers(terms->x, row, column) - total->top) * total->value;
}

#else

INLINE void prepare_total(Partial *total) {}

INLINE Numbers normalised(const Terms *terms, long row, long column, const Partial *total) {
  Numbers centred = load_numbers(terms->x, row, column) - total->value;
  return passed_on(centred, load_data(terms->factors, row, column, 0, LANES));
}

#endif

// Writes the terms [begin, end) of a span that has this total.
INLINE void normalise(const Terms *terms, Matrix out, long begin, long end, Strip strip,
                      Partial *total) {
  EACH_OF_STRIP (v, strip) prepare_total(total + v);
  ROLLED for (long position = begin; position < end; position++) {
    long row = listed_at(terms->index, position);
    EACH_OF_STRIP (v, strip)
      store_vector(out, row, strip, v, normalised(terms, row, column_of(strip, v), total + v));
  }
}

HEAVY_KERNEL normalise_rows(const NormaliseRows *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  const Bounds *bounds = &trees.bounds;
  Matrix out = find_data(grid, &p->out, tile.outer);
  long end = LESSER(tile.row_end * p->stretch, p->terms.length);
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    long row = tile.row * p->stretch;
    for (long i = spans_ended_by(bounds, p->count, row); row < end; i++) {
      long start = i < p->count ? span_at(bounds, i).start : end;
      long stop = i < p->count ? span_at(bounds, i).end : end;
      // Rows before the span are in none.
      for (; row < LESSER(start, end); row++)
        EACH_OF_STRIP (v, strip)
          store_vector(out, listed_at(terms.index, row), strip, v, (Numbers)0);
      if (row >= LESSER(stop, end)) continue;
      Partial total[STRIP];
      Run run = run_of_span(&trees, i, span_at(bounds, i));
      join_run(&trees.tree, &run, strip, total);
      normalise(&terms, out, row, LESSER(stop, end), strip, total);
      row = LESSER(stop, end);
    }
  }
}
