// Walks row index[i] of src into row i of out. The indexes have passed check_indexes.

struct Job {
  Matrix out, src;
  Address index;
  long index_step, index_size, wrap;
  bool zero_negatives;
};

INLINE Line locate(const Job *job, long row) {
  long from = load_index(job->index + row * job->index_step, job->index_size);
  from += from < 0 ? job->wrap : 0;
  Line line = line_between(job->out, row, job->src, GREATER(from, 0));
  line.zero = from < 0;
  line.live = from >= 0 || job->zero_negatives;
  return line;
}

WALKING_KERNEL walk_rows(WALK, OPERAND(out), OPERAND(src), Address index, long offset, long step,
                         long size, long height, long negative) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Job job = {MATRIX(out, tile.outer),
             MATRIX(src, tile.outer),
             index + offset,
             step,
             size,
             negative == NEGATIVE_WRAP ? height : 0,
             negative == NEGATIVE_ZERO};
  walk_tile(&grid, walk, tile, &job);
}
