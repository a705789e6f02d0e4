// The shape of the reduction tree, which fixes the order of every sum.
//
// Terms are level 0, and are counted from the first of their own run: a span, or those bound for
// one row. A node of level k joins, left to right, FAN nodes of level k - 1. A run is cut from the
// left into sets of siblings, each of the highest level that fits; siblings are joined left to
// right, and so are the sets. The order thus follows from the count alone.

typedef struct {
  int level, count;
} Siblings;

// For a run with `left` terms to go, at least one.
INLINE Siblings next_siblings(long left) {
  Siblings siblings = {0, (int)left};
  if (left >= FAN) {
    siblings.level = highest_bit(left) / FAN_BITS;
    siblings.count = (int)(left >> (siblings.level * FAN_BITS));
  }
  return siblings;
}

INLINE long node_size(int level) { return 1l << (level * FAN_BITS); }

INLINE long terms_in(Siblings siblings) { return siblings.count * node_size(siblings.level); }

// Stored nodes go by the place of their first term, one of `places`. Their rows hold level 1, then
// level 2 and so on. Where runs have places of their own, a level has a row for each node that
// fits. Where nodes slide, it has one for each place.
INLINE long node_row(long places, bool slides, int level, long place) {
  if (slides) return (level - 1) * places + place;
  long row = place >> (level * FAN_BITS);
  for (int below = 1; below < level; below++) row += places >> (below * FAN_BITS);
  return row;
}
