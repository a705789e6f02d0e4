// Walks the moves of a plan, between the rows of one flat array and those of a bank.

#if defined(F64) && LANES == 1
#define AIRBORNE 2
#endif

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
  global const Leg *leg = plan->legs + plan->bookmarks[(ulong)move / MOVES_PER_BOOKMARK];
  while (move >= leg->end) leg++;
  long i = move - leg->begin, flat = leg->flat + i * leg->flat_step,
       row = leg->row + i * leg->row_step;
  if (leg->listed >= 0)
    flat = plan->list[leg->listed + i].flat, row = plan->list[leg->listed + i].row;
  Matrix matrix = bank_matrix(&plan->bank, job->within_bank, leg->matrix);
  Route route = route_either_way(plan->into_flat, job->flat, flat, matrix, row);
  route.zero = leg->matrix == ZEROS;
  return route;
}

WALKING_KERNEL follow_plan(const FollowPlan *p, long group) {
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {p, find_matrix(grid, &p->flat, tile.outer),
             matrix_offset(grid, &p->bank.layout.within_row, tile.outer)};
  walk_tile(&p->walk, tile, &job);
}
