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
  Terms terms;
  find_terms(grid, tile, &p->terms, &terms);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  build_tile_of_nodes(grid, tile, &trees, (int)p->level);
}

// In the backward pass there may be no spans, and then each term is one.
INLINE Span span_of_row(const Bounds *bounds, long i) {
  Span own = {i, i + 1};
  return IS_GRADIENT && !bounds->start_size ? own : span_at(bounds, i);
}

INLINE Numbers result_of_total(const Partial *total, long op, long count) {
  return IS_GRADIENT ? added_to_zero(total->value) : result_of(total, op, count, 0);
}

// Where a tile's results go. They are `simple` if they are plain, and are not of a weighted mean.
typedef struct {
  Address out;
  long row_step;
  bool are_simple;
} Destination;

// Stores the results of span i in any way.
OUTLINED void store_totals(const ReduceDense *p, const Terms *terms, const Results *results, long i,
                           long count, int pieces, const Partial *totals) {
  bool is_weighted = HAS(WEIGHTED) && p->total_weights.size;
  NUMBER weight = is_weighted ? *(global NUMBER *)list_item(p->total_weights, i) : 1;
  bool has_terms = count > 0 && !is_weightless(weight);
  int v = 0;
  if (has_terms && !is_weighted && results->are_added) {
    Matrix out = results->out;
    Numbers alpha = from_bits(results->action.alpha);
    long op = p->terms.op;
    ROLLED for (; v < pieces && terms->first_lanes[v] == 0; v++) {
      Address at = cell(out, i, terms->columns[v]);
      PREFETCH(at + 2 * out.row);
      store_stored(at, add_scaled(alpha, result_of_total(totals + v, op, count), load_stored(at)));
    }
  }
  ROLLED for (; v < pieces; v++) {
    Numbers result = (Numbers)0;
    if (has_terms && is_weighted) result = totals[v].value / weight;
    if (has_terms && !is_weighted) result = result_of_total(totals + v, p->terms.op, count);
    store_result(results, i, terms->columns[v], terms->first_lanes[v], has_terms, result);
  }
}

INLINE void reduce_in_tree(const ReduceDense *p, const Trees *trees, const Results *results,
                           Destination to, Strip strip, long i) {
  const Terms *terms = trees->tree.terms;
  Partial totals[STRIP];
  Span span = span_of_row(&trees->bounds, i);
  long count = span.end - span.start;
  if (count > FAN) {
    Run run = run_of_span(trees, i, span);
    join_run(&trees->tree, &run, strip, totals);
  } else if (count > 0) {
    join_terms(terms, span.start, (int)count, strip, totals);
  }
  if (RARELY(!to.are_simple)) {
    store_totals(p, terms, results, i, count, strip.count, totals);
    return;
  }
  if (HAS(ADDS_TERMS) && count > 0 && p->terms.op == OP_MEAN)
    EACH_OF_STRIP (v, strip) totals[v].value = result_of_total(totals + v, OP_MEAN, count);
  long op = HAS(ADDS_TERMS) ? OP_SUM : p->terms.op;
  Address out = to.out + i * to.row_step;
  Numbers empty = results->empty;
  if (count <= 0) {
    EACH_OF_STRIP (v, strip) store_stored(out + terms->columns[v] * ELEMENT_SIZE, empty);
    return;
  }
  EACH_OF_STRIP (v, strip)
    store_stored(out + terms->columns[v] * ELEMENT_SIZE, result_of_total(totals + v, op, count));
}

// Reduces the spans from i on, until one is long or has stored nodes, and gives the number of that
// one. A span of fewer than FAN squared terms is joined a block at a time from the left.
INLINE long reduce_in_registers(const ReduceDense *p, const Trees *trees, const Results *results,
                                Destination to, Rows rows, int access, int held, long i, long end) {
  const Terms *terms = trees->tree.terms;
  Bounds bounds = trees->bounds;
  Numbers empty = results->empty;
  long longest = LESSER(longest_without_nodes(trees), FAN * FAN - 1);
  HeldPieces pieces;
  find_pieces(terms, access, 0, held, &pieces);
  for (; i < end; i++) {
    Span span = span_of_row(&bounds, i);
    long count = span.end - span.start;
    if (RARELY(count > longest)) break;
    Partial totals[HELD];
    UNROLLED for (int j = 0; j < held; j++)
      start_identity(totals + j);
    long begin = span.start;
    ROLLED for (; held == 1 && begin + 2 * FAN < span.end; begin += 2 * FAN)
      join_two_blocks(rows, &pieces, access, begin, totals);
    do {
      Partial block[HELD];
      UNROLLED for (int j = 0; j < held; j++)
        start_identity(block + j);
      join_rows(rows, &pieces, access, held, begin, LESSER(begin + FAN, span.end), block);
      UNROLLED for (int j = 0; j < held; j++)
        join(totals + j, block + j);
    } while ((begin += FAN) < span.end);

    if (RARELY(!to.are_simple)) {
      Partial copies[HELD];
      UNROLLED for (int j = 0; j < held; j++)
        set_partial(copies + j, totals + j);
      store_totals(p, terms, results, i, count, held, copies);
      continue;
    }
    UNROLLED for (int j = 0; j < held; j++) {
      Numbers result = result_of_total(totals + j, rows.op, count);
      store_stored(to.out + i * to.row_step + (pieces.x[j] - rows.x), count > 0 ? result : empty);
    }
  }
  return i;
}

INLINE long reduce_held(const ReduceDense *p, const Trees *trees, const Results *results,
                        Destination to, Rows rows, int access, int held, long i, long end) {
  if (held == 1) return reduce_in_registers(p, trees, results, to, rows, access, 1, i, end);
  if (held == 2) return reduce_in_registers(p, trees, results, to, rows, access, 2, i, end);
  if (held == 3) return reduce_in_registers(p, trees, results, to, rows, access, 3, i, end);
  return reduce_in_registers(p, trees, results, to, rows, access, 4, i, end);
}

// Picks the loop for the strip, and gives the number of the first span that it has not reduced.
OUTLINED long reduce_short_spans(const ReduceDense *p, const Trees *trees, const Results *results,
                                 const Destination *to, int held, long i, long end) {
  Rows rows = trees->tree.terms->rows;
  long access = p->terms.access;
  bool is_weighted = HAS(WEIGHTED) && access == WEIGHT_PER_TERM;
  if (!IS_GRADIENT && access == CONSECUTIVE_ROWS)
    return reduce_held(p, trees, results, *to, rows, CONSECUTIVE_ROWS, held, i, end);
  if (is_usual(rows, access) && is_weighted)
    return reduce_held(p, trees, results, *to, as_usual(rows), WEIGHT_PER_TERM, held, i, end);
  if (is_usual(rows, access))
    return reduce_held(p, trees, results, *to, as_usual(rows), LISTED_ROWS, held, i, end);
  if (is_weighted) return reduce_held(p, trees, results, *to, rows, WEIGHT_PER_TERM, held, i, end);
  return reduce_held(p, trees, results, *to, rows, LISTED_ROWS, held, i, end);
}

KERNEL reduce_dense(const ReduceDense *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms;
  find_terms(grid, tile, &p->terms, &terms);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  Results results = results_in(find_matrix(grid, &p->out, tile.outer), p->outcome);
  bool is_dense = results.out.column == ELEMENT_SIZE || grid->width == 1;
  bool are_simple = results.are_plain && results.fills && is_dense && !p->total_weights.size;
  Destination to = {results.out.base, results.out.row, are_simple};
  Strip strip = find_strip(grid, tile, tile.piece);
  bool fits_registers = strip.count <= HELD && p->terms.access <= WEIGHT_PER_TERM;
  for (long i = tile.row; i < tile.row_end; i++) {
    if (fits_registers)
      i = reduce_short_spans(p, &trees, &results, &to, strip.count, i, tile.row_end);
    if (i < tile.row_end) reduce_in_tree(p, &trees, &results, to, strip, i);
  }
}
