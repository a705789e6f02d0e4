// The gradient of span_reduce. Spans were cut into aligned blocks and sorted by block
// (list_blocks). Each block sums the gradients of its spans; each row then sums its blocks.
// Nothing is subtracted, and a span costs the logarithm of its length.
//
// With -D ROUTED (max and min) a block takes only the spans whose winner lies in it. That row wins
// the block too, so the block's whole sum goes to one row.

#include "shared/clusters.cl"
#include "shared/fault.cl"
#include "span/bounds.cl"

struct Terms {
  Matrix grad, winners;
  Entries entries;
  Bounds bounds;
  long op;
};

INLINE void load_term(const Terms *terms, long i, long column, Partial *term) {
  long number = position_at(&terms->entries, i);
  term->value = load_numbers(terms->grad, number, column);
#ifdef ROUTED
  long block = (long)key_at(&terms->entries, i);
  int level = lowest_bit(block + 1);
  Longs winner = load_longs(cell(terms->winners, number, column), 8, 0, LANES);
  Longs inside = winner >> level == (Longs)(block >> (level + 1));
  term->value = CONVERT(FLAG, inside) ? term->value : NO_TERMS;
  term->position = inside ? winner : (Longs)(-1);
#else
  if (terms->op == OP_MEAN) {
    Span span = span_at(&terms->bounds, number);
    term->value = mean_of(term->value, span.end - span.start);
  }
#endif
}

INLINE Terms find_terms(const Grid *grid, const GradTerms *all, long outer) {
  Terms terms = {find_matrix(grid, &all->grad, outer), find_matrix(grid, &all->winners, outer),
                 find_entries(all->entries, outer), find_bounds(grid, &all->spans, outer), all->op};
  return terms;
}

HEAVY_KERNEL build_level(const BuildGradLevel *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, terms.entries.layout.count, find_partials(grid, p->terms.nodes, tile.outer),
               0};
  build_cluster_nodes(grid, tile, &tree, &terms.entries, (int)p->level);
}

INLINE void note_sum(const BlockSums *blocks, long at, long row) {
  if (blocks->by_entry)
    ((global long *)blocks->notes)[at] = row + 1;
  else
    blocks->notes[at] = 1;
}

// The row of a block's sum, or -1.
INLINE long find_sum(const BlockSums *blocks, long outer, long block) {
  long at = outer * blocks->stride + block;
  return blocks->by_entry ? ((global long *)blocks->notes)[at] - 1 : blocks->notes[at] ? block : -1;
}

HEAVY_KERNEL sum_blocks(const SumBlocks *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, terms.entries.layout.count, find_partials(grid, p->terms.nodes, tile.outer),
               0};
  PartialRows sums = find_partials(grid, p->blocks.sums, tile.outer);
  EACH_ROW (first, tile) {
    if (!is_edge(&terms.entries, first, -1)) continue;
    long count = find_edge(&terms.entries, first, 1) - first + 1;
    long block = (long)key_at(&terms.entries, first);
    long row = p->blocks.by_entry ? first : block;
    if (tile.piece == 0 && (tile.outer == 0 || p->blocks.stride != 0))
      note_sum(&p->blocks, tile.outer * p->blocks.stride + block, row);
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      join_range(&tree, first, 0, count, strip, total);
      store_partials(sums, row, strip, total);
    }
  }
}

KERNEL spread_blocks(const SpreadBlocks *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  PartialRows sums = find_partials(grid, p->blocks.sums, tile.outer);
  EACH_ROW (row, tile) {
    ulong levels = 0;
    for (int level = 0; row >> level < grid->rows >> level; level++)
      levels |= (ulong)(find_sum(&p->blocks, tile.outer, block_number(level, row)) >= 0) << level;
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Numbers total[STRIP];
      EACH_OF_STRIP (v, strip) total[v] = (Numbers)0;
      for (ulong left = levels; left; left &= left - 1) {
        long sum_row = find_sum(&p->blocks, tile.outer, block_number(lowest_bit(left), row));
        EACH_OF_STRIP (v, strip) {
          Partial sum;
          load_partial(sums, sum_row, strip.piece + v, &sum);
#ifdef ROUTED
          sum.value = CONVERT(FLAG, sum.position == (Longs)row) ? sum.value : NO_TERMS;
#endif
          total[v] = plus(total[v], sum.value);
        }
      }
      EACH_OF_STRIP (v, strip) store_vector(out, row, strip, v, encode(total[v]));
    }
  }
}
