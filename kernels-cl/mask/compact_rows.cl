// Walks whole rows between an array and a packed list, by the words that count_rows made.

#include "shared/transfer.cl"

struct Job {
  Matrix array, list;
  global const ulong *counts, *bits;
  long first_row, into_list;
};

INLINE Route locate(const Job *job, long row) {
  long number = job->first_row + row;
  ulong word = job->bits[number >> 6], bit = 1ul << (number & 63);
  long entry = (long)(job->counts[number >> 6] + popcount(word & (bit - 1)));
  Route route = route_either_way(job->into_list, job->list, entry, job->array, row);
  route.live = (word & bit) != 0;
  return route;
}

WALKING_KERNEL compact_rows(const CompactRows *p, long group) {
  if (is_stopped(p->walk.gate)) return;
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {find_matrix(grid, &p->array, tile.outer),
             find_matrix(grid, &p->list, 0),
             p->counts,
             p->bits,
             tile.outer * grid->rows,
             p->into_list};
  walk_tile(&p->walk, tile, &job);
}
