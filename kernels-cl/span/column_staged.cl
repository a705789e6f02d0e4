// gpu: the sums, means and extremes of reduce.cl, where x is one dense column. A work-item takes
// one span, and joins only its stored nodes. The work-group then joins all its spans' remaining
// terms together (staged.cl).
//
// -D SUM or EXTREME, and the names that stored.cl expects

// A block's vectors go through local memory this many at a time. One more keeps the blocks on
// different memory banks.
#define COPIED 4
#define STAGED_VECTORS (COPIED + 1)

#include "shared/fault.cl"
#include "shared/staged.cl"
#include "shared/stored.cl"
#include "span/trees.cl"

struct Terms {
  global const ELEMENT *x;
  long length, op;
};

INLINE Terms find_terms(const Grid *grid, const SpanTerms *all, long outer) {
  Terms terms = {(global const ELEMENT *)find_matrix(grid, &all->x.at, outer).base, all->length,
                 all->op};
  return terms;
}

#define PER_VECTOR (16 / (int)sizeof(ELEMENT))

INLINE void join_element(const Terms *terms, ELEMENT element, bool counts, Partial *total) {
  Numbers next = joined(total->value, oriented(from_elements(element), terms->op));
  total->value = counts ? next : total->value;
}

INLINE ELEMENT element_of(uint4 vector, int i) {
  union {
    uint4 vector;
    uint words[4];
    ulong longs[2];
  } parts = {vector};
  if (sizeof(ELEMENT) == 8) return (ELEMENT)parts.longs[i % 2];
  int bits = i * 8 * (int)sizeof(ELEMENT);
  return (ELEMENT)(parts.words[bits / 32 % 4] >> bits % 32);
}

// This serves sliding nodes, where neighbouring work-items start at neighbouring terms, and the
// blocks at the ends of x.
INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  start_identity(total);
  ROLLED for (int i = 0; i < count; i++)
    join_element(terms, terms->x[position + i], true, total);
}

// `wanted` has a bit for each element that is a term.
INLINE void join_vector(const Terms *terms, uint4 vector, uint wanted, Partial *total) {
  UNROLLED for (int i = 0; i < PER_VECTOR; i++)
    join_element(terms, element_of(vector, i), wanted >> i & 1, total);
}

// Vector v of a block that is listed as the byte offset of its vectors, above their number.
INLINE uint4 load_listed(const Terms *terms, long block, int v) {
  global const uint4 *vectors = (global const uint4 *)((Address)terms->x + (block >> 5));
  return v < ((int)block & 31) ? vectors[v] : (uint4)0;
}

// The group copies the aligned vectors that cover its blocks to local memory, a few of each at a
// time. Neighbouring work-items load neighbouring vectors, and all those loads are in flight at
// once.
INLINE Numbers join_block(const Terms *terms, int listed, local Stage *stage) {
  Partial total;
  start_identity(&total);
  long own = LOCAL_ID < listed ? stage->blocks[LOCAL_ID] : 0;
  int count = (int)own & 63;
  long position = own >> 6;
  int skipped = (int)((size_t)(terms->x + position) % 16 / sizeof(ELEMENT));
  int vectors = (skipped + count + PER_VECTOR - 1) / PER_VECTOR;
  // It has a bit for each element of those vectors that is a term.
  ulong wanted = ((1ul << count) - 1) << skipped;
  if (RARELY(!count || position < skipped ||
             position - skipped + vectors * PER_VECTOR > terms->length)) {
    Strip strip = {0, 0, 1};
    join_terms(terms, position, count, strip, &total);
    wanted = 0;
    vectors = 0;
  }
  stage->blocks[LOCAL_ID] = (position - skipped) * (long)sizeof(ELEMENT) * 32 + vectors;
  BARRIER();
  ROLLED for (int done = 0; done < FAN / PER_VECTOR; done += COPIED) {
    uint4 held[COPIED];
    UNROLLED for (int i = 0; i < COPIED; i++) {
      int at = i * GROUP + LOCAL_ID;
      held[i] = load_listed(terms, stage->blocks[at / COPIED], done + at % COPIED);
    }
    UNROLLED for (int i = 0; i < COPIED; i++) {
      int at = i * GROUP + LOCAL_ID;
      stage->vectors[at + at / COPIED] = held[i];
    }
    BARRIER();
    UNROLLED for (int i = 0; i < COPIED; i++)
      join_vector(terms, stage->vectors[LOCAL_ID * STAGED_VECTORS + i],
                  (uint)wanted >> i * PER_VECTOR, &total);
    wanted >>= COPIED * PER_VECTOR;
    BARRIER();
  }
  // A block that is not aligned may reach into one vector more, which its neighbour has just
  // loaded.
  if (wanted)
    join_vector(terms, load_listed(terms, stage->blocks[LOCAL_ID], FAN / PER_VECTOR), (uint)wanted,
                &total);
  return total.value;
}

// Builds one level of nodes. In slots the first launch stores only level 2, and a work-item takes a
// slot. Otherwise a work-item takes a node.
HEAVY_KERNEL build_column_nodes(const BuildSpanLevels *p, long group) {
  local Stage stage;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, group);
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  bool goes_on = !is_stopped(p->gate) && !has_overflowed(&p->trees);
  bool in_slots = !trees.tree.slides;
  int level = (int)p->level + in_slots;
  long rows = goes_on ? rows_of_level(&trees, level) : 0;
  bool stages = in_slots && level == 2;
  long first = tile.row / grid->tile_rows * GROUP + LOCAL_ID;
  for (long row = first; row < rows && !stages; row += grid->row_tiles.value * GROUP) {
    Tile own = {tile.outer, row, row + 1, 0, 1};
    Run node = run_of_node(&trees, level, row);
    if (node.count) build_node(grid, own, &trees.tree, level, &node);
  }
  Run node = {0, 0, 0, 0};
  long slot = tile.row + LOCAL_ID;
  if (stages && slot < LESSER(rows, tile.row_end)) node = run_of_node(&trees, 2, slot);
  Partial total;
  start_identity(&total);
  join_staged(&terms, node.position, (int)node.count, &total, &stage);
  if (node.count)
    store_partial(trees.tree.nodes, node_row(trees.tree.places, false, 2, node.place), 0, &total);
}

HEAVY_KERNEL reduce_columns(const ReduceSpans *p, long group) {
  local Stage stage;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, group);
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  long i = tile.row + LOCAL_ID;
  Span span = {0, 0};
  if (i < tile.row_end) span = span_at(&trees.bounds, i);
  // Only now, so that the gate and the span are loaded together.
  bool has_span = !is_stopped(p->gate) && !has_overflowed(&p->trees) && i < tile.row_end;
  if (!has_span || span.end < span.start) span.end = span.start;
  long count = span.end - span.start;
  Run run = run_of_span(&trees, i, span);
  int staged = (int)(run.levels ? count & (node_size(trees.tree.slides ? 1 : 2) - 1) : count);
  Strip strip = {0, 0, 1};
  Partial total;
  start_identity(&total);
  join_stored_part(&trees.tree, &run, count - staged, strip, &total);
  join_staged(&terms, span.end - staged, staged, &total, &stage);
  if (!has_span) return;
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  out.stored = p->outcome.stored;
  Action action = {p->outcome.action, p->outcome.alpha};
  if (count) apply_vector(out, i, strip, 0, action, result_of(&total, terms.op, count, 0));
  if (!count && p->outcome.fills) store_vector(out, i, strip, 0, from_bits(p->outcome.empty));
}
