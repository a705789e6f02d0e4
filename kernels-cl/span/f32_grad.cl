// The sums of pass_grad.cl on a CPU, for the terms that most calls have: dense rows of f32, with
// weights of f32 or none. It gives leaves_cpu_sums.cl the hooks that it needs.

#define LISTS_ROWS
#define ASSUME(terms)           \
  terms.grad.stored = OWN_TYPE; \
  terms.op = OP_SUM

#include "span/pass_grad.cl"

INLINE bool has_weights(const Terms *terms) { return terms->saved.stored; }
INLINE bool looks_ahead(const Terms *terms) { return terms->ahead; }

INLINE int list_rows(const Terms *terms, long position, int count, RowList *list) {
  long last = GREATER(terms->entries.layout.count, 1) - 1;
  bool weighs = has_weights(terms), are_finite = true;
  int taken = 0;
  ROLLED for (long i = position; i < position + count; i++) {
    long own = term_at(terms, i), owner = owner_of(terms->owners, own, terms->span_count);
    long later = term_at(terms, LESSER(i + terms->ahead, last));
    long latest = term_at(terms, LESSER(i + 3 * terms->ahead, last));
    PREFETCH(list_item(terms->owners, latest));
    PREFETCH(cell(terms->saved, latest, 0));
    list->rows[taken] = cell(terms->grad, owner, 0);
    list->later_rows[taken] = cell(terms->grad, listed_at(terms->owners, later), 0);
    if (weighs) {
      NUMBER weight = list->weights[taken] = *(global NUMBER *)cell(terms->saved, own, 0);
      are_finite &= weight - weight == 0;
    }
    taken += owner >= 0;
  }
  return are_finite ? taken : -1;
}
