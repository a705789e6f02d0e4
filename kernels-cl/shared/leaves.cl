// The leaves of the reduction tree: how up to FAN neighbouring terms are joined, left to right.
//
// The kernel's own file says what the terms are. It defines `Terms` and `load_term`, and for speed
// it may define the hooks that each profile's file names. Exactly one of these files defines
//
//   void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total)
//
// which leaves in `total[v]` the join of `count` terms from `position` on, for each vector v of the
// strip. All give the same bits.
//
//   leaves_gpu.cl        the gpu profile
//   leaves_cpu.cl        the cpu profile
//   span/dense_terms.cl  a CPU's dense rows; it defines JOINS_OWN_LEAVES, and has no `load_term`
//   aligned_runs.cl      a GPU's aligned rows, likewise
//   users of staged.cl   a GPU's single columns, likewise

#include "shared/partial.cl"
#include "shared/strip.cl"

typedef struct Terms Terms;

#ifdef JOINS_OWN_LEAVES
INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total);
#else
INLINE void load_term(const Terms *terms, long position, long column, Partial *term);

INLINE void join_term(Partial *total, const Terms *terms, long position, long column) {
  Partial term;
  load_term(terms, position, column, &term);
  join(total, &term);
}
#endif
