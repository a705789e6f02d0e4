// The terms of a span: rows of x, perhaps picked by an index, and perhaps with a weight or a score.
// A file that defines FACTOR_AN_ELEMENT has weights in the shape of x. One that defines
// WITH_KNOWN sets those fields of the terms that the host has vouched for.
#if GPU && LANES > 1 && defined(SUM) && !defined(FACTOR_AN_ELEMENT)
#define JOINS_ALIGNED
#elif BUILTINS && LANES == 1
#define FETCHES_ROWS
#endif
#include "shared/tree.cl"
#include "span/rows.cl"

struct Terms {
  Matrix x, factors;
  List index;
  long op, lead, last, height;
};

INLINE void load_term(const Terms *terms, long position, long column, Partial *term) {
#if BUILTINS && LANES > 1
  long later =
      terms->index.size ? LESSER(position + terms->lead, terms->last) : position + terms->lead;
  Address ahead = cell(terms->x, listed_at(terms->index, later), column);
  if (!terms->index.size || column == 0) PREFETCH(ahead);
  // A row seldom ends with a line, and a listed one is not followed by its neighbour.
  if (terms->index.size) PREFETCH(ahead + sizeof(Words) - 1);
#endif
  long row = row_named(terms->index, position, terms->height);
  Numbers x = load_numbers(terms->x, row, column);
#if defined(SCALED)
  term->value = (Numbers)1, term->top = x;
#elif defined(SCORED)
  LANES_OF(NUMBER) score = {load_repeated(terms->factors, position)};
  term->value = x, term->top = score.lane[0], term->weight = 1;
#elif defined(MOMENTS)
  // An infinite term has no variance.
  term->value = x - x, term->origin = x, term->offset = (Numbers)0, term->count = 1;
#elif defined(PRODUCT) && EXTRAS
  term->value = x, term->nonzero = x == (Numbers)0 ? (Numbers)1 : x;
  term->zeros = x == (Numbers)0 ? (Numbers)1 : (Numbers)0;
#elif defined(FACTOR_AN_ELEMENT)
  term->value = passed_on(x, load_data(terms->factors, row, column, 0, LANES));
#elif defined(SUM)
  term->value =
      RARELY(terms->factors.stored) ? times(x, load_repeated(terms->factors, position)) : x;
#else
  term->value = oriented(x, terms->op);
#endif
#ifdef WINNER
  term->position = (Longs)position;
#endif
}

#ifdef FETCHES_ROWS
INLINE void fetch_rows(const Terms *terms, long position, int count, Strip strip) {
  if (!terms->index.size || !terms->lead) return;
  long end = LESSER(position + terms->lead + count, terms->last + 1);
  ROLLED for (long later = position + terms->lead; later < end; later++) {
    long row = listed_at(terms->index, later);
    PREFETCH(cell(terms->x, row, strip.piece));
    PREFETCH(cell(terms->x, row, strip.piece + strip.count - 1));
  }
}
#endif

#ifdef JOINS_ALIGNED
INLINE Numbers load_aligned(Address at, long row, long step) {
  return decode(unpack(*(global Packed *)(at + row * step)));
}

INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total) {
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
    Numbers a = load_aligned(at, own.x, step), b = load_aligned(at, own.y, step),
            c = load_aligned(at, own.z, step), d = load_aligned(at, own.w, step);
    total->value = plus(plus(plus(plus(total->value, a), b), c), d);
  }
  return i;
}
#endif

INLINE Terms find_terms(const Grid *grid, const SpanTerms *all, long outer) {
  long lead = rows_ahead(grid, all->tier);
  Terms terms = {find_data(grid, &all->x, outer),
                 find_data(grid, &all->factors, outer),
                 all->index,
                 all->op,
                 lead ? GREATER(lead, 8) : 0,
                 all->length - 1,
                 all->height};
#ifdef WITH_KNOWN
  WITH_KNOWN(terms);
#endif
  return terms;
}
