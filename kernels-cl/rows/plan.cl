// Walks the moves of a plan, between the rows of one flat array and those of a bank.

#define HEAVY_LOCATE

#include "rows/bank.cl"
#include "shared/transfer.cl"

struct Job {
  const FollowPlan *plan;
  Matrix flat;
  long within_bank;
};

INLINE Route locate(const Job *job, long move) {
  const FollowPlan *plan = job->plan;
  move += plan->first_move;
  global const MoveRange *range = plan->ranges + plan->search_hints[(ulong)move / MOVES_PER_HINT];
  while (move >= range->end) range++;
  long i = move - range->begin;
  long flat = range->flat + i * range->flat_step;
  long row = range->row + i * range->row_step;
  if (range->listed >= 0) {
    flat = plan->list[range->listed + i].flat;
    row = plan->list[range->listed + i].row;
  }
  Matrix matrix = bank_matrix(&plan->bank, job->within_bank, range->matrix);
  Route route = route_either_way(plan->into_flat, job->flat, flat, matrix, row);
  route.zero = range->matrix == ZEROS;
  return route;
}

WALKING_KERNEL follow_plan(const FollowPlan *p, long group) {
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {p, find_matrix(grid, &p->flat, tile.outer),
             matrix_offset(grid, &p->bank.layout.within_row, tile.outer)};
  walk_tile(&p->walk, tile, &job);
}
