// Reduces given spans. A work-item takes some spans, and some strips of their features. The nodes
// of long spans have been built by nodes.cl, so a span costs fewer than FAN rows for each level of
// its tree, however long it is.
//
// -D a mode of reductions/table.cl

#include "span/nodes.cl"

// Stores what the backward pass needs of span i, or the positions that the caller has asked for.
#define SAVE_VECTOR(field, number) \
  if (saves_fields)                \
    store_numbers_at(at + number * p->saved_plane, saved.column, first, LANES, total->field);
#define SAVE_POSITION(field, number)                             \
  if (p->saved.size)                                             \
    store_indexes(at, saved.column, p->saved.size, first, LANES, \
                  count ? total->field : (Longs)(-1));
INLINE void save_total(const ReduceSpans *p, Matrix saved, long i, Strip strip, int v, long count,
                       const Partial *total) {
  Address at = cell(saved, i, column_of(strip, v));
  int first = first_lane(strip, v);
  bool saves_fields = HAS(SAVES_FIELDS) && !p->outcome.stored && count;
  SAVE_VECTOR(value, 0);
  EACH_FIELD(SAVE_VECTOR, SKIP_FIELD, SAVE_POSITION);
}

// cpu: stores the results of the vectors that are not moved back, where they overwrite a dense row
// of the work type. It gives their number. What follows from the scalars alone is worked out once.
INLINE int store_plainly(const Terms *terms, Matrix out, long i, Strip strip, long count, long ddof,
                         const Partial *total) {
  Address at = cell(out, i, strip.piece * LANES);
  Partial scalars;
  share_scalars(&scalars, total);
  int whole = whole_vectors(strip);
  ROLLED for (int v = 0; v < whole; v++, at += sizeof(Words)) {
    Partial own;
    set_partial(&own, total + v);
    share_scalars(&own, &scalars);
    PREFETCH(at + 2 * out.row);
    STORE_WHOLE(at, WORD, encode(result_of(&own, terms->op, count, ddof)));
  }
  return whole;
}

// What one matrix of the stack needs for its results.
typedef struct {
  Matrix out, saved;
  Action action;
  // For a weighted mean, an earlier launch has left the sum of each span's weights in `saved`.
  bool is_weighted;
  bool are_plain;
} Storing;

INLINE Storing find_storing(const ReduceSpans *p, const Terms *terms, long outer) {
  Matrix out = find_matrix(&p->grid, &p->out, outer);
  LANES_OF(NUMBER) alpha = {from_bits(p->outcome.alpha)};
  bool overwrites = p->outcome.action == OP_COPY && alpha.lane[0] == 1;
  bool is_dense = p->outcome.stored == OWN_TYPE && out.column == SIZE;
  Storing storing = {{out.base, out.row, out.column, p->outcome.stored},
                     find_matrix(&p->grid, &p->saved.at, outer),
                     {p->outcome.action, p->outcome.alpha},
                     HAS(WEIGHTED) && terms->factors.stored && terms->op == OP_MEAN,
                     !GPU && LANES > 1 && !POSITIONS && !HAS(WEIGHTED) && overwrites && is_dense};
  return storing;
}

INLINE NUMBER total_weight(const Storing *storing, long i) {
  return RARELY(storing->is_weighted) ? *(global NUMBER *)cell(storing->saved, i, 0) : 1;
}

// The terms of span i that count.
INLINE long count_of(const Storing *storing, long i, Span span) {
  return span.start < span.end && !is_weightless(total_weight(storing, i)) ? span.end - span.start
                                                                           : 0;
}

// With a `count` of 0, `total` is not read.
INLINE void store_results(const ReduceSpans *p, const Terms *terms, const Storing *storing, long i,
                          Strip strip, long count, const Partial *total) {
  Matrix out = storing->out;
  long ddof = p->terms.ddof;
  if (count && counts_as_empty(total)) count = 0;
  int stored =
      count && storing->are_plain ? store_plainly(terms, out, i, strip, count, ddof, total) : 0;
  EACH_OF_STRIP_FROM (v, stored, strip) {
    if (out.stored && count) {
      if (LANES > 1) PREFETCH(cell(out, i + 2, column_of(strip, v)));
      Numbers result = result_of(total + v, terms->op, count, ddof);
      if (RARELY(storing->is_weighted)) result = total[v].value / total_weight(storing, i);
      apply_vector(out, i, strip, v, storing->action, result);
    } else if (out.stored && p->outcome.fills) {
      store_vector(out, i, strip, v, from_bits(p->outcome.empty));
    }
    save_total(p, storing->saved, i, strip, v, count, total + v);
  }
}

HEAVY_KERNEL reduce_spans(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate) || has_overflowed(&p->trees)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  Storing storing = find_storing(p, &terms, tile.outer);
  EACH_ROW (i, tile) {
    Span span = span_at(&trees.bounds, i);
    long count = count_of(&storing, i, span);
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      if (count) {
        Run run = run_of_span(&trees, i, span);
        join_run(&trees.tree, &run, strip, total);
      }
      store_results(p, &terms, &storing, i, strip, count, total);
    }
  }
}

#include "span/without_nodes.cl"
