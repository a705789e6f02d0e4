// `join_terms` for the gpu profile, where a strip is one vector. Where registers allow, four loads
// go out before any is joined, which hides their latency.

#include "shared/leaves.cl"

#if GPU && !defined(JOINS_OWN_LEAVES)

// A kernel whose terms each take two wide loads defines this as 1.
#ifndef HEAVY_TERMS
#define HEAVY_TERMS 0
#endif

// The kernel may join some of the terms after the first in a tighter loop of its own. It gives the
// number of terms that are in `total` then, which is 1 if it has no such loop.
INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total);

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  long column = column_of(strip, 0);
  load_term(terms, position, column, total);
  int i = join_aligned(terms, position, count, column, total);
  ROLLED for (; HAS(LOADS_FOUR) && !HEAVY_TERMS && i + 4 <= count; i += 4) {
    // Intel's compiler would put an array of these in memory.
    Partial a, b, c, d;
    load_term(terms, position + i, column, &a);
    load_term(terms, position + i + 1, column, &b);
    load_term(terms, position + i + 2, column, &c);
    load_term(terms, position + i + 3, column, &d);
    join(total, &a);
    join(total, &b);
    join(total, &c);
    join(total, &d);
  }
  ROLLED for (; i < count; i++)
    join_term(total, terms, position + i, column);
}

#endif
