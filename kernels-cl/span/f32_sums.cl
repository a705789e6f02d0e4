// The sums of reduce.cl on a CPU, for the terms that most calls have: dense rows of f32, with
// weights of f32 or none. It gives leaves_cpu_sums.cl the hooks that it needs.

#define LISTS_ROWS
#define ASSUME(terms) terms.x.stored = OWN_TYPE

#include "span/reduce.cl"

INLINE bool has_weights(const Terms *terms) { return terms->factors.stored; }
INLINE bool looks_ahead(const Terms *terms) { return terms->ahead; }

INLINE int list_rows(const Terms *terms, long position, int count, RowList *list) {
  Matrix x = terms->x;
  List index = terms->index;
  long ahead = LESSER(terms->ahead, terms->last + 1 - position - count);
  ROLLED for (int i = 0; i < count; i++) {
    list->rows[i] = cell(x, row_named(index, position + i, terms->height), 0);
    list->later_rows[i] = cell(x, listed_at(index, position + i + ahead), 0);
  }
  ROLLED for (int i = 0; i < count && has_weights(terms); i++)
    list->weights[i] = *(global NUMBER *)cell(terms->factors, position + i, 0);
  return count;
}
