// For each term, the dot product of a row of a, a gradient, with a row of b. Columns that are equal
// modulo DOT_SUMS share a running sum, in blocks of FAN terms. A group takes DOT_ROWS rows, and
// neighbours share a row.
#include "shared/data.cl"
#include "shared/fault.cl"
#include "span/rows.cl"

#define DOT_SUMS 16
#define TEAM (DOT_SUMS / LANES)

INLINE Numbers sum_products(Matrix a, long a_row, Matrix b, long b_row, long column, long width) {
  Numbers total = (Numbers)0;
  while (column < width) {
    Numbers block = (Numbers)0;
    for (int i = 0; i < FAN && column < width; i++, column += DOT_SUMS) {
      int lanes = lanes_before(width, column);
      block +=
          passed_on(load_data(a, a_row, column, 0, lanes), load_data(b, b_row, column, 0, lanes));
    }
    total += block;
  }
  return total;
}

HEAVY_KERNEL dot_rows(const DotRows *p, long group) {
  local Numbers sums[DOT_ROWS * TEAM];
  const Grid *grid = &p->grid;
  int rows = is_stopped(p->gate) ? 0 : (int)LESSER(DOT_ROWS, grid->tiles - group * DOT_ROWS);
  for (int i = SEAT; i < rows * TEAM; i += GROUP) {
    Tile tile = find_tile(grid, group * DOT_ROWS + i / TEAM);
    long owner = row_named(p->owners, tile.row);
    sums[i] =
        sum_products(find_data(grid, &p->a, tile.outer), owner, find_data(grid, &p->b, tile.outer),
                     row_named(p->index, tile.row), i % TEAM * LANES, owner < 0 ? 0 : grid->width);
  }
  BARRIER();
  for (int i = SEAT; i < rows; i += GROUP) {
    Tile tile = find_tile(grid, group * DOT_ROWS + i);
    NUMBER sum = 0;
    UNROLLED for (int j = 0; j < DOT_SUMS; j++)
      sum += ((local NUMBER *)sums)[i * DOT_SUMS + j];
    store_data(find_data(grid, &p->out, tile.outer), tile.row, 0, 0, 1, (Numbers)sum);
  }
}
