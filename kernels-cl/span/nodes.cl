// Builds the nodes of long spans. The host may not know how many there are, so the grid goes over
// them in as many rounds as it takes.
#include "shared/fault.cl"
#include "span/forest.cl"

#if GPU

// Single columns go through local memory, or neighbours would read FAN terms apart.
#if LANES == 1 && !defined(POSITIONS) && !EXTRAS
#define CAN_STAGE
#endif

// A group takes FAN nodes, for `tile_pieces` pieces. Those of level 1 in a slot are siblings, so it
// builds their parent too, and later launches are a level ahead.
HEAVY_KERNEL build_levels(const BuildSpanLevels *p, long group) {
  const Grid *grid = &p->grid;
  // Mostly there is little to build, or nothing.
  global const uint *census = census_of(&p->trees.slots);
  long most_rows = (long)census[CENSUS_MOST_SLOTS] >> (p->level > 1 ? p->level * FAN_BITS : 0);
  if (!census[CENSUS_SLIDES] && census[CENSUS_MOST_SLOTS] <= (p->level > 1 ? FAN - 1 : 0)) return;
  Tile block = find_tile(grid, group);
  if (!census[CENSUS_SLIDES] && block.row > most_rows) return;
  Terms terms = find_terms(grid, &p->terms, block.outer);
  Forest forest = find_forest(grid, &p->trees, &terms, block.outer);
  bool in_slots = !forest.tree.slides && p->level == 1;
  int side = (int)grid->tile_pieces, lowest = (int)p->level + (!forest.tree.slides && !in_slots);
  long rows = is_stopped(p->gate) ? 0 : rows_of_level(&forest, lowest);
#ifdef CAN_STAGE
  local Numbers staged[FAN * (FAN + 1)];
  bool stages = side == 1 && in_slots;
#endif
  // Every work-item takes at least one turn: some runtimes lose a barrier that may be skipped.
  long first = block.row * FAN;
  do {
#ifdef CAN_STAGE
    if (stages && first < rows) {
      Run start = run_of_node(&forest, 1, first);
      long owner = slot_owners(&p->trees.slots, block.outer)[first / FAN];
      long count = LESSER(span_at(&forest.bounds, owner).end - start.position, SLOT_TERMS);
      for (int i = SEAT; i < count; i += GROUP) {
        Partial term;
        load_term(&terms, start.position + i, block.piece, &term);
        staged[i + i / FAN] = term.value;
      }
    }
    BARRIER();
#endif
    ROLLED for (int nodes = FAN, level = lowest; nodes > 0; nodes /= FAN, level++) {
      int taken =
          nodes == FAN ? (int)LESSER(FAN, GREATER(rows - first, 0)) : in_slots && first < rows;
      for (int i = SEAT; i < taken * side; i += GROUP) {
        long row = first / FAN * nodes + i / side, piece = block.piece + i % side;
        Run node = run_of_node(&forest, level, row);
        if (piece >= block.piece_end || !node.count) continue;
        Tile tile = {block.outer, row, row + 1, piece, piece + 1};
#ifdef CAN_STAGE
        if (stages && level == 1) {
          Partial total = {staged[i * (FAN + 1)]};
          for (int j = 1; j < FAN; j++) {
            Partial term = {staged[i * (FAN + 1) + j]};
            join(&total, &term);
          }
          store_partials(forest.tree.nodes, row, find_strip(grid, tile, piece), &total);
          continue;
        }
#endif
        build_node(grid, tile, &forest.tree, level, &node);
      }
      GLOBAL_BARRIER();
    }
    first += grid->rows * FAN;
  } while (first < rows);
}

#else

// A work-item takes strips of the nodes of one level.
KERNEL build_levels(const BuildSpanLevels *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Terms terms = find_terms(grid, &p->terms, tile.outer);
  Forest forest = find_forest(grid, &p->trees, &terms, tile.outer);
  int level = (int)p->level;
  long rows = rows_of_level(&forest, level);
#if LANES == 1 && EXTRAS
  // Each join waits long for the last, so neighbouring nodes of a column take turns.
  enum { ABREAST = 4 };
  bool is_column = forest.tree.slides && level == 1 && grid->pieces == 1 && rows <= grid->rows;
  for (; is_column && tile.row + ABREAST <= LESSER(tile.row_end, rows); tile.row += ABREAST) {
    Partial nodes[ABREAST];
    UNROLLED for (int j = 0; j < ABREAST; j++)
      load_term(&terms, tile.row + j, 0, nodes + j);
    ROLLED for (int i = 1; i < FAN; i++) UNROLLED
      for (int j = 0; j < ABREAST; j++) {
        join_term(nodes + j, &terms, tile.row + j + i, 0);
      }
    UNROLLED for (int j = 0; j < ABREAST; j++)
      store_partial(forest.tree.nodes, tile.row + j, 0, nodes + j);
  }
#endif
  for (long round = 0; round < rows; round += grid->rows)
    for (long row = round + tile.row; row < LESSER(round + tile.row_end, rows); row++) {
      Run node = run_of_node(&forest, level, row);
      if (node.count) build_node(grid, tile, &forest.tree, level, &node);
    }
}

#endif
