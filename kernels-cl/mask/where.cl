// Walks a or b into out.
//
// -D BY_ROW      cond is constant along a row (after transfer.cl)
// -D BY_ELEMENT  it varies (after blend.cl)

struct Job {
  Matrix out, cond, a, b;
};

INLINE Line locate(const Job *job, long row) {
#ifdef BY_ROW
  Matrix src = either(*cell(job->cond, row, 0) != 0, job->a, job->b);
  Line line = line_between(job->out, row, src, row);
  // In place, a row that is already there is neither read nor written.
  line.live = line.src != line.out;
#else
  Line line = {true,
               cell(job->out, row, 0),
               cell(job->cond, row, 0),
               cell(job->a, row, 0),
               cell(job->b, row, 0),
               job->out.column,
               job->cond.column,
               job->a.column,
               job->b.column};
#endif
  return line;
}

WALKING_KERNEL walk_rows(WALK, OPERAND(out), OPERAND(cond), OPERAND(a), OPERAND(b)) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Job job = {MATRIX(out, tile.outer), MATRIX(cond, tile.outer), MATRIX(a, tile.outer),
             MATRIX(b, tile.outer)};
  walk_tile(&grid, walk, tile, &job);
}
