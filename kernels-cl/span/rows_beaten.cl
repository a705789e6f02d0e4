// For the gradient of max and min over all spans. It counts the rows just before each row that the
// row beats, up to the first that it does not. A row wins the span [start, row] if `row - start` is
// at most that count.

#include "shared/data.cl"

INLINE Flags beaten_by(const CountBeaten *p, Matrix x, long row, long column, int lanes) {
  Numbers mine = oriented(load_data(x, row, column, 0, lanes), p->op);
  Flags count = (Flags)0, winning = (Flags)(-1);
  for (long back = 1; back <= row && back < p->max_width && (back % 8 || ANY(winning)); back++) {
    winning &= beats(mine, oriented(load_data(x, row - back, column, 0, lanes), p->op));
    count += winning & (Flags)1;
  }
  return count;
}

KERNEL count_beaten(const CountBeaten *p, long group) {
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Matrix x = find_data(grid, &p->x, tile.outer), beaten = find_matrix(grid, &p->beaten, tile.outer);
  // A CPU's vector takes several narrow rows, where none of them is near either end.
  long rows_per_vector = !GPU && x.row == grid->width * x.column ? LANES / grid->width : 0;
  EACH_ROW (row, tile)
    EACH_PIECE (piece, tile) {
      long column = piece * LANES;
      int lanes = lanes_before(grid->width, column), loaded = lanes;
      long more = rows_per_vector && row >= p->max_width && row + LANES <= grid->rows
                      ? LESSER(rows_per_vector, tile.row_end - row) - 1
                      : -1;
      if (more >= 0) {
        loaded = LANES;
        lanes += more * grid->width;
      }
      store_flags(cell(beaten, row, column), sizeof(FLAG), 0, lanes,
                  beaten_by(p, x, row, column, loaded));
      row += GREATER(more, 0);
    }
}
