// `build_levels` for the cpu profile. A work-item takes some nodes of one level, and some strips of
// their features.

#include "shared/fault.cl"
#include "span/terms.cl"
#include "span/trees.cl"

#if !GPU

#define INTERLEAVED 4

// Builds INTERLEAVED sliding nodes of level 1, from `row` on, for a single feature. A costly join
// waits long for the last one, so the nodes take turns.
INLINE void build_interleaved(const Trees *trees, long row) {
  const Terms *terms = trees->tree.terms;
  Partial nodes[INTERLEAVED];
  UNROLLED for (int j = 0; j < INTERLEAVED; j++)
    load_term(terms, row + j, 0, nodes + j);
  ROLLED for (int i = 1; i < FAN; i++) {
    UNROLLED for (int j = 0; j < INTERLEAVED; j++)
      join_term(nodes + j, terms, row + j + i, 0);
  }
  UNROLLED for (int j = 0; j < INTERLEAVED; j++)
    store_partial(trees->tree.nodes, row + j, 0, nodes + j);
}

KERNEL build_levels(const BuildSpanLevels *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, tile.outer);
  int level = (int)p->level;
  long rows = rows_of_level(&trees, level);
  bool is_column = LANES == 1 && grid->pieces == 1;
  bool interleaves =
      EXTRAS > 0 && is_column && trees.tree.slides && level == 1 && rows <= grid->rows;
  for (; interleaves && tile.row + INTERLEAVED <= LESSER(tile.row_end, rows);
       tile.row += INTERLEAVED)
    build_interleaved(&trees, tile.row);
  build_tile_of_nodes(grid, tile, &trees, level);
}

#endif
