// Scans within spans that ascend. Each row gets the reduction of its span's terms up to it, with
// the bits that reduce.cl would give.
//
// In the order of tree_order.cl, that is the join of three parts: the whole nodes of level 2 and
// above, the whole blocks of FAN terms after those, and the terms of the row's own block. Earlier
// launches have stored the nodes of long spans, so a work-item can start at any block. It takes the
// blocks that start in its stretch of rows, and long spans and short ones thus share out evenly.
// An associative op, such as max, needs no fixed order, and keeps the three parts in one partial.
//
// An index names each row once, and the result is laid out as x is.
//
// -D a mode of reductions/table.cl that has `has_no_terms`

#include "shared/fault.cl"
#include "span/terms.cl"
#include "span/trees.cl"

typedef struct {
  Matrix out;
  Numbers empty;
  // It is 1 for an exclusive scan, in which each result goes to the next row.
  long shift;
} Output;

INLINE void store_empty(const Terms *terms, const Output *output, long position, Strip strip) {
  EACH_OF_STRIP (v, strip)
    store_vector(output->out, listed_at(terms->index, position), strip, v, output->empty);
}

// Stores `total` as the result for the term at `position`, of a run that stops before `end`.
INLINE void store_total(const Terms *terms, const Output *output, long position, long end,
                        Strip one, const Partial *total) {
  if (position + output->shift >= end) return;
  Numbers result = has_no_terms(total) ? output->empty : result_of(total, terms->op, 1, 0);
  store_vector(output->out, listed_at(terms->index, position + output->shift), one, 0, result);
}

INLINE void store_joined(const Terms *terms, const Output *output, long position, long end,
                         Strip one, const Partial *earlier, const Partial *later) {
  Partial total;
  set_partial(&total, earlier);
  join(&total, later);
  store_total(terms, output, position, end, one, &total);
}

// A CPU goes down a block for one vector after another, which its own prefetcher cannot follow.
INLINE void take_term(const Terms *terms, long position, Strip one, Partial *total) {
  if (LANES > 1)
    PREFETCH(cell(terms->x, listed_at(terms->index, position), column_of(one, 0) + 2 * LANES));
  join_term(total, terms, position, column_of(one, 0));
}

// Finds the first two parts for the `done` terms at the start of a run, from stored nodes.
INLINE void start_at(const Tree *tree, const Run *run, long done, Strip one, Partial *nodes,
                     Partial *blocks) {
  long in_nodes = done & -node_size(2);
  start_identity(nodes);
  start_identity(blocks);
  join_stored_part(tree, run, in_nodes, one, nodes);
  if (done > in_nodes)
    join_nodes(tree, 1, run->place + in_nodes, (int)((done - in_nodes) / FAN), one, blocks);
}

// Takes the block that starts `done` terms into the run, for one vector.
INLINE void scan_block(const Tree *tree, const Run *run, const Output *output, long done,
                       bool stores, Strip one, Partial *nodes, Partial *blocks) {
  const Terms *terms = tree->terms;
  long first = run->position + done;
  long end = run->position + run->count;
  Partial earlier, open;
  set_partial(&earlier, nodes);
  join(&earlier, blocks);
  start_identity(&open);
  int count = (int)LESSER(end - first, FAN);
  ROLLED for (int i = 0; i < count; i++) {
    take_term(terms, first + i, one, &open);
    if (stores && i < FAN - 1) store_joined(terms, output, first + i, end, one, &earlier, &open);
  }
  if (count < FAN) return;
  // A full block is a sibling of the earlier ones, and may complete a higher node.
  join(blocks, &open);
  if ((done + FAN) % node_size(2) == 0) start_at(tree, run, done + FAN, one, nodes, blocks);
  if (stores) store_joined(terms, output, first + FAN - 1, end, one, nodes, blocks);
}

// The same for an op that gives the same bits in any grouping. One partial then holds all three
// parts, which saves a GPU most of the registers.
INLINE void scan_block_in_one(const Terms *terms, const Run *run, const Output *output, long done,
                              bool stores, Strip one, Partial *total) {
  long first = run->position + done;
  long end = run->position + run->count;
  int count = (int)LESSER(end - first, FAN);
  ROLLED for (int i = 0; i < count; i++) {
    take_term(terms, first + i, one, total);
    if (stores) store_total(terms, output, first + i, end, one, total);
  }
}

// Takes the run's blocks that start in [begin, end). One with no nodes is short, and is read from
// its start.
INLINE void scan_run(const Tree *tree, const Run *run, const Output *output, long begin, long end,
                     Strip strip) {
  long own = (begin - run->position + FAN - 1) & -FAN;
  long stop = LESSER(run->count, end - run->position);
  if (own >= stop) return;
  if (own == 0 && output->shift) store_empty(tree->terms, output, run->position, strip);
  long done = run->levels ? own : 0;
  Partial nodes[STRIP], blocks[STRIP];
  EACH_OF_STRIP (v, strip) {
    Strip one = {strip.piece + v, strip.last_column, 1};
    start_at(tree, run, done, one, nodes + v, blocks + v);
    if (HAS(ASSOCIATIVE)) join(nodes + v, blocks + v);
  }
  ROLLED for (; done < stop; done += FAN)
    EACH_OF_STRIP (v, strip) {
      Strip one = {strip.piece + v, strip.last_column, 1};
      if (HAS(ASSOCIATIVE))
        scan_block_in_one(tree->terms, run, output, done, done >= own, one, nodes + v);
      else
        scan_block(tree, run, output, done, done >= own, one, nodes + v, blocks + v);
    }
}

// The grid has a row for every FAN rows.
HEAVY_KERNEL scan_spans(const ScanSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  terms.factors.stored = 0;
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  Output output = {find_data(grid, &p->out, tile.outer), from_bits(p->empty), p->is_exclusive};
  long end = LESSER(tile.row_end * FAN, p->terms.length);
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    long position = tile.row * FAN;
    for (long i = 0; position < end; i++) {
      if (i < p->count && span_at(&trees.bounds, i).end <= position)
        i = GREATER(i, spans_ended_by(&trees.bounds, p->count, position));
      Span span = {end, end};
      if (i < p->count) span = span_at(&trees.bounds, i);
      // Rows before the span are in none.
      for (; position < LESSER(span.start, end); position++)
        store_empty(&terms, &output, position, strip);
      if (position >= LESSER(span.end, end)) continue;
      Run run = run_of_span(&trees, i, span);
      scan_run(&trees.tree, &run, &output, position, end, strip);
      position = span.end;
    }
  }
}

#include "span/scan_column.cl"
