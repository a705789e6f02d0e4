// The sums of reduce.cl on a CPU, for the terms that most calls have: vectors of f32, and weights
// of f32 or none.

#define ROWS_IN_HAND
#define WITH_KNOWN(terms) terms.x.stored = OWN_TYPE

#include "span/reduce.cl"

INLINE bool has_weights(const Terms *terms) { return terms->factors.stored; }
INLINE bool looks_ahead(const Terms *terms) { return terms->lead; }

INLINE int take_in_hand(const Terms *terms, long position, int count, Hand *hand) {
  Matrix x = terms->x;
  List index = terms->index;
  long lead = LESSER(terms->lead, terms->last + 1 - position - count);
  ROLLED for (int i = 0; i < count; i++) {
    hand->rows[i] = cell(x, row_named(index, position + i, terms->height), 0);
    hand->later_rows[i] = cell(x, listed_at(index, position + i + lead), 0);
  }
  ROLLED for (int i = 0; i < count && has_weights(terms); i++)
    hand->weights[i] = *(global NUMBER *)cell(terms->factors, position + i, 0);
  return count;
}
