// Walks the source row of each group's last entry into the row that its key names.

struct Job {
  Matrix dst, src;
  Entries entries;
};

INLINE Line locate(const Job *job, long i) {
  Line line = line_between(job->dst, (long)key_at(&job->entries, i), job->src,
                           position_at(&job->entries, i));
  line.live = is_edge(&job->entries, i, 1);
  return line;
}

WALKING_KERNEL walk_rows(WALK, OPERAND(dst), OPERAND(src), ENTRIES) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Job job = {MATRIX(dst, tile.outer), MATRIX(src, tile.outer), FIND_ENTRIES(0)};
  walk_tile(&grid, walk, tile, &job);
}
