// Walks the source row of each cluster's last entry into the row that its key names. With
// no entries, it takes the rows that mark_last has marked.

#define HEAVY_LOCATE

#include "shared/entries.cl"
#include "shared/index.cl"
#include "shared/transfer.cl"

struct Job {
  Matrix dst, src;
  Entries entries;
  RowIndex index;
  global const uint *marks;
};

INLINE Route locate(const Job *job, long i) {
  if (GPU && job->index.list.size) {
    long row = wrapped(&job->index, index_at(&job->index, i));
    Route route = route_between(job->dst, row, job->src, i);
    route.live = (ulong)row < (ulong)job->index.height && job->marks[row] == (uint)i + 1;
    return route;
  }
  Route route = route_between(job->dst, (long)key_at(&job->entries, i), job->src,
                              position_at(&job->entries, i));
  route.live = is_edge(&job->entries, i, 1);
  return route;
}

WALKING_KERNEL scatter_copy(const ScatterCopy *p, long group) {
  if (is_stopped(p->walk.gate)) return;
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {find_matrix(grid, &p->dst, tile.outer), find_matrix(grid, &p->src, tile.outer),
             find_entries(p->entries, 0), p->index, REGION(uint, p->marks)};
  walk_tile(&p->walk, tile, &job);
}
