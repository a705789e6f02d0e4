// Walks row i of src into row i of out.

struct Job {
  Matrix out, src;
};

INLINE Line locate(const Job *job, long row) { return line_between(job->out, row, job->src, row); }

WALKING_KERNEL walk_rows(WALK, OPERAND(out), OPERAND(src)) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Job job = {MATRIX(out, tile.outer), MATRIX(src, tile.outer)};
  walk_tile(&grid, walk, tile, &job);
}
