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
  long by_column, streaming;  // cpu
  Action action;
} Walk;

#if GPU

#define IN_FLIGHT 4

INLINE void walk_tile(const Grid *grid, Walk walk, Tile tile, const Job *job) {
  if (tile.row >= tile.row_end || tile.piece >= tile.piece_end) return;
  Loaded loaded[IN_FLIGHT];
  Address out[IN_FLIGHT];
  long out_step[IN_FLIGHT];
  int first[IN_FLIGHT], last[IN_FLIGHT];
  UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
    long row = tile.row + i * walk.row_jump;
    Line line = locate(job, LESSER(row, grid->rows - 1));
    long column = (tile.piece + i * walk.piece_jump) * LANES - lanes_past_boundary(line.out);
    first[i] = lanes_before(0, column);
    last[i] = line.live && row < grid->rows ? lanes_before(grid->width, column) : 0;
    // Vector variants are launched on contiguous output rows only.
    out_step[i] = LANES > 1 ? SIZE : line.out_step;
    out[i] = line.out + column * out_step[i];
    loaded[i] = load_inputs(line, walk.action, column, first[i], last[i]);
  }
  UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
    store_words(out[i], out_step[i], first[i], last[i], outcome(loaded[i], walk.action));
}

#else

// The hardware's prefetcher stops at page boundaries and cannot see the next row coming.
#define BYTES_AHEAD 2048
// Shorter rows lose more on their ragged ends than streaming gains.
#define SHORTEST_STREAM 512

INLINE void walk_element(Line line, Action action, long column) {
  *(global WORD *)(line.out + column * line.out_step) =
      outcome(load_element(line, action, column), action).s0;
}

INLINE Words vector_at(Line line, Action action, long column) {
  return outcome(load_inputs(line, action, column, 0, LANES), action);
}

// Prefetching runs `lead` elements in front, and so ends up in `next`.
INLINE void walk_dense(Line line, Line next, long lead, Walk walk, long begin, long end) {
  long column = begin;
  bool streaming = walk.streaming && (end - begin) * SIZE >= SHORTEST_STREAM;
  if (streaming) {
    ROLLED for (; !IS_ALIGNED(line.out + column * SIZE, Words); column++)
      walk_element(line, walk.action, column);
  }
  ROLLED for (; column + LANES <= end; column += LANES) {
    if (column + lead < end)
      prefetch_inputs(line, walk.action, column + lead);
    else
      prefetch_inputs(next, walk.action, column + lead - (end - begin));
    Words words = vector_at(line, walk.action, column);
    if (streaming)
      stream_words(line.out + column * SIZE, words);
    else
      STORE_WHOLE(line.out + column * SIZE, WORD, words);
  }
  ROLLED for (; column < end; column++) walk_element(line, walk.action, column);
}

INLINE void walk_tile(const Grid *grid, Walk walk, Tile tile, const Job *job) {
  long begin = tile.piece * LANES, end = LESSER(tile.piece_end * LANES, grid->width);
  if (begin >= end) return;
  if (walk.by_column) {
    for (long column = begin; column < end; column++) {
      ROLLED EACH_ROW(row, tile) {
        Line line = locate(job, row);
        if (line.live) walk_element(line, walk.action, column);
      }
    }
    return;
  }
  long lead = LESSER(end - begin, BYTES_AHEAD / SIZE);
  long rows_ahead = LESSER(BYTES_AHEAD / SIZE / lead, 16);
  EACH_ROW(row, tile) {
    Line line = locate(job, row);
    if (!line.live) continue;
    if (end - begin >= LANES && line.out_step == SIZE && is_dense(line)) {
      Line next = locate(job, LESSER(row + rows_ahead, grid->rows - 1));
      line.out_step = SIZE;
      walk_dense(as_dense(line), next.live ? next : line, lead, walk, begin, end);
      continue;
    }
    long column = begin;
    ROLLED for (; column + LANES <= end; column += LANES) {
      store_words(line.out + column * line.out_step, line.out_step, 0, LANES,
                  vector_at(line, walk.action, column));
    }
    ROLLED for (; column < end; column++) walk_element(line, walk.action, column);
  }
}

#endif

// The parameters that every walking kernel starts with.
#define WALK Grid grid, Walk walk, GATE
