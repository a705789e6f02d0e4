// The loop of every operation that turns rows into rows. The file before this one (transfer.cl or
// blend.cl) says what happens to a Line; the file after it says where each row's Line lies.
//
// gpu: a work-item loads IN_FLIGHT pieces, then stores them. Pieces are cut at the output's
//      16-byte boundaries, so a ragged row is slow only at its two ends.
// cpu: a work-item takes a tile row by row, or column by column where rows interleave in memory.

typedef struct Job Job;
INLINE Line locate(const Job *job, long row);

// Mirrors walk.rs.
typedef struct {
  long row_jump, piece_jump;  // gpu: between the pieces of one work-item
  long turns;                 // gpu: more than one only within a row
  long by_column, streaming;  // cpu
  Action action;
} Walk;

#if GPU

#define IN_FLIGHT 4

INLINE void walk_tile(const Grid *grid, Walk walk, Tile tile, const Job *job) {
  if (tile.row >= tile.row_end || tile.piece >= tile.piece_end) return;
  Line first_line = locate(job, tile.row);
  // A compiler that sees a plain stride from turn to turn keeps an address for every lane, which
  // doubles the registers. The LESSER and the `turn ?` hide it, and change no result.
  ROLLED for (int turn = 0; turn < walk.turns; turn++) {
    Loaded loaded[IN_FLIGHT];
    Address out[IN_FLIGHT];
    long out_step[IN_FLIGHT];
    int first[IN_FLIGHT], last[IN_FLIGHT];
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
      long row = tile.row + i * (turn ? 0 : walk.row_jump);
      Line line = first_line;
      if (row != tile.row) line = locate(job, LESSER(row, grid->rows - 1));
      long column = (tile.piece + i * walk.piece_jump) * LANES - lanes_past_boundary(line.out);
      first[i] = lanes_before(0, column);
      last[i] = line.live && row < grid->rows ? lanes_before(grid->width, column) : 0;
      // Vector variants are launched on contiguous output rows only.
      out_step[i] = LANES > 1 ? SIZE : line.out_step;
      out[i] = line.out + column * out_step[i];
      loaded[i] = load_inputs(line, walk.action, column, first[i], last[i]);
    }
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
      store_packed(out[i], out_step[i], first[i], last[i], outcome(loaded[i], walk.action));
    tile.piece = LESSER(tile.piece + IN_FLIGHT * walk.piece_jump, grid->pieces);
  }
}

#else

// Shorter rows lose more on their ragged ends than streaming gains.
#define SHORTEST_STREAM 512

INLINE void walk_element(Line line, Action action, long column) {
  *(global WORD *)(line.out + column * line.out_step) =
      outcome(load_element(line, action, column), action).s0;
}

INLINE Words vector_at(Line line, Action action, long column) {
  return outcome(load_inputs(line, action, column, 0, LANES), action);
}

// Prefetching runs `lead` elements in front, and so ends up in the `next` line.
typedef struct {
  Line next;
  long lead, begin, end;
} Ahead;

INLINE void prefetch_at(Line line, long column, bool streaming) {
  prefetch_inputs(line, column);
  if (!streaming) PREFETCH(line.out + column * line.out_step);
}

// The elements of a cache line, and of as many whole vectors as it takes to fill one.
#define LINE (CACHE_LINE / SIZE)
#define STRIDE GREATER(LINE, LANES)

INLINE void prefetch_ahead(Line line, Ahead ahead, long column, bool streaming) {
  UNROLLED for (int i = 0; i < STRIDE; i += LINE) {
    long later = column + i + ahead.lead;
    if (later < ahead.end)
      prefetch_at(line, later, streaming);
    else
      prefetch_at(ahead.next, later - (ahead.end - ahead.begin), streaming);
  }
}

// The cache lines at a row's ends are shared with its neighbours, so they cannot be streamed.
INLINE void stream_row(Line line, Ahead ahead, Action action) {
  long column = ahead.begin;
  prefetch_at(ahead.next, ahead.begin, false);
  ROLLED for (; !IS_ALIGNED(line.out + column * SIZE, Words); column++)
    walk_element(line, action, column);
  ROLLED for (; column + LANES <= ahead.end; column += LANES) {
    prefetch_ahead(line, ahead, column, true);
    stream_words(line.out + column * SIZE, vector_at(line, action, column));
  }
  prefetch_ahead(line, ahead, column, true);
  prefetch_at(ahead.next, ahead.end - 1, false);
  ROLLED for (; column < ahead.end; column++)
    walk_element(line, action, column);
}

// The last vector overlaps the one before, and is read first in case the row is updated in place.
INLINE void store_row(Line line, Ahead ahead, Action action) {
  long column = ahead.begin, last_column = ahead.end - LANES;
  ROLLED for (; column + STRIDE <= last_column; column += STRIDE) {
    prefetch_ahead(line, ahead, column, false);
    UNROLLED for (int i = 0; i < STRIDE; i += LANES)
      STORE_WHOLE(line.out + (column + i) * SIZE, WORD, vector_at(line, action, column + i));
  }
  prefetch_ahead(line, ahead, column, false);
  ROLLED for (; column + LANES <= last_column; column += LANES)
    STORE_WHOLE(line.out + column * SIZE, WORD, vector_at(line, action, column));
  prefetch_ahead(line, ahead, last_column, false);
  prefetch_at(ahead.next, ahead.end - 1, false);
  Words last = vector_at(line, action, last_column);
  STORE_WHOLE(line.out + column * SIZE, WORD, vector_at(line, action, column));
  STORE_WHOLE(line.out + last_column * SIZE, WORD, last);
}

#define MOST_ROWS_AHEAD 24

INLINE void walk_tile(const Grid *grid, Walk walk, Tile tile, const Job *job) {
  long begin = tile.piece * LANES, end = LESSER(tile.piece_end * LANES, grid->width);
  if (begin >= end) return;
  if (walk.by_column) {
    for (long column = begin; column < end; column++) {
      ROLLED EACH_ROW (row, tile) {
        prefetch_at(locate(job, LESSER(row + MOST_ROWS_AHEAD, grid->rows - 1)), column, false);
        Line line = locate(job, row);
        if (line.live) walk_element(line, walk.action, column);
      }
    }
    return;
  }
  long lead = LESSER(end - begin, BYTES_AHEAD / SIZE);
  long rows_ahead = LESSER(BYTES_AHEAD / SIZE / lead, MOST_ROWS_AHEAD);
  if (end - begin < LANES) {
    EACH_ROW (row, tile) {
      prefetch_at(locate(job, LESSER(row + rows_ahead, grid->rows - 1)), begin, false);
      Line line = locate(job, row);
      ROLLED for (long column = begin; line.live && column < end; column++)
        walk_element(line, walk.action, column);
    }
    return;
  }
  bool streaming = walk.streaming && (end - begin) * SIZE >= SHORTEST_STREAM;
  EACH_ROW (row, tile) {
    Line line = locate(job, row);
    if (!line.live) continue;
    if (line.out_step == SIZE && is_dense(line)) {
      Line next = locate(job, LESSER(row + rows_ahead, grid->rows - 1));
      Ahead ahead = {as_dense(next.live ? next : line), lead, begin, end};
      line.out_step = ahead.next.out_step = SIZE;
      if (streaming)
        stream_row(as_dense(line), ahead, walk.action);
      else
        store_row(as_dense(line), ahead, walk.action);
      continue;
    }
    long column = begin;
    ROLLED for (; column + LANES <= end; column += LANES) {
      store_words(line.out + column * line.out_step, line.out_step, 0, LANES,
                  vector_at(line, walk.action, column));
    }
    ROLLED for (; column < end; column++)
      walk_element(line, walk.action, column);
  }
}

#endif

// Arithmetic on doubles fills the registers at the sub-group size that Intel's compiler picks.
#ifdef F64
#define WALKING_KERNEL HEAVY_KERNEL
#else
#define WALKING_KERNEL KERNEL
#endif

// The parameters that every walking kernel starts with.
#define WALK Grid grid, Walk walk, GATE
