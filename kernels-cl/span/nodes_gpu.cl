// `build_levels` for the gpu profile. A work-group takes FAN neighbouring nodes, for `tile_pieces`
// vectors of features.
//
// The FAN nodes of level 1 in a slot are siblings, so the work-group goes on to build their parent.
// For nodes in slots, each later launch is therefore one level ahead of its number.
//
// With a single feature, neighbouring work-items would read FAN terms apart. The work-group then
// copies a slot's terms to local memory first, with coalesced loads.

#include "shared/fault.cl"
#include "span/terms.cl"
#include "span/trees.cl"

#if GPU

#define CAN_STAGE (LANES == 1 && !POSITIONS && !EXTRAS)

// Copies the terms of the slot whose first node is in row `first`. A spare word after every FAN
// keeps the nodes on different memory banks.
INLINE void stage_slot(const Trees *trees, long first, long piece, local Numbers *staged) {
  Run start = run_of_node(trees, 1, first);
  long owner = slot_owners(&trees->all->slots, trees->outer)[first / FAN];
  long count = LESSER(span_at(&trees->bounds, owner).end - start.position, SLOT_TERMS);
  for (int i = LOCAL_ID; i < count; i += GROUP) {
    Partial term;
    load_term(trees->tree.terms, start.position + i, piece, &term);
    staged[i + i / FAN] = term.value;
  }
}

INLINE void join_staged_node(local const Numbers *terms, Partial *total) {
  total->value = terms[0];
  for (int i = 1; i < FAN; i++) {
    Partial term = {terms[i]};
    join(total, &term);
  }
}

HEAVY_KERNEL build_levels(const BuildSpanLevels *p, long group) {
  local Numbers staged[CAN_STAGE ? FAN * (FAN + 1) : 1];
  const Grid *grid = &p->grid;
  // Mostly there is little to build, or nothing, so work-groups leave as early as they can.
  global const uint *counters = counters_of(&p->trees.slots);
  long most_rows = (long)counters[COUNTER_MOST_SLOTS] >> (p->level > 1 ? p->level * FAN_BITS : 0);
  if (!counters[COUNTER_SLIDES] && counters[COUNTER_MOST_SLOTS] <= (p->level > 1 ? FAN - 1 : 0))
    return;
  Tile block = find_tile(grid, group);
  if (!counters[COUNTER_SLIDES] && block.row > most_rows) return;
  Terms terms = find_terms(grid, &p->terms, block.outer);
  Trees trees = find_trees(grid, &p->trees, &terms, p->terms.length, block.outer);
  bool in_slots = !trees.tree.slides && p->level == 1;
  int side = (int)grid->tile_pieces;
  int lowest = (int)p->level + (!trees.tree.slides && !in_slots);
  long rows = is_stopped(p->gate) || has_overflowed(&p->trees) ? 0 : rows_of_level(&trees, lowest);
  bool stages = CAN_STAGE && side == 1 && in_slots;
  // Every work-item takes at least one round, since some runtimes lose a barrier that may be
  // skipped.
  long first = block.row * FAN;
  do {
    if (stages && first < rows) stage_slot(&trees, first, block.piece, staged);
    if (CAN_STAGE) BARRIER();
    // The first turn builds up to FAN nodes, and the second their parent if they are a slot's.
    ROLLED for (int nodes = FAN, level = lowest; nodes > 0; nodes /= FAN, level++) {
      int taken =
          nodes == FAN ? (int)LESSER(FAN, GREATER(rows - first, 0)) : in_slots && first < rows;
      for (int i = LOCAL_ID; i < taken * side; i += GROUP) {
        long row = first / FAN * nodes + i / side, piece = block.piece + i % side;
        Run node = run_of_node(&trees, level, row);
        if (piece >= block.piece_end || !node.count) continue;
        Tile tile = {block.outer, row, row + 1, piece, piece + 1};
        if (stages && level == 1) {
          Partial total;
          join_staged_node(staged + i * (FAN + 1), &total);
          store_partials(trees.tree.nodes, row, find_strip(grid, tile, piece), &total);
          continue;
        }
        build_node(grid, tile, &trees.tree, level, &node);
      }
      GLOBAL_BARRIER();
    }
    first += grid->rows * FAN;
  } while (first < rows);
}

#endif
