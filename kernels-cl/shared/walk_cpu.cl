// The walk of the cpu profile. A work-item takes a tile row by row, or column by column where rows
// are short or interleave in memory.
#if !GPU

#ifdef ARITHMETIC
#define IS_MOVE 0
#else
#define IS_MOVE 1
#endif

// Shorter rows lose more on their ragged ends than streaming gains.
#define SHORTEST_STREAM 512
#define MOST_ROWS_AHEAD 24

// The elements of a cache line, and of as many whole vectors as it takes to fill one.
#define LINE (CACHE_LINE / SIZE)
#define STRIDE GREATER(LINE, LANES)

INLINE Words vector_at(Route route, Action action, long column) {
  Loaded loaded;
  load_inputs(&route, action, column, 0, LANES, &loaded);
  return outcome(&loaded, action);
}

INLINE void walk_element(Route route, Action action, long column) {
  *(global WORD *)(route.out + column * route.out_step) =
      vector_at(only_element(route, column), action, 0).s0;
}

INLINE void walk_elements(Route route, Action action, long begin, long end) {
  ROLLED for (long column = begin; column < end; column++)
    walk_element(route, action, column);
}

// Prefetching runs `lead` elements in front, and so ends up on the `next` route.
typedef struct {
  Route next;
  long lead, begin, end;
} Ahead;

INLINE void prefetch_at(Route route, long column, bool streaming) {
  prefetch_inputs(route, column);
  if (!streaming) PREFETCH(route.out + column * route.out_step);
}

INLINE void prefetch_ahead(Route route, const Ahead *ahead, long column, bool streaming) {
  UNROLLED for (int i = 0; i < STRIDE; i += LINE) {
    long later = column + i + ahead->lead;
    if (later < ahead->end)
      prefetch_at(route, later, streaming);
    else
      prefetch_at(ahead->next, later - (ahead->end - ahead->begin), streaming);
  }
}

// The cache lines at a row's ends are shared with its neighbours, so they cannot be streamed.
INLINE void stream_row(Route route, const Ahead *ahead, Action action) {
  long column = ahead->begin;
  prefetch_at(ahead->next, ahead->begin, false);
  ROLLED for (; !IS_ALIGNED(route.out + column * SIZE, Words); column++)
    walk_element(route, action, column);
  ROLLED for (; column + LANES <= ahead->end; column += LANES) {
    prefetch_ahead(route, ahead, column, true);
    stream_words(route.out + column * SIZE, vector_at(route, action, column));
  }
  prefetch_ahead(route, ahead, column, true);
  prefetch_at(ahead->next, ahead->end - 1, false);
  walk_elements(route, action, column, ahead->end);
}

// Stores are aligned, but for a first and a last vector that overlap their neighbours. Those are
// read first and written last, in case the row is updated in place.
INLINE void store_row(Route route, const Ahead *ahead, Action action, bool prefetching) {
  long begin = ahead->begin, last_column = ahead->end - LANES;
  long column = begin + LANES - lanes_past_boundary(route.out + begin * SIZE);
  Words first = vector_at(route, action, begin), last = vector_at(route, action, last_column);
  if (prefetching) prefetch_ahead(route, ahead, begin, false);
  ROLLED for (; column + STRIDE - LANES <= last_column; column += STRIDE) {
    if (prefetching) prefetch_ahead(route, ahead, column, false);
    UNROLLED for (int i = 0; i < STRIDE; i += LANES)
      STORE_WHOLE(route.out + (column + i) * SIZE, WORD, vector_at(route, action, column + i));
  }
  if (prefetching) prefetch_ahead(route, ahead, ahead->end - 1, false);
  ROLLED for (; STRIDE > LANES && column < last_column; column += LANES)
    STORE_WHOLE(route.out + column * SIZE, WORD, vector_at(route, action, column));
  STORE_WHOLE(route.out + begin * SIZE, WORD, first);
  STORE_WHOLE(route.out + last_column * SIZE, WORD, last);
}

#ifdef ONE_SOURCE
#define BATCH 128

// A dense row of up to this many bytes is copied with no regard to its alignment. It takes two
// moves that overlap, and whole cache lines between them if it is longer than two of those.
#define LONGEST_MOVED 2048

#define MOVE_ENDS(type)                                         \
  {                                                             \
    typedef global struct __attribute__((packed)) {             \
      type all;                                                 \
    } *Unaligned;                                               \
    type first = ((Unaligned)src)->all;                         \
    type last = ((Unaligned)(src + bytes - sizeof(type)))->all; \
    ((Unaligned)out)->all = first;                              \
    ((Unaligned)(out + bytes - sizeof(type)))->all = last;      \
  }

// `move` is a constant from `WITH_MOVE`. A row that is longer than two lines prefetches `later`.
INLINE void move_short_row(Address out, Address src, Address later, long bytes, int move) {
  if (move == 1) MOVE_ENDS(uchar)
  if (move == 2) MOVE_ENDS(ushort)
  if (move == 4) MOVE_ENDS(uint)
  if (move == 8) MOVE_ENDS(ulong)
  if (move == 16) MOVE_ENDS(uint4)
  if (move == 32) MOVE_ENDS(uint8)
  if (move == 64) MOVE_ENDS(uint16)
  if (move < 2 * CACHE_LINE) return;
  // The lines between the ends are stored whole.
  ROLLED for (long at = CACHE_LINE - (size_t)out % CACHE_LINE; at < bytes - CACHE_LINE;
              at += CACHE_LINE) {
    PREFETCH(later + at);
    PREFETCH(out + at + BYTES_AHEAD / 2);
    *(global uint16 *)(out + at) =
        ((global struct __attribute__((packed)) { uint16 all; } *)(src + at))->all;
  }
  MOVE_ENDS(uint16)
}

// Runs the statement that follows once, with a constant `move`: the power of two that is at least
// half of `bytes`, or two cache lines for all longer rows.
#define WITH_MOVE(move, bytes)                                      \
  UNROLLED for (int move = SIZE; move <= 2 * CACHE_LINE; move *= 2) \
    if (((bytes) <= 2 * move || move > CACHE_LINE) && (move == SIZE || (bytes) > move))

INLINE bool is_moved(const Walk *walk, long bytes) {
  long longest = walk->pace.tier == TIER_STREAMING ? SHORTEST_STREAM - 1 : LONGEST_MOVED;
  return IS_MOVE && bytes <= longest;
}

INLINE bool are_neighbours(const Address *outs, int count) {
  size_t gaps = 0;
  for (int i = 1; i < count; i++) gaps |= (size_t)outs[i] - (size_t)outs[i - 1] - SIZE;
  return count > 0 && gaps == 0;
}

// Copies four columns of dense rows into four dense columns, `step` bytes apart from `out` on.
INLINE void transpose_four(Address out, long step, const Address *srcs, long column, int count) {
  typedef JOIN(WORD, 4) Four;
  typedef global struct __attribute__((packed)) {
    Four all;
  } *Unaligned;
  ROLLED for (int i = 0; i < count; i += 4, out += 4 * SIZE) {
    Four a = ((Unaligned)(srcs[i] + column * SIZE))->all;
    Four b = ((Unaligned)(srcs[i + 1] + column * SIZE))->all;
    Four c = ((Unaligned)(srcs[i + 2] + column * SIZE))->all;
    Four d = ((Unaligned)(srcs[i + 3] + column * SIZE))->all;
    Four low_ab = (Four)(a.x, b.x, a.y, b.y), high_ab = (Four)(a.z, b.z, a.w, b.w);
    Four low_cd = (Four)(c.x, d.x, c.y, d.y), high_cd = (Four)(c.z, d.z, c.w, d.w);
    ((Unaligned)out)->all = (Four)(low_ab.lo, low_cd.lo);
    ((Unaligned)(out + step))->all = (Four)(low_ab.hi, low_cd.hi);
    ((Unaligned)(out + 2 * step))->all = (Four)(high_ab.lo, high_cd.lo);
    ((Unaligned)(out + 3 * step))->all = (Four)(high_ab.hi, high_cd.hi);
  }
}

// Rows are located once, a batch at a time, for all their columns.
INLINE void walk_columns(const Walk *walk, const Job *job, Tile tile, long begin, long end,
                         Action action) {
  for (long first = tile.row; first < tile.row_end; first += BATCH) {
    Address outs[BATCH], srcs[BATCH];
    Route model = locate(job, first);
    int count = 0;
    ROLLED for (long row = first; row < LESSER(first + BATCH, tile.row_end); row++) {
      Route route = locate(job, row);
      bool is_odd = route.zero | (route.src_step != model.src_step);
      if (RARELY(route.live & is_odd)) walk_elements(route, action, begin, end);
      prefetch_at(route, begin, false);
      prefetch_inputs(route, end - 1);
      outs[count] = route.out;
      srcs[count] = route.src;
      count += route.live & !is_odd;
    }
    long bytes = (end - begin) * SIZE;
    if (is_moved(walk, bytes) && model.out_step == SIZE && model.src_step == SIZE) {
      WITH_MOVE (move, bytes) ROLLED
        for (int i = 0; i < count; i++)
          move_short_row(outs[i] + begin * SIZE, srcs[i] + begin * SIZE,
                         srcs[LESSER(i + 4, count - 1)] + begin * SIZE, bytes, move);
      continue;
    }
    long column = begin;
    if (IS_MOVE && model.src_step == SIZE && count % 4 == 0 && are_neighbours(outs, count))
      for (; column + 4 <= end; column += 4)
        transpose_four(outs[0] + column * model.out_step, model.out_step, srcs, column, count);
    for (; column < end; column++) {
      long to = column * model.out_step, from = column * model.src_step;
      _Pragma("unroll 4") for (int i = 0; i < count; i++) {
        Route route = {true, false, outs[i] + to, srcs[i] + from, 0, 0};
        walk_element(route, action, 0);
      }
    }
  }
}
#else
INLINE bool is_moved(const Walk *walk, long bytes) { return false; }

INLINE void walk_columns(const Walk *walk, const Job *job, Tile tile, long begin, long end,
                         Action action) {
  EACH_ROW (row, tile) walk_elements(locate(job, row), action, begin, end);
}
#endif

INLINE void walk_rows(const Walk *walk, const Job *job, Tile tile, long begin, long end,
                      Action action) {
  long lead = LESSER(end - begin, BYTES_AHEAD / SIZE), tier = walk->pace.tier;
  long rows_ahead = LESSER((uint)(BYTES_AHEAD / SIZE) / (uint)lead, MOST_ROWS_AHEAD);
  EACH_ROW (row, tile) {
    Route route = locate(job, row);
    if (!route.live) continue;
    if (RARELY(route.out_step != SIZE || !is_dense(route))) {
      long column = begin;
      ROLLED for (; column + LANES <= end; column += LANES)
        store_words(route.out + column * route.out_step, route.out_step, 0, LANES,
                    vector_at(route, action, column));
      walk_elements(route, action, column, end);
      continue;
    }
    route.out_step = SIZE;
    if (tier == TIER_CACHE) {
      Ahead none = {route, 0, begin, end};
      store_row(as_dense(route), &none, action, false);
      continue;
    }
    Route next = locate(job, LESSER(row + rows_ahead, walk->grid.rows - 1));
    Ahead ahead = {as_dense(either_route(next.live, next, route)), lead, begin, end};
    ahead.next.out_step = SIZE;
    if (tier == TIER_STREAMING && (end - begin) * SIZE >= SHORTEST_STREAM)
      stream_row(as_dense(route), &ahead, action);
    else
      store_row(as_dense(route), &ahead, action, true);
  }
}

#ifdef ARITHMETIC
// Takes whole vectors of a dense row of halves, and gives the column at which it has stopped.
INLINE long apply_to_halves(Route route, long column, long end, Action action, uint stored) {
  ROLLED for (; column + LANES <= end; column += LANES) {
    Address out = route.out + 2 * column;
    Numbers x = widened(CONVERT(UNSIGNED, LOAD_WHOLE(route.src + 2 * column, ushort)), stored);
    Numbers old = widened(CONVERT(UNSIGNED, LOAD_WHOLE(out, ushort)), stored);
    Numbers result = apply(action.op, from_bits(action.alpha), x, old);
    STORE_WHOLE(out, ushort, CONVERT(ushort, narrowed(result, stored)));
  }
  return column;
}

// Sums of integers wrap, so those of one type need no widening. This takes 32 bytes at a time.
#define ADD_NARROW(type, lanes)                                                          \
  ROLLED for (; column + 32 / sizeof(type) <= end; column += 32 / sizeof(type)) UNROLLED \
    for (int part = 0; part < 32; part += sizeof(type##lanes)) {                         \
      typedef global struct __attribute__((packed)) {                                    \
        type##lanes all;                                                                 \
      } *Whole;                                                                          \
      long at = column * sizeof(type) + part;                                            \
      ((Whole)(route.out + at))->all += ((Whole)(route.src + at))->all;                  \
    }

// The same for any dense row that is updated from one of its own narrow type.
INLINE long update_narrow(Route route, long column, long end, Action action) {
  uint stored = action.to;
  long size = stored & STORED_SIZE;
  bool are_dense = route.out_step == size && route.src_step == size && !route.zero;
  if (action.from != stored || !are_dense || !reads_destination(action.op)) return column;
  if (FLOATING && SIZE == 4 && stored == (STORED_FLOAT | 2))
    return apply_to_halves(route, column, end, action, STORED_FLOAT | 2);
  if (FLOATING && SIZE == 4 && stored == (STORED_BFLOAT | 2))
    return apply_to_halves(route, column, end, action, STORED_BFLOAT | 2);
  if (FLOATING || action.op != OP_ADD || action.alpha != 1) return column;
  stored &= ~STORED_SIGNED;
  if (stored == 1) ADD_NARROW(uchar, 16)
  if (stored == 2) ADD_NARROW(ushort, 16)
  if (stored == 4) ADD_NARROW(uint, 8)
  return column;
}

INLINE void convert_rows(const Job *job, Tile tile, long begin, long end, Action action) {
  EACH_ROW (row, tile) {
    Route route = locate(job, row);
    if (!route.live) continue;
    ROLLED for (long column = update_narrow(route, begin, end, action); column < end;
                column += LANES) {
      Loaded loaded;
      int lanes = lanes_before(end, column);
      load_inputs(&route, action, column, 0, lanes, &loaded);
      store_outcome(&loaded, action, route.out + column * route.out_step, route.out_step, 0, lanes);
    }
  }
}
#endif

INLINE void walk_tile(const Walk *walk, Tile tile, const Job *job) {
  long begin = tile.piece * LANES, end = LESSER(tile.piece_end * LANES, walk->grid.width);
  if (begin >= end) return;
#ifdef ARITHMETIC
  if (IS_FOREIGN(walk->action.from) || IS_FOREIGN(walk->action.to)) {
    convert_rows(job, tile, begin, end, walk->action);
    return;
  }
  Action action = {walk->action.op, walk->action.alpha, OWN_TYPE, OWN_TYPE};
#else
  Action action = {OP_COPY};
#endif
  if (walk->pace.by_column || end - begin < LANES || is_moved(walk, (end - begin) * SIZE)) {
    walk_columns(walk, job, tile, begin, end, action);
    return;
  }
#if defined(F32) && defined(ARITHMETIC)
  // The same steps, with the usual op made constant.
  Action adding = {OP_ADD, action.alpha, OWN_TYPE, OWN_TYPE};
  if (walk->action.op == OP_ADD) {
    walk_rows(walk, job, tile, begin, end, adding);
    return;
  }
#endif
  walk_rows(walk, job, tile, begin, end, action);
}
#endif
