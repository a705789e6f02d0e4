// Joins terms in the order of tree_order.cl, a strip at a time. partial.cl has the modes.
#include "shared/partial.cl"
#include "shared/strip.cl"
#include "shared/tree_order.cl"

// The family's file says what the terms are.
typedef struct Terms Terms;
INLINE void load_term(const Terms *terms, long position, long column, Partial *term);

INLINE void join_term(Partial *total, const Terms *terms, long position, long column) {
  Partial term;
  load_term(terms, position, column, &term);
  join(total, &term);
}

INLINE void store_partials(PartialRows rows, long row, Strip strip, const Partial *partials) {
  EACH_OF_STRIP (v, strip) store_partial(rows, row, strip.piece + v, partials + v);
}

typedef struct {
  const Terms *terms;
  long term_count;
  PartialRows nodes;
  // A range of up to this many terms, which is below FAN^2, works out its own nodes. That costs a
  // GPU registers, so there the kernel's file must define SOME_ARE_DIRECT.
  long longest_direct;
} Tree;

#if GPU

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  load_term(terms, position, column_of(strip, 0), total);
  int i = 1;
#if !defined(POSITIONS) && !(EXTRAS && defined(F64))
  // Where registers allow, loads go out four at a time; the order of the joins is the same. Intel's
  // compiler would put an array of them in memory.
  ROLLED for (; i + 4 <= count; i += 4) {
    Partial a, b, c, d;
    long at = position + i, column = column_of(strip, 0);
    load_term(terms, at, column, &a), load_term(terms, at + 1, column, &b);
    load_term(terms, at + 2, column, &c), load_term(terms, at + 3, column, &d);
    join(total, &a), join(total, &b), join(total, &c), join(total, &d);
  }
#endif
  ROLLED for (; i < count; i++)
    join_term(total, terms, position + i, column_of(strip, 0));
}

#elif defined(SCORED)

// A term's weight takes longer than a vector's join, so the whole strip shares it.
INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  EACH_OF_STRIP (v, strip) load_term(terms, position, column_of(strip, v), total + v);
  ROLLED for (int i = 1; i < count; i++) {
    Partial before;
    share_scalars(&before, total);
    EACH_OF_STRIP (v, strip) {
      share_scalars(total + v, &before);
      join_term(total + v, terms, position + i, column_of(strip, v));
    }
  }
}

#else

// The vectors whose partials fit the registers, and the rows that a CPU can follow side by side.
#define HELD (sizeof(Partial) <= 64 ? 4 : sizeof(Partial) <= 128 ? 2 : 1)
#define ROWS_AT_ONCE 8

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
  ROLLED for (long i = begin + starts; i < end; i++) UNROLLED
    for (int j = 0; j < held; j++) join_term(sums + j, terms, i, columns[j]);
  UNROLLED for (int j = 0; j < held; j++)
    set_partial(total + v + j, sums + j);
}

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
#if LANES == 1 && defined(SUM)
  // Each addition waits for the last, so a node is short enough code that the CPU starts the next.
  if (strip.count == 1 && count == FAN) {
    Partial sum;
    load_term(terms, position, column_of(strip, 0), &sum);
    UNROLLED for (int i = 1; i < FAN; i++)
      join_term(&sum, terms, position + i, column_of(strip, 0));
    set_partial(total, &sum);
    return;
  }
#endif
  int rows = strip.count <= HELD ? FAN : ROWS_AT_ONCE;
  ROLLED for (int first = 0; first < count; first += rows) {
    long begin = position + first, end = position + LESSER(first + rows, count);
    int v = 0;
    ROLLED for (; v + HELD <= strip.count; v += HELD)
      join_held(terms, begin, end, first == 0, strip, v, HELD, total);
    if (HELD > 2 && strip.count - v == 3)
      join_held(terms, begin, end, first == 0, strip, v, 3, total);
    if (HELD > 2 && strip.count - v == 2)
      join_held(terms, begin, end, first == 0, strip, v, 2, total);
    if (HELD > 1 && strip.count - v == 1)
      join_held(terms, begin, end, first == 0, strip, v, 1, total);
  }
}

#endif

// Where to work out the next part of a total. A long strip's first part is made in place, but
// choosing between pointers would keep a single vector out of registers.
INLINE Partial *room_for_part(Partial *total, Partial *spare, bool first) {
  return STRIP > 1 && first ? total : spare;
}

INLINE void join_part(Partial *total, const Partial *part, bool first, Strip strip) {
  if (STRIP == 1 && first) set_partial(total, part);
  if (first) return;
  Partial left, right;
  share_scalars(&left, total), share_scalars(&right, part);
  EACH_OF_STRIP (v, strip) {
    Partial next;
    set_partial(&next, part + v);
    share_scalars(total + v, &left), share_scalars(&next, &right);
    join(total + v, &next);
  }
}

INLINE void join_siblings(const Tree *tree, Siblings siblings, long position, bool direct,
                          Strip strip, Partial *total) {
  if (siblings.level > 0 && !direct) {
    long row = node_row(tree->term_count, siblings.level, position);
    EACH_OF_STRIP (v, strip) load_partial(tree->nodes, row, strip.piece + v, total + v);
    for (int i = 1; i < siblings.count; i++)
      EACH_OF_STRIP (v, strip) {
        Partial node;
        load_partial(tree->nodes, row + i, strip.piece + v, &node);
        join(total + v, &node);
      }
    return;
  }
  bool of_nodes = direct && siblings.level > 0;
  for (int i = 0; i < (of_nodes ? siblings.count : 1); i++) {
    Partial spare[STRIP], *part = room_for_part(total, spare, i == 0);
    join_terms(tree->terms, position + i * FAN, of_nodes ? FAN : siblings.count, strip, part);
    join_part(total, part, i == 0, strip);
  }
}

// Joins terms [origin + begin, origin + end) in a tree whose nodes are aligned to `origin`.
INLINE void join_range(const Tree *tree, long origin, long begin, long end, Strip strip,
                       Partial *total) {
#if GPU && !defined(SOME_ARE_DIRECT)
  bool direct = false;
#else
  bool direct = end - begin <= tree->longest_direct;
#endif
  ROLLED for (long next = begin; next < end;) {
    Siblings siblings = first_siblings(next, end);
    Partial spare[STRIP], *part = room_for_part(total, spare, next == begin);
    join_siblings(tree, siblings, origin + next, direct, strip, part);
    join_part(total, part, next == begin, strip);
    next += terms_in(siblings);
  }
}

// Stores the tile's columns of the node whose first term is at `position`.
INLINE void build_node(const Grid *grid, Tile tile, const Tree *tree, int level, long position) {
  Siblings children = {level - 1, FAN};
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    Partial node[STRIP];
    join_siblings(tree, children, position, false, strip, node);
    store_partials(tree->nodes, node_row(tree->term_count, level, position), strip, node);
  }
}
