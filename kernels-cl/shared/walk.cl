// The loop of every operation that turns rows into rows. The file that includes this one says first
// what a Route is and what happens along it, as transfer.cl does. The kernel's file then defines
// `locate`, which gives each row's Route.
//
// gpu: a work-item loads IN_FLIGHT pieces, then stores them. Pieces are cut at the output's
//      16-byte boundaries, so a ragged row is slow only at its two ends.
// cpu: a work-item takes a tile row by row, or column by column where rows interleave in memory.

#include "shared/fault.cl"

typedef struct Job Job;
INLINE Route locate(const Job *job, long row);

// Arithmetic on doubles fills the registers at the sub-group size that Intel's compiler picks.
#ifdef F64
#define WALKING_KERNEL HEAVY_KERNEL
#else
#define WALKING_KERNEL KERNEL
#endif

#if GPU

// A piece between its load and its store.
typedef struct {
  Loaded loaded;
  Address out;
  long out_step;
  int first, last;
} Flight;

INLINE void take_off(const Walk *walk, const Route *route, bool inside, long piece, Flight *flight) {
  long column = piece * LANES - lanes_past_boundary(route->out);
  flight->first = lanes_before(0, column);
  flight->last = route->live && inside ? lanes_before(walk->grid.width, column) : 0;
  // Vector variants are launched on contiguous output rows only.
  flight->out_step = LANES > 1 ? SIZE : route->out_step;
  flight->out = route->out + column * flight->out_step;
  load_inputs(route, walk->action, column, flight->first, flight->last, &flight->loaded);
}

INLINE Route locate_unless_known(const Job *job, long row, bool is_known, Route known) {
  if (is_known) return known;
  return locate(job, row);
}

INLINE void walk_tile(const Walk *walk, Tile tile, const Job *job) {
  if (tile.row >= tile.row_end || tile.piece >= tile.piece_end) return;
  const Grid *grid = &walk->grid;
  Route first_route = locate(job, tile.row);
  // A compiler that sees a plain stride from turn to turn keeps an address for every lane, which
  // doubles the registers. The LESSER and the `turn ?` hide it, and change no result.
  ROLLED for (int turn = 0; turn < walk->pace.turns; turn++) {
    Flight flights[IN_FLIGHT];
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
      long row = tile.row + i * (turn ? 0 : walk->pace.row_jump);
      Route route = locate_unless_known(job, LESSER(row, grid->rows - 1), row == tile.row, first_route);
      take_off(walk, &route, row < grid->rows, tile.piece + i * walk->pace.piece_jump, flights + i);
    }
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
      const Flight *flight = flights + i;
      store_packed(flight->out, flight->out_step, flight->first, flight->last,
                   outcome(&flight->loaded, walk->action));
    }
    tile.piece = LESSER(tile.piece + IN_FLIGHT * walk->pace.piece_jump, grid->pieces);
  }
}

#else

// Shorter rows lose more on their ragged ends than streaming gains.
#define SHORTEST_STREAM 512

INLINE Words vector_at(Route route, Action action, long column) {
  Loaded loaded;
  load_inputs(&route, action, column, 0, LANES, &loaded);
  return outcome(&loaded, action);
}

INLINE void walk_element(Route route, Action action, long column) {
  *(global WORD *)(route.out + column * route.out_step) =
      vector_at(only_element(route, column), action, 0).s0;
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

// The elements of a cache line, and of as many whole vectors as it takes to fill one.
#define LINE (CACHE_LINE / SIZE)
#define STRIDE GREATER(LINE, LANES)

INLINE void prefetch_ahead(Route route, Ahead ahead, long column, bool streaming) {
  UNROLLED for (int i = 0; i < STRIDE; i += LINE) {
    long later = column + i + ahead.lead;
    if (later < ahead.end)
      prefetch_at(route, later, streaming);
    else
      prefetch_at(ahead.next, later - (ahead.end - ahead.begin), streaming);
  }
}

// The cache lines at a row's ends are shared with its neighbours, so they cannot be streamed.
INLINE void stream_row(Route route, Ahead ahead, Action action) {
  long column = ahead.begin;
  prefetch_at(ahead.next, ahead.begin, false);
  ROLLED for (; !IS_ALIGNED(route.out + column * SIZE, Words); column++)
    walk_element(route, action, column);
  ROLLED for (; column + LANES <= ahead.end; column += LANES) {
    prefetch_ahead(route, ahead, column, true);
    stream_words(route.out + column * SIZE, vector_at(route, action, column));
  }
  prefetch_ahead(route, ahead, column, true);
  prefetch_at(ahead.next, ahead.end - 1, false);
  ROLLED for (; column < ahead.end; column++)
    walk_element(route, action, column);
}

// The last vector overlaps the one before, and is read first in case the row is updated in place.
INLINE void store_row(Route route, Ahead ahead, Action action) {
  long column = ahead.begin, last_column = ahead.end - LANES;
  ROLLED for (; column + STRIDE <= last_column; column += STRIDE) {
    prefetch_ahead(route, ahead, column, false);
    UNROLLED for (int i = 0; i < STRIDE; i += LANES)
      STORE_WHOLE(route.out + (column + i) * SIZE, WORD, vector_at(route, action, column + i));
  }
  prefetch_ahead(route, ahead, column, false);
  ROLLED for (; column + LANES <= last_column; column += LANES)
    STORE_WHOLE(route.out + column * SIZE, WORD, vector_at(route, action, column));
  prefetch_ahead(route, ahead, last_column, false);
  prefetch_at(ahead.next, ahead.end - 1, false);
  Words last = vector_at(route, action, last_column);
  STORE_WHOLE(route.out + column * SIZE, WORD, vector_at(route, action, column));
  STORE_WHOLE(route.out + last_column * SIZE, WORD, last);
}

#define MOST_ROWS_AHEAD 24

INLINE void walk_tile(const Walk *walk, Tile tile, const Job *job) {
  const Grid *grid = &walk->grid;
  Action action = walk->action;
  long begin = tile.piece * LANES, end = LESSER(tile.piece_end * LANES, grid->width);
  if (begin >= end) return;
  if (walk->pace.by_column) {
    for (long column = begin; column < end; column++) {
      ROLLED EACH_ROW (row, tile) {
        prefetch_at(locate(job, LESSER(row + MOST_ROWS_AHEAD, grid->rows - 1)), column, false);
        Route route = locate(job, row);
        if (route.live) walk_element(route, action, column);
      }
    }
    return;
  }
  long lead = LESSER(end - begin, BYTES_AHEAD / SIZE);
  long rows_ahead = LESSER(BYTES_AHEAD / SIZE / lead, MOST_ROWS_AHEAD);
  if (end - begin < LANES) {
    EACH_ROW (row, tile) {
      prefetch_at(locate(job, LESSER(row + rows_ahead, grid->rows - 1)), begin, false);
      Route route = locate(job, row);
      ROLLED for (long column = begin; route.live && column < end; column++)
        walk_element(route, action, column);
    }
    return;
  }
  bool streaming = walk->pace.tier == TIER_STREAMING && (end - begin) * SIZE >= SHORTEST_STREAM;
  EACH_ROW (row, tile) {
    Route route = locate(job, row);
    if (!route.live) continue;
    if (route.out_step == SIZE && is_dense(route)) {
      Route next = locate(job, LESSER(row + rows_ahead, grid->rows - 1));
      Ahead ahead = {as_dense(either_route(next.live, next, route)), lead, begin, end};
      route.out_step = ahead.next.out_step = SIZE;
      if (streaming)
        stream_row(as_dense(route), ahead, action);
      else
        store_row(as_dense(route), ahead, action);
      continue;
    }
    long column = begin;
    ROLLED for (; column + LANES <= end; column += LANES) {
      store_words(route.out + column * route.out_step, route.out_step, 0, LANES,
                  vector_at(route, action, column));
    }
    ROLLED for (; column < end; column++)
      walk_element(route, action, column);
  }
}

#endif
