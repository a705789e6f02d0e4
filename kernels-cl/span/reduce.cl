// Reduces given spans. A work-item takes strips of one node or one span. All spans of a sequence
// share its tree, so a span costs at most 2 FAN rows for each level, however long it is.

#include "shared/fault.cl"
#include "shared/tree.cl"
#include "span/bounds.cl"

struct Terms {
  Matrix x;
  long op, lead;
};

INLINE void load_term(const Terms *terms, long row, long column, Partial *term) {
  if (LANES > 1) PREFETCH(cell(terms->x, row + terms->lead, 0) + column * SIZE);
  term->value = oriented(load_numbers(terms->x, row, column), terms->op);
#ifdef WINNER
  term->position = (Longs)row;
#endif
}

INLINE Terms find_terms(const Grid *grid, const SpanTerms *all, long outer) {
  Terms terms = {find_matrix(grid, &all->x, outer), all->op, rows_ahead(grid, all->tier)};
  if (terms.lead) terms.lead = GREATER(terms.lead, 8);
  return terms;
}

#include "span/nodes.cl"

HEAVY_KERNEL reduce_spans(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = find_tree(grid, &p->terms, &terms, tile.outer);
  Bounds bounds = find_bounds(grid, &p->spans, tile.outer);
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  Outcome outcome = p->outcome;
#ifdef WINNER
  Matrix index = find_matrix(grid, &p->index.at, tile.outer);
#endif
  EACH_ROW (i, tile) {
    Span span = span_at(&bounds, i);
    long count = span.start < span.end ? span.end - span.start : 0;
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      if (count) join_range(&tree, 0, span.start, span.end, strip, total);
      EACH_OF_STRIP (v, strip) {
        if (outcome.wanted && count) {
          if (LANES > 1) PREFETCH(cell(out, i + 2, column_of(strip, v)));
          apply_vector(out, i, strip, v, outcome.action, finish(total[v].value, terms.op, count));
        } else if (outcome.wanted && outcome.action.op == OP_COPY) {
          store_vector(out, i, strip, v, (Words)((WORD)outcome.empty));
        }
#ifdef WINNER
        store_indexes(cell(index, i, column_of(strip, v)), index.column, p->index.size,
                      first_lane(strip, v), LANES, count ? total[v].position : (Longs)(-1));
#endif
      }
    }
  }
}
