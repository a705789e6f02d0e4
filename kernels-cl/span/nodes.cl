// Builds the marked nodes of each sequence's tree.
#include "shared/fault.cl"
#include "span/marks.cl"
#include "span/terms.cl"

INLINE Tree find_tree(const Grid *grid, const SpanTerms *all, const Terms *terms, long outer) {
  Tree tree = {terms, all->length, find_partials(grid, all->nodes, outer), all->longest_direct};
  return tree;
}

#if GPU

// Single columns go through local memory, or neighbours would read FAN terms apart.
#if LANES == 1 && !defined(POSITIONS) && !EXTRAS
#define CAN_STAGE
#endif

// A group takes FAN siblings and their parent, for `tile_pieces` pieces: two levels in one launch.
HEAVY_KERNEL build_levels(const BuildSpanLevels *p, long group) {
  const Grid *grid = &p->grid;
  Tile block = find_tile(grid, group);
  Terms terms = find_terms(grid, &p->terms, block.outer);
  Tree tree = find_tree(grid, &p->terms, &terms, block.outer);
  long length = is_stopped(p->gate) ? 0 : tree.term_count;
  int side = (int)grid->tile_pieces, level = (int)p->level;
#ifdef CAN_STAGE
  local Numbers staged[FAN * (FAN + 1)];
  bool stages = side == 1 && level == 1;
  for (int i = SEAT; i < FAN * FAN && stages; i += GROUP) {
    if (!is_needed(&p->marks, block.outer, length, 1, block.row * FAN + i / FAN)) continue;
    Partial term;
    load_term(&terms, block.row * FAN * FAN + i, block.piece, &term);
    staged[i + i / FAN] = term.value;
  }
  BARRIER();
#endif
  ROLLED for (int nodes = FAN; nodes > 0; nodes /= FAN, level++) {
    for (int i = SEAT; i < nodes * side; i += GROUP) {
      long node = block.row * nodes + i / side, piece = block.piece + i % side;
      if (piece >= block.piece_end || !is_needed(&p->marks, block.outer, length, level, node))
        continue;
      Tile tile = {block.outer, node, node + 1, piece, piece + 1};
#ifdef CAN_STAGE
      if (stages && level == 1) {
        Partial total = {staged[i * (FAN + 1)]};
        for (int j = 1; j < FAN; j++) {
          Partial term = {staged[i * (FAN + 1) + j]};
          join(&total, &term);
        }
        store_partials(tree.nodes, node, find_strip(grid, tile, piece), &total);
        continue;
      }
#endif
      build_node(grid, tile, &tree, level, node << (level * FAN_BITS));
    }
    GLOBAL_BARRIER();
  }
}

#else

INLINE void build_tile(const BuildSpanLevels *p, Tile tile, const Terms *terms) {
  Tree tree = find_tree(&p->grid, &p->terms, terms, tile.outer);
  int level = (int)p->level;
  EACH_ROW (node, tile) {
    if (is_needed(&p->marks, tile.outer, tree.term_count, level, node))
      build_node(&p->grid, tile, &tree, level, node << (level * FAN_BITS));
    else if (!*mark_word(&p->marks, tile.outer, tree.term_count, level, node))
      node |= FAN - 1;  // nor is any sibling
  }
}

// A work-item takes strips of the nodes of one level.
KERNEL build_levels(const BuildSpanLevels *p, long group) {
  if (is_stopped(p->gate)) return;
  Tile tile = find_tile(&p->grid, work_item(group));
  Terms terms = find_terms(&p->grid, &p->terms, tile.outer);
  WITH_TERMS(build_tile, terms);
}

#endif
