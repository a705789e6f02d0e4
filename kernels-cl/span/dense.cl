// Reduces spans of dense rows on a CPU. It gives the bits of reduce.cl, for the ops that join one
// vector to another in an instruction or two. It is built for each storage type and for three sizes
// of vector, so a narrow row is a few pieces at most. dense_terms.cl reads the rows.
//
// A work-item takes some spans, and one strip of their features. If the strip fits the registers,
// a span with no stored nodes stays there from its first term to its result. Other spans go through
// tree.cl.
//
// -D a mode of reductions/table.cl that has `start_identity`

#include "shared/fault.cl"
#include "shared/results.cl"
#include "span/dense_terms.cl"
#include "span/trees.cl"

// Builds one level of the nodes of long spans, as nodes_cpu.cl does.
KERNEL build_dense_level(const BuildDenseLevel *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Window window;
  Terms terms;
  find_terms(grid, tile, &p->terms, &window, &terms);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  build_tile_of_nodes(grid, tile, &trees, (int)p->level);
}

// In the backward pass there may be no spans, and then each term is one.
INLINE Span span_of_row(const Trees *trees, long i) {
  Span own = {i, i + 1};
  return IS_GRADIENT && !trees->bounds.start_size ? own : span_at(&trees->bounds, i);
}

// What a span's total is divided by, if its mean is weighted.
INLINE NUMBER total_weight(const ReduceDense *p, long i) {
  return *(global NUMBER *)list_item(p->total_weights, i);
}

INLINE void store_total(const ReduceDense *p, const Terms *terms, const Results *results, long i,
                        int v, long count, const Partial *total) {
  Numbers result = total->value;
  if (IS_GRADIENT) {
    result = added_to_zero(result);
  } else if (HAS(WEIGHTED) && RARELY(p->total_weights.size)) {
    count = is_weightless(total_weight(p, i)) ? 0 : count;
    result /= total_weight(p, i);
  } else {
    result = result_of(total, p->terms.op, count, 0);
  }
  store_result(results, i, terms->columns[v], terms->first_lanes[v], count > 0, result);
}

INLINE void reduce_in_tree(const ReduceDense *p, const Trees *trees, const Results *results,
                           Strip strip, long i) {
  const Terms *terms = trees->tree.terms;
  Partial total[STRIP];
  Span span = span_of_row(trees, i);
  long count = span.end - span.start;
  if (count > FAN) {
    Run run = run_of_span(trees, i, span);
    join_run(&trees->tree, &run, strip, total);
  } else if (count > 0) {
    join_terms(terms, span.start, (int)count, strip, total);
  } else {
    EACH_OF_STRIP (v, strip) start_identity(total + v);
  }
  EACH_OF_STRIP (v, strip) {
    if (LANES * ELEMENT_SIZE >= 32) PREFETCH(cell(results->out, i + 2, terms->columns[v]));
    store_total(p, terms, results, i, v, count, total + v);
  }
}

// Reduces the spans from i on, until one has stored nodes, and gives the number of that one. A span
// of fewer than FAN squared terms is joined a block at a time from the left.
INLINE long reduce_in_registers(const ReduceDense *p, const Trees *trees, const Results *results,
                                int access, int held, long i, long end) {
  const Terms *terms = trees->tree.terms;
  long longest = longest_without_nodes(trees);
  HeldPieces pieces;
  find_pieces(terms, access, 0, held, &pieces);
  for (; i < end; i++) {
    Span span = span_of_row(trees, i);
    if (RARELY(span.end - span.start > longest)) break;
    Partial totals[HELD];
    UNROLLED for (int j = 0; j < held; j++)
      start_identity(totals + j);
    ROLLED for (long begin = span.start; begin < span.end; begin += FAN) {
      long block_end = LESSER(begin + FAN, span.end);
      Partial block[HELD];
      UNROLLED for (int j = 0; j < held; j++)
        start_identity(block + j);
      look_at(terms, access, begin, block_end);
      join_rows(terms, &pieces, access, held, begin, block_end, block);
      UNROLLED for (int j = 0; j < held; j++)
        join(totals + j, block + j);
    }
    UNROLLED for (int j = 0; j < held; j++)
      store_total(p, terms, results, i, j, span.end - span.start, totals + j);
  }
  return i;
}

INLINE long reduce_held(const ReduceDense *p, const Trees *trees, const Results *results,
                        int access, int held, long i, long end) {
  if (held == 1) return reduce_in_registers(p, trees, results, access, 1, i, end);
  if (held == 2) return reduce_in_registers(p, trees, results, access, 2, i, end);
  if (held == 3) return reduce_in_registers(p, trees, results, access, 3, i, end);
  return reduce_in_registers(p, trees, results, access, 4, i, end);
}

// Picks the loop for the strip, if there is one. It gives the number of the first span not reduced.
INLINE long reduce_short_spans(const ReduceDense *p, const Trees *trees, const Results *results,
                               int held, long i, long end) {
  long access = p->terms.access;
  if (held > HELD || access > WEIGHT_PER_TERM) return i;
  if (HAS(WEIGHTED) && access == WEIGHT_PER_TERM)
    return reduce_held(p, trees, results, WEIGHT_PER_TERM, held, i, end);
  if (IS_GRADIENT || access == LISTED_ROWS)
    return reduce_held(p, trees, results, LISTED_ROWS, held, i, end);
  return reduce_held(p, trees, results, CONSECUTIVE_ROWS, held, i, end);
}

KERNEL reduce_dense(const ReduceDense *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Window window;
  Terms terms;
  find_terms(grid, tile, &p->terms, &window, &terms);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  Results results = results_in(find_matrix(grid, &p->out, tile.outer), p->outcome);
  Strip strip = find_strip(grid, tile, tile.piece);
  for (long i = tile.row; i < tile.row_end; i++) {
    i = reduce_short_spans(p, &trees, &results, strip.count, i, tile.row_end);
    if (i < tile.row_end) reduce_in_tree(p, &trees, &results, strip, i);
  }
}
