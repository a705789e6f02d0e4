// The trees of one sequence's spans, as slots.cl has placed them.
#include "span/slots.cl"
#include "span/terms.cl"

typedef struct {
  Tree tree;
  Bounds bounds;
  const SpanTrees *trees;
  long outer;
} Forest;

INLINE Forest find_forest(const Grid *grid, const SpanTrees *trees, const Terms *terms,
                          long outer) {
  bool slides = trees->levels && census_of(&trees->slots)[CENSUS_SLIDES];
  Forest forest = {{terms, find_partials(grid, trees->nodes, outer),
                    slides ? terms->last + 1 : trees->slot_count * (long)SLOT_TERMS, slides},
                   find_bounds(grid, &trees->spans, outer),
                   trees,
                   outer};
  return forest;
}

// For span number i, which does not end before it starts.
INLINE Run run_of_span(const Forest *forest, long i, Span span) {
  const SpanTrees *trees = forest->trees;
  Run run = {span.start, span.start, span.end - span.start, 0};
  if (run.count < SHORTEST_SLID) return run;
  if (forest->tree.slides) {
    run.levels = (int)trees->levels;
  } else if (run.count > trees->slots.longest_direct) {
    run.place = first_slots(&trees->slots, forest->outer)[i] * SLOT_TERMS;
    run.levels = ALL_LEVELS;
  }
  return run;
}

INLINE long rows_of_level(const Forest *forest, int level) {
  if (forest->tree.slides) return forest->tree.places - node_size(level) + 1;
  const Slots *slots = &forest->trees->slots;
  long claimed = LESSER(*slots_claimed(slots, forest->outer), slots->capacity);
  return claimed * SLOT_TERMS >> (level * FAN_BITS);
}

// The terms of the node in one of those rows; none if no span has a node there.
INLINE Run run_of_node(const Forest *forest, int level, long row) {
  Run run = {row, row, node_size(level), 0};
  if (forest->tree.slides) return run;
  // A node that starts among the row's places must hold the last of them.
  const Slots *slots = &forest->trees->slots;
  long last = (row + 1) * run.count - 1;
  long owner = slot_owners(slots, forest->outer)[last / SLOT_TERMS];
  long origin = first_slots(slots, forest->outer)[owner] * SLOT_TERMS;
  long before = (last - origin) & -run.count;
  Span span = span_at(&forest->bounds, owner);
  run.position = span.start + before, run.place = origin + before;
  if (run.position + run.count > span.end) run.count = 0;
  return run;
}
