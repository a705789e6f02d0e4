// `join_terms` for the cpu profile, where a strip is up to some kilobytes of a row. A few vectors'
// totals stay in registers while a few rows are joined to them, and then the next vectors have
// their turn.

#include "shared/leaves.cl"

#if !GPU && !defined(JOINS_OWN_LEAVES)

// A kernel defines UNROLLS_LEAVES to have more of these loops spelled out. That takes twice as long
// to compile.
#ifdef UNROLLS_LEAVES
#define JOINING INLINE
#define IS_UNROLLED 1
#else
#define JOINING OUTLINED
#define IS_UNROLLED 0
#endif

// The number of vectors whose partials fit the registers.
#define HELD (sizeof(Partial) <= 64 ? 4 : sizeof(Partial) <= 128 ? 2 : 1)
// The number of long rows that a CPU's prefetcher can follow.
#define ROWS_AT_ONCE 8

// The kernel may prefetch the rows of later terms here, once for a whole strip.
INLINE void prefetch_rows(const Terms *terms, long position, int count, Strip strip);

// Joins terms [begin, end) to `held` vectors from v on, or starts them with the first.
INLINE void join_held(const Terms *terms, long begin, long end, bool starts, Strip strip, int v,
                      int held, Partial *total) {
  Partial sums[4];
  long columns[4];
  UNROLLED for (int j = 0; j < held; j++) {
    columns[j] = column_of(strip, v + j);
    if (starts)
      load_term(terms, begin, columns[j], sums + j);
    else
      set_partial(sums + j, total + v + j);
  }
  ROLLED for (long i = begin + starts; i < end; i++) {
    UNROLLED for (int j = 0; j < held; j++)
      join_term(sums + j, terms, i, columns[j]);
  }
  UNROLLED for (int j = 0; j < held; j++)
    set_partial(total + v + j, sums + j);
}

// Each addition to one scalar waits for the last. Unrolled, a node is so little code that the CPU
// starts on the next one meanwhile.
INLINE void join_full_node(const Terms *terms, long position, long column, Partial *total) {
  Partial sum;
  load_term(terms, position, column, &sum);
  UNROLLED for (int i = 1; i < FAN; i++)
    join_term(&sum, terms, position + i, column);
  set_partial(total, &sum);
}

JOINING void join_by_vectors(const Terms *terms, long position, int count, Strip strip,
                             Partial *total) {
  prefetch_rows(terms, position, count, strip);
  if (IS_UNROLLED && LANES == 1 && strip.count == 1 && count == FAN) {
    join_full_node(terms, position, column_of(strip, 0), total);
    return;
  }
  int rows = strip.count <= HELD ? FAN : ROWS_AT_ONCE;
  ROLLED for (int first = 0; first < count; first += rows) {
    long begin = position + first;
    long end = position + LESSER(first + rows, count);
    int v = 0;
    ROLLED for (; v + HELD <= strip.count; v += HELD)
      join_held(terms, begin, end, first == 0, strip, v, HELD, total);
    if (IS_UNROLLED) {
      if (strip.count - v == 3) join_held(terms, begin, end, first == 0, strip, v, 3, total);
      if (strip.count - v == 2) join_held(terms, begin, end, first == 0, strip, v, 2, total);
      if (strip.count - v == 1) join_held(terms, begin, end, first == 0, strip, v, 1, total);
    } else {
      ROLLED for (; HELD > 1 && v < strip.count; v++)
        join_held(terms, begin, end, first == 0, strip, v, 1, total);
    }
  }
}

#ifdef SOFTMAX_MEAN

// The kernel says whether its terms need the codec, and loads `held` vectors of one without its
// score.
INLINE bool are_foreign(const Terms *terms);
INLINE void load_values(const Terms *terms, bool is_foreign, long position, Strip strip, int v,
                        int held, Numbers *values);

// Joins the values of `held` vectors from v on. `scalars` has the other fields of their total.
INLINE void join_values(const Terms *terms, bool is_foreign, long position, int count,
                        const Scales *scales, const Partial *scalars, Strip strip, int v, int held,
                        Partial *total) {
  Numbers values[4];
  load_values(terms, is_foreign, position, strip, v, held, values);
  ROLLED for (int i = 1; i < count; i++) {
    Numbers next[4];
    load_values(terms, is_foreign, position + i, strip, v, held, next);
    UNROLLED for (int j = 0; j < held; j++)
      values[j] = join_scaled(values[j], next[j], scales[i]);
  }
  UNROLLED for (int j = 0; j < held; j++) {
    total[v + j].value = values[j];
    share_scalars(total + v + j, scalars);
  }
}

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  Scales scales[FAN];
  Partial scalars, term;
  load_term(terms, position, column_of(strip, 0), &scalars);
  ROLLED for (int i = 1; i < count; i++) {
    load_term(terms, position + i, column_of(strip, 0), &term);
    scales[i] = join_scalars(&scalars, &term);
  }
  int v = 0;
  bool is_foreign = are_foreign(terms);
  ROLLED for (; v + 4 < strip.count && !is_foreign; v += 4)
    join_values(terms, false, position, count, scales, &scalars, unbounded(strip), v, 4, total);
  ROLLED for (; v < strip.count; v++)
    join_values(terms, is_foreign, position, count, scales, &scalars, strip, v, 1, total);
}

#else

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  join_by_vectors(terms, position, count, strip, total);
}

#endif

#endif
