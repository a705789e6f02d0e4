// A CPU's gather of short rows, where finding a row costs as much as moving it. This loop knows
// that nearly every index names a row, and leaves the others to `locate`.

#if !GPU

#define GATHERED_AHEAD 32

// With a `move` of 0, a row is one element.
INLINE void gather_short_rows(const Job *job, Tile tile, long width, long size, int move,
                              long ahead) {
  Action copying = {OP_COPY};
  Address index = list_item(job->index, 0);
  Address out = cell(job->out, tile.row, 0);
  long out_step = move ? job->out.row : SIZE;
  long src_step = move ? job->src.row : SIZE;
  for (long i = tile.row; i < tile.row_end; i++, out += out_step) {
    long row = load_index(index + i * size, size);
    Address later = job->src.base + load_index(index + (i + ahead) * size, size) * src_step;
    if (ahead) {
      PREFETCH(later);
      if (move) PREFETCH(later + width * SIZE - 1);
      if (move >= 32) PREFETCH(out + BYTES_AHEAD / 2);
    }
    if (RARELY((ulong)row >= (ulong)job->height)) {
      Route route = locate(job, i);
      if (route.live) walk_elements(route, copying, 0, width);
    } else if (move) {
      move_short_row(out, job->src.base + row * src_step, later, width * SIZE, move);
    } else {
      *(global WORD *)out = ((global WORD *)job->src.base)[row];
    }
  }
}

INLINE void gather_with_index_size(const Job *job, Tile tile, long width, long size, long ahead) {
  if (width == 1 && job->out.row == SIZE && job->src.row == SIZE) {
    if (ahead)
      gather_short_rows(job, tile, 1, size, 0, GATHERED_AHEAD);
    else
      gather_short_rows(job, tile, 1, size, 0, 0);
    return;
  }
  WITH_MOVE (move, width * SIZE) gather_short_rows(job, tile, width, size, move, ahead);
}

#endif

// Takes the first of the tile's rows, if they are short and dense, and leaves the tile the rest.
INLINE void take_short_rows(const Walk *walk, Tile *tile, const Job *job) {
#if !GPU
  long width = walk->grid.width;
  bool is_dense = width == 1 || (job->out.column == SIZE && job->src.column == SIZE);
  bool has_whole_rows = tile->piece == 0 && tile->piece_end == walk->grid.pieces;
  if (!is_moved(walk, width * SIZE) || !is_dense || !has_whole_rows) return;
  if (job->index.step != job->index.size) return;
  // The index is read ahead, so its last few are left.
  long ahead = LESSER(GATHERED_AHEAD, BYTES_AHEAD / (uint)(width * SIZE));
  if (walk->pace.tier == TIER_CACHE) ahead = 0;
  Tile own = {0, tile->row, GREATER(LESSER(tile->row_end, walk->grid.rows - ahead), tile->row)};
  if (job->index.size == 8)
    gather_with_index_size(job, own, width, 8, ahead);
  else
    gather_with_index_size(job, own, width, 4, ahead);
  tile->row = own.row_end;
#endif
}
