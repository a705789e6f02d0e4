// The sums of reduce.cl on a CPU, for the terms that most calls have: all in the work
// type. The loop over terms then asks nothing of each.
//
// -D ROWS, which with one lane are a dense vector, or BAGS or WEIGHTED_BAGS, whose index is of i64

#define SUM
#define TIGHT
#ifdef BAGS
#define WITH_KNOWN(terms) terms.x.stored = OWN_TYPE, terms.factors.stored = 0, terms.index.size = 8
#elif defined(WEIGHTED_BAGS)
#define WITH_KNOWN(terms) terms.x.stored = terms.factors.stored = OWN_TYPE, terms.index.size = 8
#else
#define WITH_KNOWN(terms)                                                    \
  terms.x.stored = OWN_TYPE, terms.factors.stored = 0, terms.index.size = 0, \
  terms.x.row = LANES == 1 ? SIZE : terms.x.row
#endif

#include "span/reduce.cl"
