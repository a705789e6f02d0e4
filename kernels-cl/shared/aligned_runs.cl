// gpu: reduces runs of rows that are whole, aligned vectors of one matrix. A run is a span, a bag,
// or the terms that a scatter sends to one row. The order is that of tree.cl, as everywhere.
//
// A work-item takes one vector of one run. What the general kernels must look up or test is known
// here, so it needs few registers, and many work-items are resident. Each has HELD rows on
// their way, and meanwhile loads the numbers of the next ones.

#define JOINS_OWN_LEAVES

#include "shared/entries.cl"
#include "shared/fault.cl"
#include "shared/pieces.cl"
#include "span/trees.cl"

// Rows of halves are widened to twice their size, and leave registers for one less.
#define HELD (LANES == 8 ? IN_FLIGHT - 1 : IN_FLIGHT)

struct Terms {
  const AlignedTerms *all;
  // The work-item's vector in row 0.
  Address x;
};

INLINE Terms find_terms(const AlignedTerms *all, uint piece) {
  Terms terms = {all, list_item(all->x, 0) + piece * sizeof(Packed)};
  return terms;
}

// Loads what is listed for the next terms. Past `last` it takes that one again.
INLINE void load_numbers_of_rows(const AlignedTerms *all, uint position, uint last, uint *listed) {
  UNROLLED for (int i = 0; i < HELD; i++)
    listed[i] = position + i;
  if (!all->rows.size) return;
  UNROLLED for (int i = 0; i < HELD; i++) {
    uint at = listed[i] <= last ? listed[i] : last;
    listed[i] = *(global uint *)(list_item(all->rows, 0) + (ulong)at * (uint)all->rows.step);
  }
}

INLINE Packed load_row(const Terms *terms, uint listed) {
  uint row = listed & terms->all->row_mask;
  row = row <= terms->all->last_row ? row : terms->all->last_row;
  return *(global Packed *)(terms->x + (ulong)row * (uint)terms->all->x.step);
}

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  const AlignedTerms *all = terms->all;
  Matrix weights = {list_item(all->weights, 0), all->weights.step, 0, (uint)all->weights.size};
  uint next = (uint)position;
  uint last = next + count - 1;
  uint listed[HELD];
  start_identity(total);
  load_numbers_of_rows(all, next, last, listed);
  ROLLED for (; count > 0; count -= HELD, next += HELD) {
    Packed rows[HELD];
    UNROLLED for (int i = 0; i < HELD; i++)
      if (i < count) rows[i] = load_row(terms, listed[i]);
    if (count > HELD) load_numbers_of_rows(all, next + HELD, last, listed);
    UNROLLED for (int i = 0; i < HELD; i++) {
      if (i >= count) continue;
      Partial term;
      start_partial(&term, decode(unpack(rows[i])), weights, next + i, all->op);
      join(total, &term);
    }
  }
}

// Reduces the run into its vector of row `row` of the results. A scatter always reads that vector,
// so it loads it early, to arrive with the terms. Spans seldom do, and save the registers.
INLINE void store_run(const AlignedRuns *job, const Tree *tree, const Run *run, uint row,
                      uint piece, bool is_scatter) {
  global Packed *out = (global Packed *)list_item(job->out, row) + piece;
  if (run->count <= 0) {
    if (job->outcome.fills) *out = pack(encode(from_bits(job->outcome.empty)));
    return;
  }
  Strip strip = {piece, LONG_MAX, 1};
  uint count = (uint)run->count;
  uint stored = run->levels ? count & -FAN : 0;
  Partial total;
  start_identity(&total);
  join_stored_part(tree, run, stored, strip, &total);
  Packed old = is_scatter ? *out : (Packed)0;
  // Fewer than FAN blocks are left, and the whole ones are the run's first siblings.
  uint end = (uint)run->position + count;
  ROLLED for (uint next = (uint)run->position + stored; next < end; next += FAN) {
    Partial block;
    join_terms(tree->terms, next, (int)LESSER(end - next, FAN), strip, &block);
    join(&total, &block);
  }
  if (!is_scatter && reads_destination(job->outcome.action)) old = *out;
  Numbers result = result_of(&total, job->terms.op, count, 0);
  Numbers alpha = from_bits(job->outcome.alpha);
  *out = pack(encode(apply(job->outcome.action, alpha, result, decode(unpack(old)))));
}

// The nodes of long spans are those that nodes_gpu.cl builds.
KERNEL reduce_aligned_spans(const ReduceAlignedSpans *p, long group) {
  const AlignedRuns *job = &p->job;
  uint item = (uint)work_item(group);
  if (item >= job->pieces.count) return;
  uint i = row_of(job->pieces, item);
  uint piece = item - i * job->pieces.per_row;
  Grid grid = {.pieces = job->pieces.per_row};
  Terms terms = find_terms(&job->terms, piece);
  Trees trees = find_trees(&grid, &p->trees, &terms, p->length, 0);
  Span span = span_at(&trees.bounds, i);
  if (is_stopped(job->gate) || has_overflowed(&p->trees)) return;
  Run run = run_of_span(&trees, i, span);
  store_run(job, &trees.tree, &run, i, piece, false);
}

INLINE Tree find_cluster_tree(const AlignedClusters *p, const Terms *terms) {
  Grid grid = {.pieces = p->job.pieces.per_row};
  Tree tree = {terms, find_partials(&grid, p->nodes, 0), p->entries.layout.count};
  return tree;
}

// Here a work-item takes one vector of a row of one level's nodes, as clusters.cl places them.
KERNEL build_aligned_level(const BuildAlignedLevel *p, long group) {
  const AlignedClusters *all = &p->all;
  uint item = (uint)work_item(group);
  if (item >= all->job.pieces.count) return;
  uint row = row_of(all->job.pieces, item);
  uint piece = item - row * all->job.pieces.per_row;
  int level = (int)all->levels;
  long inside = (row + 1) * node_size(level) - 1;
  ulong key = key_at(&all->entries, inside);
  if (key >= all->keys) return;
  global const long *offsets = REGION(long, all->offsets) + key;
  long begin = inside - ((inside - offsets[0]) & (node_size(level) - 1));
  if (begin + node_size(level) > offsets[1]) return;
  Terms terms = find_terms(&all->job.terms, piece);
  Tree tree = find_cluster_tree(all, &terms);
  Run run = {begin, begin};
  Strip strip = {piece, LONG_MAX, 1};
  Partial node;
  join_level(&tree, &run, 0, level - 1, FAN, strip, &node);
  store_partial(tree.nodes, node_row(tree.places, false, level, begin), piece, &node);
}

KERNEL reduce_aligned_clusters(const AlignedClusters *p, long group) {
  const AlignedRuns *job = &p->job;
  uint item = (uint)work_item(group);
  if (item >= job->pieces.count) return;
  uint key = row_of(job->pieces, item);
  uint piece = item - key * job->pieces.per_row;
  long first = REGION(long, p->offsets)[key];
  long end = REGION(long, p->offsets)[key + 1];
  if (is_stopped(job->gate)) return;
  Terms terms = find_terms(&job->terms, piece);
  Tree tree = find_cluster_tree(p, &terms);
  Run run = {first, first, end - first, (int)p->levels};
  store_run(job, &tree, &run, key, piece, true);
}
