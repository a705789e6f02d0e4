// The terms of dense.cl: rows whose elements lie end to end, in the variant's storage type. This
// file provides the `join_terms` that tree.cl asks for.
//
// A row is cut into pieces of one vector. If each head has a weight of its own, each head is cut by
// itself. A piece that would pass the end of its head is moved back to end with it, so every load
// is whole. The totals of a few pieces are "held" in registers while some rows are joined to them.

#define JOINS_OWN_LEAVES

#include "shared/stored.cl"
#include "shared/tree.cl"

// dense_grad.cl defines this as 1.
#ifndef IS_GRADIENT
#define IS_GRADIENT 0
#endif

#define HELD 4
// Where there are 32 vector registers, long rows hold twice as many.
#ifdef __AVX512F__
#define MOST_HELD 8
#else
#define MOST_HELD 4
#endif
// The number of long rows that a CPU's prefetcher can follow.
#define ROWS_AT_ONCE 8

// All that the loop over rows needs. Functions take it by value, so that it stays in registers.
typedef struct {
  Address x, weights, index;
  global const long *order;
  long row_step, weight_step, index_step;
  // How many terms ahead to prefetch, and the number of terms.
  long ahead, length;
  uint height;
  bool has_order, has_index, has_wide_weights;
  long op;
} Rows;

struct Terms {
  Rows rows;
  long access;
  // For each piece of the tile: its column, its first lane that no other piece has, and the offset
  // of its weight in bytes.
  int columns[STRIP], first_lanes[STRIP];
  long weight_offsets[STRIP];
};

// A tile has one strip.
INLINE void find_terms(const Grid *grid, Tile tile, const DenseTerms *all, Terms *terms) {
  Matrix x = find_data(grid, &all->x, tile.outer);
  Matrix weights = find_data(grid, &all->weights, tile.outer);
  Rows rows = {x.base,
               weights.base,
               list_item(all->index, 0),
               (global const long *)list_item(all->order, 0),
               x.row,
               weights.row,
               all->index.step,
               all->ahead,
               all->length,
               (uint)all->height,
               all->order.size != 0,
               all->index.size != 0,
               weights.stored != STORED,
               all->op};
  terms->rows = rows;
  terms->access = all->access;
  int head_width = (int)all->head_width;
  int per_head = (head_width + LANES - 1) / LANES;
  int head = (int)tile.piece / per_head;
  int column = (int)tile.piece % per_head * LANES;
  ROLLED for (int v = 0; v < tile.piece_end - tile.piece; v++) {
    int moved = LESSER(column, head_width - LANES);
    terms->columns[v] = head * head_width + moved;
    terms->first_lanes[v] = column - moved;
    terms->weight_offsets[v] = (all->access == WEIGHT_PER_FEATURE ? moved : head) * weights.column;
    column += LANES;
    if (column >= head_width) {
      head++;
      column = 0;
    }
  }
}

// The number of the term at a place.
INLINE long term_at(Rows rows, long place) { return rows.has_order ? rows.order[place] : place; }

// x has fewer than 2^32 rows, so the low half of an index says all, whatever its size. It is not
// yet known to name a row.
INLINE uint row_of(Rows rows, long term) {
  return rows.has_index ? *(global uint *)(rows.index + term * rows.index_step) : (uint)term;
}

// Halves may have weights of the work type.
INLINE Numbers load_weight(Rows rows, Address at) {
  bool is_wide = ELEMENT_SIZE < SIZE && rows.has_wide_weights;
  return is_wide ? (Numbers)(*(global NUMBER *)at) : load_one_stored(at);
}

INLINE Numbers weighed(Numbers x, Numbers weight) {
  return IS_GRADIENT ? passed_on(x, weight) : times(x, weight);
}

// Most calls have only an index, and perhaps dense weights.
INLINE bool is_usual(Rows rows, long access) {
  bool has_dense_weights = rows.weight_step == ELEMENT_SIZE && !rows.has_wide_weights;
  return rows.has_index && !rows.has_order &&
         (access == LISTED_ROWS ||
          (HAS(WEIGHTED) && access == WEIGHT_PER_TERM && has_dense_weights));
}

// Makes all that constant, which halves the instructions that a narrow row takes.
INLINE Rows as_usual(Rows rows) {
  rows.has_index = true;
  rows.has_order = false;
  rows.has_wide_weights = false;
  rows.weight_step = ELEMENT_SIZE;
  return rows;
}

// Where the pieces that are held lie in the first row of x, and of the weights.
typedef struct {
  Address x[MOST_HELD], weights[MOST_HELD];
} HeldPieces;

INLINE void find_pieces(const Terms *terms, int access, int v, int held, HeldPieces *pieces) {
  UNROLLED for (int j = 0; j < held; j++) {
    // Only the last piece of a head is moved. The compiler can fold the others into its addresses.
    bool follows_first = access != WEIGHT_PER_HEAD && j > 0 && j < held - 1;
    long bytes = j * LANES * ELEMENT_SIZE;
    pieces->x[j] =
        follows_first ? pieces->x[0] + bytes : terms->rows.x + terms->columns[v + j] * ELEMENT_SIZE;
    pieces->weights[j] = follows_first ? pieces->weights[0] + bytes
                                       : terms->rows.weights + terms->weight_offsets[v + j];
  }
}

// Prefetches each cache line of the pieces. A row that `stands_apart` from the next seldom ends
// where a line does.
INLINE void prefetch_pieces(const Address *starts, long row, int held, bool stands_apart) {
  long bytes = LANES * ELEMENT_SIZE;
  UNROLLED for (int j = 0; j < held; j++)
    if (j * bytes % CACHE_LINE == 0) PREFETCH(starts[j] + row);
  if (stands_apart && LANES > 1) PREFETCH(starts[held - 1] + row + bytes - 1);
}

INLINE void prefetch_term(Rows rows, const HeldPieces *pieces, int access, int held, long place) {
  if (access == CONSECUTIVE_ROWS) {
    prefetch_pieces(pieces->x, place * rows.row_step, held, false);
    return;
  }
  long term = term_at(rows, place);
  // With an order, the index is itself read at random.
  if (rows.has_order && rows.has_index)
    PREFETCH(rows.index +
             rows.order[LESSER(place + 2 * rows.ahead, rows.length - 1)] * rows.index_step);
  prefetch_pieces(pieces->x, row_of(rows, term) * rows.row_step, held, true);
  long weights = term * rows.weight_step;
  if (access == WEIGHT_PER_FEATURE) prefetch_pieces(pieces->weights, weights, held, true);
  if (access == WEIGHT_PER_HEAD) PREFETCH(pieces->weights[held - 1] + weights);
  if (access == WEIGHT_PER_TERM && rows.has_order) PREFETCH(rows.weights + weights);
}

INLINE void join_row(Rows rows, const HeldPieces *pieces, int access, int held, long place,
                     Partial *totals) {
  long term = place;
  long row = place;
  if (access != CONSECUTIVE_ROWS) {
    term = term_at(rows, place);
    row = row_of(rows, term);
    // In the backward pass such a term has no owner. Otherwise its index has changed since the
    // check.
    if (RARELY(row >= rows.height)) return;
  }
  long at = row * rows.row_step;
  long weights = term * rows.weight_step;
  Numbers weight =
      access == WEIGHT_PER_TERM ? load_weight(rows, rows.weights + weights) : (Numbers)1;
  Matrix no_factors = {0, 0, 0, 0};
  UNROLLED for (int j = 0; j < held; j++) {
    Numbers x = load_stored(at + pieces->x[j]);
    if (access == WEIGHT_PER_HEAD) weight = load_one_stored(weights + pieces->weights[j]);
    if (access == WEIGHT_PER_FEATURE) weight = load_stored(weights + pieces->weights[j]);
    Partial next;
    start_partial(&next, access >= WEIGHT_PER_TERM ? weighed(x, weight) : x, no_factors, 0,
                  rows.op);
    join(totals + j, &next);
  }
}

// Joins the terms from `begin` to `end` to `held` totals. The caller gives constants for `access`
// and `held`.
INLINE void join_rows(Rows rows, const HeldPieces *pieces, int access, int held, long begin,
                      long end, Partial *totals) {
  long ahead = access == CONSECUTIVE_ROWS ? rows.ahead : LESSER(rows.ahead, rows.length - end);
  ROLLED for (long i = begin; i < end; i++) {
    // A single element takes so few instructions that a CPU finds the later loads by itself.
    if (LANES * held > 1 && (access == CONSECUTIVE_ROWS || rows.ahead))
      prefetch_term(rows, pieces, access, held, i + ahead);
    join_row(rows, pieces, access, held, i, totals);
  }
}

// Joins two full blocks of one piece. Each join waits for the last, so the blocks take turns.
INLINE void join_two_blocks(Rows rows, const HeldPieces *pieces, int access, long begin,
                            Partial *total) {
  Partial first, second;
  start_identity(&first);
  start_identity(&second);
  long ahead = LESSER(rows.ahead, rows.length - begin - 2 * FAN);
  _Pragma("unroll 2") for (long i = begin; i < begin + FAN; i++) {
    if (LANES > 1 && rows.ahead) {
      prefetch_term(rows, pieces, access, 1, i + ahead);
      prefetch_term(rows, pieces, access, 1, i + FAN + ahead);
    }
    join_row(rows, pieces, access, 1, i, &first);
    join_row(rows, pieces, access, 1, i + FAN, &second);
  }
  join(total, &first);
  join(total, &second);
}

// The same as `join_rows` for totals in memory, from piece v on. With `starts` they have no terms
// yet.
INLINE void join_held(const Terms *terms, Rows rows, int access, int v, int held, long begin,
                      long end, bool starts, Partial *total) {
  HeldPieces pieces;
  Partial totals[MOST_HELD];
  find_pieces(terms, access, v, held, &pieces);
  UNROLLED for (int j = 0; j < held; j++) {
    if (starts)
      start_identity(totals + j);
    else
      set_partial(totals + j, total + v + j);
  }
  join_rows(rows, &pieces, access, held, begin, end, totals);
  UNROLLED for (int j = 0; j < held; j++)
    set_partial(total + v + j, totals + j);
}

INLINE void join_strip(const Terms *terms, Rows rows, int access, long position, int count,
                       int pieces, Partial *total) {
  long last = position + count;
  long at_once = pieces * LANES * ELEMENT_SIZE > 8 * CACHE_LINE ? ROWS_AT_ONCE : FAN;
  ROLLED for (long begin = position; begin < last; begin += at_once) {
    long end = LESSER(begin + at_once, last);
    bool starts = begin == position;
    int v = 0;
    ROLLED for (; MOST_HELD > HELD && access != WEIGHT_PER_HEAD && v + MOST_HELD <= pieces;
                v += MOST_HELD)
      join_held(terms, rows, access, v, MOST_HELD, begin, end, starts, total);
    ROLLED for (; v + HELD <= pieces; v += HELD)
      join_held(terms, rows, access, v, HELD, begin, end, starts, total);
    if (pieces - v == 3) join_held(terms, rows, access, v, 3, begin, end, starts, total);
    if (pieces - v == 2) join_held(terms, rows, access, v, 2, begin, end, starts, total);
    if (pieces - v == 1) join_held(terms, rows, access, v, 1, begin, end, starts, total);
  }
}

OUTLINED void join_pieces(const Terms *terms, long position, int count, int pieces,
                          Partial *total) {
  Rows rows = terms->rows;
  long access = terms->access;
  bool is_weighted = HAS(WEIGHTED) && access == WEIGHT_PER_TERM;
  if (!IS_GRADIENT && access == CONSECUTIVE_ROWS)
    join_strip(terms, rows, CONSECUTIVE_ROWS, position, count, pieces, total);
  else if (is_usual(rows, access) && is_weighted)
    join_strip(terms, as_usual(rows), WEIGHT_PER_TERM, position, count, pieces, total);
  else if (is_usual(rows, access))
    join_strip(terms, as_usual(rows), LISTED_ROWS, position, count, pieces, total);
  else if (HAS(WEIGHTED) && access == WEIGHT_PER_FEATURE)
    join_strip(terms, rows, WEIGHT_PER_FEATURE, position, count, pieces, total);
  else if (HAS(WEIGHTED) && access == WEIGHT_PER_HEAD)
    join_strip(terms, rows, WEIGHT_PER_HEAD, position, count, pieces, total);
  else if (is_weighted)
    join_strip(terms, rows, WEIGHT_PER_TERM, position, count, pieces, total);
  else
    join_strip(terms, rows, LISTED_ROWS, position, count, pieces, total);
}

INLINE void join_terms(const Terms *terms, long position, int count, Strip strip, Partial *total) {
  join_pieces(terms, position, count, strip.count, total);
}
