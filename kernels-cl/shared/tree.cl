// Joins terms in the order of tree_order.cl, a strip at a time. partial.cl has the modes.
// A file that defines TIGHT gets more of a CPU's loops spelt out, which takes twice as long to
// compile.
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
  PartialRows nodes;
  long places;
  bool slides;
} Tree;

typedef struct {
  // Of its first term, among the terms and among the tree's places.
  long position, place;
  long count;
  // Of its nodes that are stored. Those of one level more are worked out as they are needed.
  int levels;
} Run;

#define ALL_LEVELS 63

#if GPU

#if defined(POSITIONS) || defined(CENTRED) || defined(PRODUCT) || (EXTRAS && !defined(F32)) || \
    (defined(FACTOR_AN_ELEMENT) && LANES > 4)
#define SMALL_PARTIALS 0
#else
#define SMALL_PARTIALS 1
#endif

// A family may have a tighter loop for its usual terms. It gives how many are joined then.
#ifdef JOINS_ALIGNED
INLINE int join_aligned(const Terms *terms, long position, int count, long column, Partial *total);
#endif

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  load_term(terms, position, column_of(strip, 0), total);
  int i = 1;
#ifdef JOINS_ALIGNED
  i = join_aligned(terms, position, count, column_of(strip, 0), total);
#endif
#if SMALL_PARTIALS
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

#elif defined(ROWS_IN_HAND)

// For plain sums of floats in the work type. The terms' rows are all found first, so that those
// loads overlap, and the loop over them asks nothing.
typedef struct {
  Address rows[FAN], later_rows[FAN];
  NUMBER weights[FAN];
} Hand;

// Gives how many of the terms are not left out, or -1 if one needs `load_term`.
INLINE int take_in_hand(const Terms *terms, long position, int count, Hand *hand);
INLINE bool has_weights(const Terms *terms);
INLINE bool looks_ahead(const Terms *terms);

INLINE void sum_held(const Hand *hand, int begin, int end, bool weighs, bool prefetches,
                     Strip strip, int v, int held, Partial *total) {
  Numbers sums[6];
  long offsets[6], first = column_of(strip, v) * SIZE;
  UNROLLED for (int j = 0; j < held; j++) {
    offsets[j] = j < held - 1 ? first + j * (long)sizeof(Words) : column_of(strip, v + j) * SIZE;
    sums[j] = begin ? total[v + j].value : NO_TERMS;
  }
  ROLLED for (int i = begin; i < end; i++) {
    UNROLLED for (int j = 0; j < held; j++) {
      Numbers x = LOAD_WHOLE(hand->rows[i] + offsets[j], NUMBER);
      sums[j] += weighs ? x * hand->weights[i] : x;
      if (prefetches && j * sizeof(Words) % CACHE_LINE == 0)
        PREFETCH(hand->later_rows[i] + offsets[j]);
    }
    // A row seldom ends with a line.
    if (prefetches) PREFETCH(hand->later_rows[i] + offsets[held - 1] + sizeof(Words) - 1);
  }
  UNROLLED for (int j = 0; j < held; j++)
    total[v + j].value = sums[j];
}

INLINE void sum_hand(const Hand *hand, int count, bool weighs, bool prefetches, Strip strip,
                     Partial *total) {
  // A CPU can follow only so many long rows side by side.
  int begin = 0, rows = strip.count > 8 ? 4 : FAN;
  do {
    int end = LESSER(begin + rows, count);
    ROLLED for (int v = 0, left; (left = strip.count - v) > 0;) {
      if (left == 6)
        sum_held(hand, begin, end, weighs, prefetches, strip, v, 6, total), v += 6;
      else if (left >= 4)
        sum_held(hand, begin, end, weighs, prefetches, strip, v, 4, total), v += 4;
      else if (left >= 2)
        sum_held(hand, begin, end, weighs, prefetches, strip, v, 2, total), v += 2;
      else
        sum_held(hand, begin, end, weighs, prefetches, strip, v, 1, total), v += 1;
    }
  } while ((begin += rows) < count);
}

OUTLINED void join_terms(const Terms *terms, long position, int count, Strip strip,
                         Partial *total) {
  Hand hand;
  int taken = take_in_hand(terms, position, count, &hand);
  if (RARELY(taken < 0)) {
    EACH_OF_STRIP (v, strip) {
      total[v].value = NO_TERMS;
      ROLLED for (int i = 0; i < count; i++)
        join_term(total + v, terms, position + i, column_of(strip, v));
    }
  } else if (has_weights(terms)) {
    sum_hand(&hand, taken, true, true, strip, total);
  } else if (looks_ahead(terms)) {
    sum_hand(&hand, taken, false, true, strip, total);
  } else {
    sum_hand(&hand, taken, false, false, strip, total);
  }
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
#ifdef TIGHT
#define JOINING INLINE
#else
#define JOINING OUTLINED
#endif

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

// A family may fetch the rows of later terms, once for all the scalars of a strip.
#ifdef FETCHES_ROWS
INLINE void fetch_rows(const Terms *terms, long position, int count, Strip strip);
#endif

JOINING void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
#ifdef FETCHES_ROWS
  fetch_rows(terms, position, count, strip);
#endif
#if LANES == 1 && defined(TIGHT)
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
#ifdef TIGHT
    if (strip.count - v == 3) join_held(terms, begin, end, first == 0, strip, v, 3, total);
    if (strip.count - v == 2) join_held(terms, begin, end, first == 0, strip, v, 2, total);
    if (strip.count - v == 1) join_held(terms, begin, end, first == 0, strip, v, 1, total);
#else
    ROLLED for (; HELD > 1 && v < strip.count; v++)
      join_held(terms, begin, end, first == 0, strip, v, 1, total);
#endif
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

OUTLINED void join_nodes(const Tree *tree, int level, long place, int count, Strip strip,
                         Partial *total) {
  long row = node_row(tree->places, tree->slides, level, place);
  long step = tree->slides ? node_size(level) : 1;
  EACH_OF_STRIP (v, strip) load_partial(tree->nodes, row, strip.piece + v, total + v);
  ROLLED for (int i = 1; i < count; i++)
    EACH_OF_STRIP (v, strip) {
      Partial node;
      load_partial(tree->nodes, row + i * step, strip.piece + v, &node);
      join(total + v, &node);
    }
}

// Joins `count` nodes of `level`, or terms, from `done` terms into the run on.
INLINE void join_level(const Tree *tree, const Run *run, long done, int level, int count,
                       Strip strip, Partial *total) {
  if (level == 0)
    join_terms(tree->terms, run->position + done, count, strip, total);
  else
    join_nodes(tree, level, run->place + done, count, strip, total);
}

// The run has at least one term.
INLINE void join_run(const Tree *tree, const Run *run, Strip strip, Partial *total) {
#ifdef ROWS_IN_HAND
  if (run->count <= FAN) {
    join_terms(tree->terms, run->position, (int)run->count, strip, total);
    return;
  }
#endif
  ROLLED for (long done = 0; done < run->count;) {
    Siblings siblings = next_siblings(run->count - done);
    bool are_stored = siblings.level <= run->levels;
    Partial spare_set[STRIP], *set = room_for_part(total, spare_set, done == 0);
    ROLLED for (int i = 0; i < (are_stored ? 1 : siblings.count); i++) {
      Partial spare[STRIP], *part = room_for_part(set, spare, i == 0);
      join_level(tree, run, done + i * node_size(siblings.level), siblings.level - !are_stored,
                 are_stored ? siblings.count : FAN, strip, part);
      join_part(set, part, i == 0, strip);
    }
    join_part(total, set, done == 0, strip);
    done += terms_in(siblings);
  }
}

// Stores the tile's columns of the node of `level` that starts the run.
INLINE void build_node(const Grid *grid, Tile tile, const Tree *tree, int level, const Run *run) {
  EACH_STRIP (piece, tile) {
    Strip strip = find_strip(grid, tile, piece);
    Partial node[STRIP];
    join_level(tree, run, 0, level - 1, FAN, strip, node);
    store_partials(tree->nodes, node_row(tree->places, tree->slides, level, run->place), strip,
                   node);
  }
}
