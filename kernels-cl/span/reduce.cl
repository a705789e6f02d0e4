// Reduces given spans. A work-item takes strips of one node or one span. All spans of a sequence
// share its tree, so a span costs at most 2 FAN rows for each level, however long it is.
#include "span/bounds.cl"
#include "span/nodes.cl"

INLINE Numbers result_of(const Partial *total, long op, long count) {
#if defined(SCALED)
  return total->top + log_of_sum(total->value);
#elif defined(SCORED)
  // A softmax has no value where the top score is infinite.
  return total->value * (1 / (total->weight + (total->top - total->top)));
#elif defined(MOMENTS)
  Numbers variance = mean_of(total->value, count);
  return op == OP_STD ? sqrt(variance) : variance;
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
#elif defined(SCALED) || defined(MOMENTS)
  if (p->outcome.wanted || !count) return;
  STORE_PLANE(value, 0)
  EACH_EXTRA(STORE_PLANE, OMITTED)
#endif
}

INLINE void reduce_tile(const ReduceSpans *p, Tile tile, const Terms *terms) {
  const Grid *grid = &p->grid;
  Tree tree = find_tree(grid, &p->terms, terms, tile.outer);
  Bounds bounds = find_bounds(grid, &p->spans, tile.outer);
  Matrix out = find_matrix(grid, &p->out, tile.outer),
         notes = find_matrix(grid, &p->notes.at, tile.outer);
  Outcome outcome = p->outcome;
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
          apply_vector(out, i, strip, v, outcome.action, result_of(total + v, terms->op, count));
        } else if (outcome.wanted && outcome.action.op == OP_COPY) {
          store_vector(out, i, strip, v, (Words)((WORD)outcome.empty));
        }
        store_notes(p, notes, i, strip, v, count, total + v);
      }
    }
  }
}

HEAVY_KERNEL reduce_spans(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  Tile tile = find_tile(&p->grid, work_item(group));
  Terms terms = find_terms(&p->grid, &p->terms, tile.outer);
  WITH_TERMS(reduce_tile, terms);
}
