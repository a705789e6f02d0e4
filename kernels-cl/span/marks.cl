// Marks on the nodes of a sequence's tree that some span is joined from, so that no others are
// built. A word holds the marks of FAN siblings, which takes one atomic for a set of them.

#include "shared/tree_order.cl"

INLINE global uint *mark_word(const Marks *marks, long outer, long length, int level, long node) {
  return REGION(uint, marks->words) + outer * marks->stride + level_start(length, level) / FAN +
         (level - 1) + node / FAN;
}

INLINE void mark_range(const Marks *marks, long outer, long length, long begin, long end) {
  while (begin < end) {
    Siblings siblings = first_siblings(begin, end);
    if (siblings.level > 0) {
      long node = begin >> (siblings.level * FAN_BITS);
      atomic_or(mark_word(marks, outer, length, siblings.level, node), ((1u << siblings.count) - 1)
                                                                           << (node % FAN));
    }
    begin += terms_in(siblings);
  }
}

// Whether this node or one above it is marked.
INLINE bool is_needed(const Marks *marks, long outer, long length, int level, long node) {
  for (; node < length >> (level * FAN_BITS); level++, node /= FAN)
    if (*mark_word(marks, outer, length, level, node) >> (node % FAN) & 1) return true;
  return false;
}
