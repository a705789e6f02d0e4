// Reduces given spans. A work-item takes strips of one node or one span. With its nodes built, a
// span costs fewer than FAN rows for each level, however long it is.
#include "span/nodes.cl"

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
#if defined(SCALED)
  return total->top + log_of_sum(total->value);
#elif defined(SCORED)
  // A softmax has no value where the top score is +inf.
  return total->value * (1 / (total->weight + (total->top - total->top)));
#elif defined(MOMENTS)
  NUMBER freedom = freedom_of(count, ddof);
  return op == OP_STD ? deviation_of(total->value, count, freedom)
                      : variance_of(total->value, count, freedom);
#else
  return finish(total->value, op, count);
#endif
}

// What a gradient needs to know of a span: its winners, or else a plane for each vector field.
#define STORE_PLANE(field, number) \
  store_numbers_at(at + number * p->notes_plane, notes.column, first, LANES, total->field);
INLINE void store_notes(const ReduceSpans *p, Matrix notes, long i, Strip strip, int v, long count,
                        const Partial *total) {
  Address at = cell(notes, i, column_of(strip, v));
  int first = first_lane(strip, v);
#if defined(WINNER)
  store_indexes(at, notes.column, p->notes.size, first, LANES,
                count ? total->position : (Longs)(-1));
#elif defined(SCALED) || defined(MOMENTS) || (defined(PRODUCT) && EXTRAS)
  if (p->outcome.stored || !count) return;
  STORE_PLANE(value, 0)
  EACH_EXTRA(STORE_PLANE, OMITTED)
#endif
}

HEAVY_KERNEL reduce_spans(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Forest forest = find_forest(grid, &p->trees, &terms, tile.outer);
  Matrix out = find_matrix(grid, &p->out, tile.outer),
         notes = find_matrix(grid, &p->notes.at, tile.outer);
  out.stored = p->outcome.stored;
  Action action = {p->outcome.adds ? OP_ADD : OP_COPY, p->outcome.alpha};
  EACH_ROW (i, tile) {
    Span span = span_at(&forest.bounds, i);
    long count = span.start < span.end ? span.end - span.start : 0;
#if defined(SUM) && FLOATING
    bool is_weighed = terms.factors.stored && terms.op == OP_MEAN;
    NUMBER weight = RARELY(is_weighed) ? *(global NUMBER *)cell(notes, i, 0) : 1;
    count = is_weightless(weight) ? 0 : count;
#endif
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      if (count) {
        Run run = run_of_span(&forest, i, span);
        join_run(&forest.tree, &run, strip, total);
#ifdef SCORED
        if (IS_ALL_MASKED(total->top, total->weight)) count = 0;
#endif
      }
      EACH_OF_STRIP (v, strip) {
        if (out.stored && count) {
          if (LANES > 1) PREFETCH(cell(out, i + 2, column_of(strip, v)));
          Numbers result = result_of(total + v, terms.op, count, p->terms.ddof);
#if defined(SUM) && FLOATING
          if (RARELY(is_weighed)) result = total[v].value / weight;
#endif
          apply_vector(out, i, strip, v, action, result);
        } else if (out.stored && action.op == OP_COPY) {
          store_vector(out, i, strip, v, from_bits(p->outcome.empty));
        }
        store_notes(p, notes, i, strip, v, count, total + v);
      }
    }
  }
}
