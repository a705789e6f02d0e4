// The terms of dense.cl: rows whose elements lie end to end, in the variant's storage type. This
// file provides the `join_terms` that tree.cl asks for.
//
// A row is cut into pieces of one vector. If each head has a weight of its own, each head is cut by
// itself. A piece that would pass the end of its head is moved back to end with it, so every load
// is whole.
//
// Rows that an index picks are first listed, some hundreds at a time, in a "window". That loop is
// free of branches, and takes whole vectors of indexes. The loop that joins the rows then finds
// each address with one load, and the address to prefetch with another.

#define JOINS_OWN_LEAVES

#include "shared/stored.cl"
#include "shared/tree.cl"
#include "span/rows.cl"

// dense_grad.cl defines this as 1.
#ifndef IS_GRADIENT
#define IS_GRADIENT 0
#endif

// The number of pieces whose totals stay in registers.
#define HELD 4
// The number of long rows that a CPU's prefetcher can follow.
#define ROWS_AT_ONCE 4
#define WINDOW 256
// In the backward pass, the offset of a term that has no owner.
#define LEFT_OUT (-1)

// The terms from `begin` to `end`, and as many after them as are prefetched. Offsets are in bytes.
typedef struct {
  long begin, end;
  long rows[WINDOW + MOST_AHEAD];
  // For `WEIGHT_PER_TERM`.
  NUMBER weights[WINDOW];
  // For a weight of each head or feature.
  long weight_rows[WINDOW + MOST_AHEAD];
} Window;

struct Terms {
  const DenseTerms *all;
  Matrix x, weights;
  Window *window;
  // For each piece of the tile: its column, its first lane that no other piece has, and its head.
  int columns[STRIP], first_lanes[STRIP], heads[STRIP];
};

// A tile has one strip.
INLINE void find_terms(const Grid *grid, Tile tile, const DenseTerms *all, Window *window,
                       Terms *terms) {
  terms->all = all;
  terms->x = find_data(grid, &all->x, tile.outer);
  terms->weights = find_data(grid, &all->weights, tile.outer);
  terms->window = window;
  window->begin = window->end = 0;
  int head_width = (int)all->head_width;
  int per_head = (head_width + LANES - 1) / LANES;
  int head = (int)tile.piece / per_head;
  int column = (int)tile.piece % per_head * LANES;
  ROLLED for (int v = 0; v < tile.piece_end - tile.piece; v++) {
    int moved = LESSER(column, head_width - LANES);
    terms->columns[v] = head * head_width + moved;
    terms->first_lanes[v] = column - moved;
    terms->heads[v] = head;
    column += LANES;
    if (column >= head_width) {
      head++;
      column = 0;
    }
  }
}

// The host has seen to it that the height and the step fit 32 bits, which vectors multiply faster.
INLINE long offset_of_row(long row, uint height, uint step) {
  if (IS_GRADIENT) return (ulong)row < height ? (long)((ulong)(uint)row * step) : LEFT_OUT;
  return (long)((ulong)LESSER((uint)row, height - 1) * step);
}

INLINE void list_rows(const Terms *terms, List order, List index, long begin, int count) {
  long *restrict rows = terms->window->rows;
  uint height = (uint)terms->all->height;
  uint step = (uint)terms->x.row;
  for (int i = 0; i < count; i++)
    rows[i] = offset_of_row(listed_at(index, listed_at(order, begin + i)), height, step);
}

// Makes constant what the host has promised: the list is dense, and has numbers of `size`.
INLINE List dense_list(List list, long size) {
  List dense = {list.data, list.offset, size, size};
  return dense;
}

INLINE void list_weights(const Terms *terms, long begin, int count, int listed) {
  Window *window = terms->window;
  List order = terms->all->order;
  Matrix weights = terms->weights;
  if (terms->all->access != WEIGHT_PER_TERM) {
    for (int i = 0; i < listed; i++)
      window->weight_rows[i] = listed_at(order, begin + i) * weights.row;
    return;
  }
  NUMBER *restrict to = window->weights;
  if (weights.stored == STORED && weights.row == ELEMENT_SIZE && !order.size) {
    int i = 0;
    for (; LANES > 1 && i + LANES <= count; i += LANES) {
      LANES_OF(NUMBER) some = {load_stored(weights.base + (begin + i) * ELEMENT_SIZE)};
      UNROLLED for (int lane = 0; lane < LANES; lane++)
        to[i + lane] = some.lane[lane];
    }
    for (; i < count; i++) {
      LANES_OF(NUMBER) one = {load_one_stored(weights.base + (begin + i) * ELEMENT_SIZE)};
      to[i] = one.lane[0];
    }
    return;
  }
  ROLLED for (int i = 0; i < count; i++) {
    long term = listed_at(order, begin + i);
    LANES_OF(NUMBER)
    one = {weights.stored == STORED ? load_one_stored(cell(weights, term, 0))
                                    : load_repeated(weights, term)};
    to[i] = one.lane[0];
  }
}

// Lists at least the terms from `begin` to `end`. Terms that follow on from the last ones are taken
// to go on in order, so those get a full window.
OUTLINED void move_window(const Terms *terms, long begin, long end) {
  const DenseTerms *all = terms->all;
  Window *window = terms->window;
  bool follows = begin >= window->begin && begin <= window->end;
  window->begin = begin;
  window->end = follows ? LESSER(begin + WINDOW, all->length) : end;
  int count = (int)(window->end - begin);
  int wanted = count + (int)all->ahead;
  int listed = (int)LESSER(follows ? wanted : count, all->length - begin);

  List none = dense_list(all->order, 0);
  if (all->order.size && all->index.size)
    list_rows(terms, dense_list(all->order, 8), all->index, begin, listed);
  else if (all->order.size)
    list_rows(terms, dense_list(all->order, 8), none, begin, listed);
  else if (all->index.size == 8 && all->index.step == 8)
    list_rows(terms, none, dense_list(all->index, 8), begin, listed);
  else if (all->index.size == 4 && all->index.step == 4)
    list_rows(terms, none, dense_list(all->index, 4), begin, listed);
  else
    list_rows(terms, none, all->index, begin, listed);
  if (HAS(WEIGHTED) && all->access >= WEIGHT_PER_TERM) list_weights(terms, begin, count, listed);
  for (int i = listed; i < wanted; i++) window->rows[i] = window->weight_rows[i] = 0;
}

// Makes sure that the window has these terms, of which there are at most FAN.
INLINE void look_at(const Terms *terms, int access, long begin, long end) {
  const Window *window = terms->window;
  if (access != CONSECUTIVE_ROWS && RARELY((begin < window->begin) | (end > window->end)))
    move_window(terms, begin, end);
}

INLINE Numbers weighed(Numbers x, Numbers weight) {
  return IS_GRADIENT ? passed_on(x, weight) : times(x, weight);
}

// Where `held` neighbouring pieces start, in the first row of x and of the weights.
typedef struct {
  Address x[HELD], weights[HELD];
} HeldPieces;

INLINE void find_pieces(const Terms *terms, int access, int v, int held, HeldPieces *pieces) {
  UNROLLED for (int j = 0; j < held; j++) {
    long of_weights = access == WEIGHT_PER_HEAD ? terms->heads[v + j] : terms->columns[v + j];
    pieces->x[j] = terms->x.base + terms->columns[v + j] * ELEMENT_SIZE;
    pieces->weights[j] = cell(terms->weights, 0, of_weights);
  }
}

// Prefetches each cache line of the pieces, and the last one, since a row seldom ends with a line.
INLINE void prefetch_pieces(const Address *starts, long row, int held, bool is_apart) {
  long bytes = LANES * ELEMENT_SIZE;
  UNROLLED for (int j = 0; j < held; j++)
    if (j * bytes % CACHE_LINE == 0) PREFETCH(starts[j] + row);
  if (is_apart && held * LANES > 1) PREFETCH(starts[held - 1] + row + bytes - 1);
}

// Joins the terms from `begin` to `end`, which are in the window, to `held` totals. The caller
// gives constants for `access` and `held`, so the loop has no branch.
INLINE void join_rows(const Terms *terms, const HeldPieces *pieces, int access, int held,
                      long begin, long end, Partial *totals) {
  const Window *window = terms->window;
  Matrix no_factors = {0, 0, 0, 0};
  long ahead = terms->all->ahead;
  long op = terms->all->op;
  long step = terms->x.row;
  long first = access == CONSECUTIVE_ROWS ? 0 : window->begin;
  ROLLED for (long i = begin - first; i < end - first; i++) {
    long row = access == CONSECUTIVE_ROWS ? i * step : window->rows[i];
    if (access != CONSECUTIVE_ROWS)
      prefetch_pieces(pieces->x, window->rows[i + ahead], held, true);
    else
      prefetch_pieces(pieces->x, row + ahead * step, held, false);
    if (access == WEIGHT_PER_FEATURE)
      prefetch_pieces(pieces->weights, window->weight_rows[i + ahead], held, true);
    if (access == WEIGHT_PER_HEAD)
      PREFETCH(pieces->weights[held - 1] + window->weight_rows[i + ahead]);
    if (IS_GRADIENT && RARELY(row == LEFT_OUT)) continue;
    UNROLLED for (int j = 0; j < held; j++) {
      Numbers x = load_stored(pieces->x[j] + row);
      if (access == WEIGHT_PER_TERM) x = weighed(x, (Numbers)window->weights[i]);
      if (access == WEIGHT_PER_HEAD)
        x = weighed(x, load_one_stored(pieces->weights[j] + window->weight_rows[i]));
      if (access == WEIGHT_PER_FEATURE)
        x = weighed(x, load_stored(pieces->weights[j] + window->weight_rows[i]));
      Partial term;
      start_partial(&term, x, no_factors, i, op);
      join(totals + j, &term);
    }
  }
}

// The same for totals in memory, from piece v on. With `starts` they have no terms yet.
INLINE void join_held(const Terms *terms, int access, int v, int held, long begin, long end,
                      bool starts, Partial *total) {
  HeldPieces pieces;
  Partial totals[HELD];
  find_pieces(terms, access, v, held, &pieces);
  UNROLLED for (int j = 0; j < held; j++) {
    if (starts)
      start_identity(totals + j);
    else
      set_partial(totals + j, total + v + j);
  }
  join_rows(terms, &pieces, access, held, begin, end, totals);
  UNROLLED for (int j = 0; j < held; j++)
    set_partial(total + v + j, totals + j);
}

INLINE void join_strip(const Terms *terms, int access, long position, int count, Strip strip,
                       Partial *total) {
  long last = position + count;
  long rows = strip.count * LANES * ELEMENT_SIZE > 8 * CACHE_LINE ? ROWS_AT_ONCE : FAN;
  look_at(terms, access, position, last);
  ROLLED for (long begin = position; begin < last; begin += rows) {
    long end = LESSER(begin + rows, last);
    bool starts = begin == position;
    int v = 0;
    ROLLED for (; v + HELD <= strip.count; v += HELD)
      join_held(terms, access, v, HELD, begin, end, starts, total);
    if (strip.count & 2) join_held(terms, access, v, 2, begin, end, starts, total);
    if (strip.count & 1) join_held(terms, access, strip.count - 1, 1, begin, end, starts, total);
  }
}

OUTLINED void join_terms(const Terms *terms, long position, int count, Strip strip,
                         Partial *total) {
  long access = terms->all->access;
  if (HAS(WEIGHTED) && access == WEIGHT_PER_FEATURE)
    join_strip(terms, WEIGHT_PER_FEATURE, position, count, strip, total);
  else if (HAS(WEIGHTED) && access == WEIGHT_PER_HEAD)
    join_strip(terms, WEIGHT_PER_HEAD, position, count, strip, total);
  else if (HAS(WEIGHTED) && access == WEIGHT_PER_TERM)
    join_strip(terms, WEIGHT_PER_TERM, position, count, strip, total);
  else if (IS_GRADIENT || access == LISTED_ROWS)
    join_strip(terms, LISTED_ROWS, position, count, strip, total);
  else
    join_strip(terms, CONSECUTIVE_ROWS, position, count, strip, total);
}
