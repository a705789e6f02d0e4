// The terms of spans: rows of x, perhaps picked by an index, and perhaps with a weight or a score.
//
// A kernel may define ASSUME(terms), to set those fields that the host has promised. The compiler
// then drops the code for other values. One that defines WEIGHT_PER_ELEMENT has weights in the
// shape of x.

#include "shared/tree.cl"
#include "span/rows.cl"

#ifndef ASSUME
#define ASSUME(terms)
#endif
#ifndef WEIGHT_PER_ELEMENT
#define WEIGHT_PER_ELEMENT 0
#endif

struct Terms {
  Matrix x, factors;
  List index;
  long op;
  // How many terms ahead a CPU prefetches, or 0.
  long ahead;
  // The position of the last term, and the number of rows in x.
  long last, height;
};

INLINE Terms find_terms(const Grid *grid, const SpanTerms *all, long outer) {
  long ahead = rows_ahead(grid, all->tier);
  Terms terms = {find_data(grid, &all->x, outer),
                 find_data(grid, &all->factors, outer),
                 all->index,
                 all->op,
                 ahead ? GREATER(ahead, 8) : 0,
                 all->length - 1,
                 all->height};
  ASSUME(terms);
  return terms;
}

// Prefetches one vector of a later term.
INLINE void prefetch_term(const Terms *terms, long position, long column) {
  long later = position + terms->ahead;
  if (terms->index.size) later = LESSER(later, terms->last);
  Address at = cell(terms->x, listed_at(terms->index, later), column);
  if (!terms->index.size || column == 0) PREFETCH(at);
  // A row seldom ends where a cache line does, and a listed row is not followed by its neighbour.
  if (terms->index.size) PREFETCH(at + sizeof(Words) - 1);
}

INLINE void load_term(const Terms *terms, long position, long column, Partial *term) {
  if (BUILTINS && LANES > 1) prefetch_term(terms, position, column);
  long row = row_named(terms->index, position, terms->height);
  Numbers x = load_numbers(terms->x, row, column);
  if (WEIGHT_PER_ELEMENT)
    term->value = passed_on(x, load_data(terms->factors, row, column, 0, LANES));
  else
    start_partial(term, x, terms->factors, position, terms->op);
  if (FLOATING && IS_FOREIGN(terms->x.stored) && terms->x.stored & STORED_GAPS) {
    leave_out(term, is_nan(x));
    // A sum of weights is -0 only if all of them are zero, which a term that is left out must not
    // change.
    if (HAS(WEIGHTED) && terms->x.stored & STORED_PRESENCE)
      term->value = is_nan(x) ? NO_TERMS : term->value;
  }
}

// These three are the hooks of leaves_cpu.cl.
INLINE bool are_foreign(const Terms *terms) { return IS_FOREIGN(terms->x.stored); }

INLINE void load_values(const Terms *terms, bool is_foreign, long position, Strip strip, int v,
                        int held, Numbers *values) {
  Matrix x = terms->x;
  x.stored = is_foreign ? x.stored : OWN_TYPE;
  long row = row_named(terms->index, position, terms->height);
  UNROLLED for (int j = 0; j < held; j++) {
    if (BUILTINS && LANES > 1 && terms->index.size)
      prefetch_term(terms, position, column_of(strip, v + j));
    values[j] = load_numbers(x, row, column_of(strip, v + j));
  }
}

// Where rows are narrower than a vector, this prefetches each
// once.
INLINE void prefetch_rows(const Terms *terms, long position, int count, Strip strip) {
  if (!BUILTINS || LANES > 1 || !terms->index.size || !terms->ahead) return;
  long end = LESSER(position + terms->ahead + count, terms->last + 1);
  ROLLED for (long later = position + terms->ahead; later < end; later++) {
    long row = listed_at(terms->index, later);
    PREFETCH(cell(terms->x, row, strip.piece));
    PREFETCH(cell(terms->x, row, strip.piece + strip.count - 1));
  }
}

INLINE Numbers load_aligned(Address at, long row, long step) {
  return decode(unpack(*(global Packed *)(at + row * step)));
}

// The hook of leaves_gpu.cl. It takes terms that are their own partials, in aligned vectors.
INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total) {
  if (!HAS(ADDS_TERMS) || LANES == 1 || WEIGHT_PER_ELEMENT) return 1;
  Address at = terms->x.base + column * SIZE;
  long step = terms->x.row;
  if (terms->factors.stored || !IS_ALIGNED((size_t)at | step, Packed)) return 1;
  if (terms->index.size && (terms->index.size != 8 || terms->index.step != 8)) return 1;
  global const long *rows = (global const long *)list_item(terms->index, position);
  int i = 1;
  ROLLED for (; i + 4 <= count; i += 4) {
    long4 own = position + i + (long4)(0, 1, 2, 3);
    if (terms->index.size)
      own = (long4)(bounded(rows[i], terms->height), bounded(rows[i + 1], terms->height),
                    bounded(rows[i + 2], terms->height), bounded(rows[i + 3], terms->height));
    Numbers a = load_aligned(at, own.x, step);
    Numbers b = load_aligned(at, own.y, step);
    Numbers c = load_aligned(at, own.z, step);
    Numbers d = load_aligned(at, own.w, step);
    total->value = plus(plus(plus(plus(total->value, a), b), c), d);
  }
  return i;
}
