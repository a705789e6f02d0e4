// The sums of pass_grad.cl on a CPU, for vectors of f32, and weights of f32 or none.

#define ROWS_IN_HAND
#define WITH_KNOWN(terms) terms.grad.stored = OWN_TYPE, terms.op = OP_SUM

#include "span/pass_grad.cl"

INLINE bool has_weights(const Terms *terms) { return terms->notes.stored; }
INLINE bool looks_ahead(const Terms *terms) { return terms->lead; }

INLINE int take_in_hand(const Terms *terms, long position, int count, Hand *hand) {
  long last = GREATER(terms->entries.layout.count, 1) - 1;
  bool weighs = has_weights(terms), are_finite = true;
  int taken = 0;
  ROLLED for (long i = position; i < position + count; i++) {
    long own = term_at(terms, i), owner = owner_of(terms->owners, own, terms->span_count);
    long later = term_at(terms, LESSER(i + terms->lead, last));
    long latest = term_at(terms, LESSER(i + 3 * terms->lead, last));
    PREFETCH(list_item(terms->owners, latest));
    PREFETCH(cell(terms->notes, latest, 0));
    hand->rows[taken] = cell(terms->grad, owner, 0);
    hand->later_rows[taken] = cell(terms->grad, listed_at(terms->owners, later), 0);
    if (weighs) {
      NUMBER weight = hand->weights[taken] = *(global NUMBER *)cell(terms->notes, own, 0);
      are_finite &= weight - weight == 0;
    }
    taken += owner >= 0;
  }
  return are_finite ? taken : -1;
}
