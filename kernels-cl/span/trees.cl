// Finds the stored nodes of one sequence's spans, in either of the two layouts of slots.cl.

#include "shared/tree.cl"
#include "span/slots.cl"

typedef struct {
  Tree tree;
  Bounds bounds;
  const SpanTrees *all;
  long outer;
} Trees;

// Whether the nodes would have to slide, and have no room to. `reduce_without_nodes` then does all
// the work.
INLINE bool has_overflowed(const SpanTrees *all) {
  return GPU && all->is_modest && counters_of(&all->slots)[COUNTER_SLIDES];
}

// The sequence has `length` terms.
INLINE Trees find_trees(const Grid *grid, const SpanTrees *all, const Terms *terms, long length,
                        long outer) {
  bool slides = all->levels && counters_of(&all->slots)[COUNTER_SLIDES];
  Trees trees = {{terms, find_partials(grid, all->nodes, outer),
                  slides ? length : all->slot_count * (long)SLOT_TERMS, slides},
                 find_bounds(grid, &all->spans, outer),
                 all,
                 outer};
  return trees;
}

// For span number i, which does not end before it starts.
INLINE Run run_of_span(const Trees *trees, long i, Span span) {
  const SpanTrees *all = trees->all;
  Run run = {span.start, span.start, span.end - span.start, 0};
  if (run.count < SHORTEST_SLID) return run;
  if (trees->tree.slides) {
    run.levels = (int)all->levels;
  } else if (run.count > all->slots.longest_direct) {
    run.place = first_slots(&all->slots, trees->outer)[i] * SLOT_TERMS;
    // A GPU's first launch has built two levels.
    run.levels = GPU ? all->levels + 1 : ALL_LEVELS;
  }
  return run;
}

INLINE long longest_without_nodes(const Trees *trees) {
  return trees->tree.slides ? SHORTEST_SLID - 1 : trees->all->slots.longest_direct;
}

// The number of nodes that may be stored in one level.
INLINE long rows_of_level(const Trees *trees, int level) {
  if (trees->tree.slides) return trees->tree.places - node_size(level) + 1;
  const Slots *slots = &trees->all->slots;
  long claimed = LESSER(*slots_claimed(slots, trees->outer), slots->capacity);
  return claimed * SLOT_TERMS >> (level * FAN_BITS);
}

// The terms of the node in one of those rows. There are none if no span has a node there.
INLINE Run run_of_node(const Trees *trees, int level, long row) {
  Run run = {row, row, node_size(level), 0};
  if (trees->tree.slides) return run;
  // A node that starts among the row's places must hold the last of them.
  const Slots *slots = &trees->all->slots;
  long last = (row + 1) * run.count - 1;
  long owner = slot_owners(slots, trees->outer)[last / SLOT_TERMS];
  long origin = first_slots(slots, trees->outer)[owner] * SLOT_TERMS;
  long before = (last - origin) & -run.count;
  Span span = span_at(&trees->bounds, owner);
  run.position = span.start + before;
  run.place = origin + before;
  if (run.position + run.count > span.end) run.count = 0;
  return run;
}

// cpu: builds the tile's nodes of one level, in each round of the grid.
INLINE void build_tile_of_nodes(const Grid *grid, Tile tile, const Trees *trees, int level) {
  long rows = rows_of_level(trees, level);
  for (long round = 0; round < rows; round += grid->rows)
    for (long row = round + tile.row; row < LESSER(round + tile.row_end, rows); row++) {
      Run node = run_of_node(trees, level, row);
      if (node.count) build_node(grid, tile, &trees->tree, level, &node);
    }
}
