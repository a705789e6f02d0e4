// Walks row i of src into row i of out.

#include "shared/transfer.cl"

struct Job {
  Matrix out, src;
};

INLINE Route locate(const Job *job, long row) {
  return route_between(job->out, row, job->src, row);
}

WALKING_KERNEL copy_rows(const CopyRows *p, long group) {
  if (is_stopped(p->walk.gate)) return;
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {find_matrix(grid, &p->out, tile.outer), find_matrix(grid, &p->src, tile.outer)};
  walk_tile(&p->walk, tile, &job);
}
