// `join_terms` for a CPU's sums of floats that are stored in the work type. It first lists the
// addresses of all the rows, so that the loads of an index overlap. The loop that adds the rows
// then has no branch.

#include "shared/leaves.cl"

#ifdef LISTS_ROWS

typedef struct {
  Address rows[FAN];
  // The row to prefetch while each is added.
  Address later_rows[FAN];
  NUMBER weights[FAN];
} RowList;

// The kernel defines these three. The first gives how many of the terms are not left out, or -1 if
// one of them needs `load_term`.
INLINE int list_rows(const Terms *terms, long position, int count, RowList *list);
INLINE bool has_weights(const Terms *terms);
INLINE bool looks_ahead(const Terms *terms);

// Adds rows [begin, end) of the list to `vectors` totals from v on, which stay in registers.
INLINE void sum_vectors(const RowList *list, int begin, int end, bool weighs, bool prefetches,
                        Strip strip, int v, int vectors, Partial *total) {
  Numbers sums[6];
  long offsets[6], first = column_of(strip, v) * SIZE;
  UNROLLED for (int j = 0; j < vectors; j++) {
    offsets[j] = j < vectors - 1 ? first + j * (long)sizeof(Words) : column_of(strip, v + j) * SIZE;
    sums[j] = begin ? total[v + j].value : NO_TERMS;
  }
  ROLLED for (int i = begin; i < end; i++) {
    UNROLLED for (int j = 0; j < vectors; j++) {
      Numbers x = LOAD_WHOLE(list->rows[i] + offsets[j], NUMBER);
      sums[j] += weighs ? x * list->weights[i] : x;
      if (prefetches && j * sizeof(Words) % CACHE_LINE == 0)
        PREFETCH(list->later_rows[i] + offsets[j]);
    }
    // A row seldom ends where a cache line does.
    if (prefetches) PREFETCH(list->later_rows[i] + offsets[vectors - 1] + sizeof(Words) - 1);
  }
  UNROLLED for (int j = 0; j < vectors; j++)
    total[v + j].value = sums[j];
}

INLINE void sum_rows(const RowList *list, int count, bool weighs, bool prefetches, Strip strip,
                     Partial *total) {
  // A CPU can follow only so many long rows side by side.
  int begin = 0, rows = strip.count > 8 ? 4 : FAN;
  do {
    int end = LESSER(begin + rows, count);
    ROLLED for (int v = 0, left; (left = strip.count - v) > 0;) {
      if (left == 6)
        sum_vectors(list, begin, end, weighs, prefetches, strip, v, 6, total), v += 6;
      else if (left >= 4)
        sum_vectors(list, begin, end, weighs, prefetches, strip, v, 4, total), v += 4;
      else if (left >= 2)
        sum_vectors(list, begin, end, weighs, prefetches, strip, v, 2, total), v += 2;
      else
        sum_vectors(list, begin, end, weighs, prefetches, strip, v, 1, total), v += 1;
    }
  } while ((begin += rows) < count);
}

OUTLINED void join_terms(const Terms *terms, long position, int count, Strip strip,
                         Partial *total) {
  RowList list;
  int listed = list_rows(terms, position, count, &list);
  if (RARELY(listed < 0)) {
    EACH_OF_STRIP (v, strip) {
      total[v].value = NO_TERMS;
      ROLLED for (int i = 0; i < count; i++)
        join_term(total + v, terms, position + i, column_of(strip, v));
    }
  } else if (has_weights(terms)) {
    sum_rows(&list, listed, true, true, strip, total);
  } else if (looks_ahead(terms)) {
    sum_rows(&list, listed, false, true, strip, total);
  } else {
    sum_rows(&list, listed, false, false, strip, total);
  }
}

#endif
