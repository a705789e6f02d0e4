// The shape of the reduction tree, which fixes the order of every sum.
//
// Terms are level 0. A node of level k joins, left to right, FAN aligned nodes of level k - 1.
// A range of terms is cut from the left into sets of siblings, each of the highest level that
// fits; siblings are joined left to right, and so are the sets. The order thus follows from the
// range alone, and a term passes through at most FAN + 1 additions for each level.

// The rows of nodes hold level 1, then level 2 and so on. A node's row in its level is its first
// term's position over its size; no two nodes of a level overlap, so no two share a row.
INLINE long level_start(long term_count, int level) {
  long start = 0;
  for (int below = 1; below < level; below++) start += term_count >> (below * FAN_BITS);
  return start;
}

INLINE long node_row(long term_count, int level, long position) {
  return level_start(term_count, level) + (position >> (level * FAN_BITS));
}

typedef struct {
  int level, count;
} Siblings;

// The first siblings of the range [begin, end), which is not empty.
INLINE Siblings first_siblings(long begin, long end) {
  Siblings siblings = {0, 0};
  if (begin % FAN == 0 && end - begin >= FAN)
    siblings.level = LESSER(lowest_bit(begin), highest_bit(end - begin)) / FAN_BITS;
  int shift = siblings.level * FAN_BITS;
  siblings.count = (int)LESSER((end - begin) >> shift, FAN - ((begin >> shift) & (FAN - 1)));
  return siblings;
}

INLINE long terms_in(Siblings siblings) {
  return (long)siblings.count << (siblings.level * FAN_BITS);
}
