// Walks row index[i] of src into row i of out. The indexes have passed check_indexes.

#include "shared/transfer.cl"

struct Job {
  Matrix out, src;
  List index;
  long height, wrap;
  bool zero_negatives;
};

INLINE Route locate(const Job *job, long row) {
  long from = load_index(list_item(job->index, row), job->index.size);
  from += from < 0 ? job->wrap : 0;
  bool is_row = (ulong)from < (ulong)job->height;
  Route route = route_between(job->out, row, job->src, is_row ? from : 0);
  route.zero = !is_row;
  route.live = is_row || job->zero_negatives;
  return route;
}

#include "rows/gather_cpu.cl"

WALKING_KERNEL gather(const Gather *p, long group) {
  if (is_stopped(p->walk.gate)) return;
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {find_matrix(grid, &p->out, tile.outer),
             find_matrix(grid, &p->src, tile.outer),
             p->index.list,
             p->index.height,
             p->index.negative == NEGATIVE_WRAP ? p->index.height : 0,
             p->index.negative == NEGATIVE_ZERO};
  take_short_rows(&p->walk, &tile, &job);
  walk_tile(&p->walk, tile, &job);
}
