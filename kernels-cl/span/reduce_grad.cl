// The gradient of spans that may overlap. It has three steps, and subtracts nothing.
//
// 1. `list_blocks`, in prepare.cl, has cut each span into aligned blocks of 2^k rows, as a segment
//    tree would. A span of n terms has at most 2 log n of them. The pairs were sorted by block.
// 2. `sum_blocks` sums, for each block, the gradients of the spans that have it.
// 3. `spread_blocks` sums, for each row, the blocks that it lies in: one of each size at most.
//
// -D a backward mode of reductions/table.cl

#include "span/pass_grad.cl"

// Records that a block has a sum, in that row.
INLINE void mark_sum(const BlockSums *blocks, long at, long row) {
  if (blocks->by_entry)
    ((global long *)blocks->marks)[at] = row + 1;
  else
    blocks->marks[at] = 1;
}

// The row of a block's sum, or -1.
INLINE long find_sum(const BlockSums *blocks, long outer, long block) {
  long at = outer * blocks->stride + block;
  return blocks->by_entry ? ((global long *)blocks->marks)[at] - 1 : blocks->marks[at] ? block : -1;
}

HEAVY_KERNEL sum_blocks(const SumBlocks *p, long group) {
  if (is_stopped(p->terms.gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Tree tree = {&terms, find_partials(grid, p->terms.nodes, tile.outer), terms.entries.layout.count};
  PartialRows sums = find_partials(grid, p->blocks.sums, tile.outer);
  EACH_ROW (first, tile) {
    if (!is_edge(&terms.entries, first, -1)) continue;
    long count = find_edge(&terms.entries, first, 1) - first + 1;
    long block = (long)key_at(&terms.entries, first);
    long row = p->blocks.by_entry ? first : block;
    if (tile.piece == 0 && (tile.outer == 0 || p->blocks.stride != 0))
      mark_sum(&p->blocks, tile.outer * p->blocks.stride + block, row);
    EACH_STRIP (piece, tile) {
      Strip strip = find_strip(grid, tile, piece);
      Partial total[STRIP];
      Run run = {first, first, count, ALL_LEVELS};
      join_run(&tree, &run, strip, total);
      store_partials(sums, row, strip, total);
    }
  }
}

HEAVY_KERNEL spread_blocks(const SpreadBlocks *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix out = find_data(grid, &p->out, tile.outer);
  Matrix x_rows = find_data(grid, &p->x_rows, tile.outer);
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
#if POSITIONS
          sum.value = CONVERT(FLAG, sum.position == (Longs)row) ? sum.value : NO_TERMS;
#endif
          total[v] = plus(total[v], gradient_at(&sum, x_rows, row_named(p->index, row, p->height),
                                                column_of(strip, v)));
        }
      }
      EACH_OF_STRIP (v, strip) store_vector(out, row, strip, v, total[v]);
    }
  }
}
