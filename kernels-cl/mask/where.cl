// Walks a or b into out. The file that includes this one says how a row's Route is chosen.

struct Job {
  Matrix out, cond, a, b;
};

WALKING_KERNEL where(const Where *p, long group) {
  const Grid *grid = &p->walk.grid;
  Tile tile = find_tile(grid, work_item(group));
  Job job = {find_matrix(grid, &p->out, tile.outer), find_matrix(grid, &p->cond, tile.outer),
             find_matrix(grid, &p->a, tile.outer), find_matrix(grid, &p->b, tile.outer)};
  walk_tile(&p->walk, tile, &job);
}
