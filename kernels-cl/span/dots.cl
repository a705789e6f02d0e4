// For each term, the dot product of a row of a, a gradient, with a row of b. Columns that are equal
// modulo DOT_SUMS share a running sum, in blocks of FAN terms. A group takes DOT_ROWS rows, and
// neighbours share a row.
#include "shared/data.cl"
#include "shared/fault.cl"
#include "span/rows.cl"

#define TEAM (DOT_SUMS / LANES)

#define NO_ROW (-1)

INLINE Matrix row_at(const Data *data, long offset) {
  Matrix row = {data->at.data + offset, 0, data->at.layout.column, (uint)data->stored};
  return row;
}

INLINE Numbers sum_products(Matrix a, Matrix b, long column, long width) {
  Numbers total = (Numbers)0;
  while (column < width) {
    Numbers block = (Numbers)0;
    for (int i = 0; i < FAN && column < width; i++, column += DOT_SUMS) {
      int lanes = lanes_before(width, column);
      block += passed_on(load_data(a, 0, column, 0, lanes), load_data(b, 0, column, 0, lanes));
    }
    total += block;
  }
  return total;
}

HEAVY_KERNEL dot_rows(const DotRows *p, long group) {
  local Numbers sums[DOT_ROWS * TEAM];
  local long a_rows[DOT_ROWS], b_rows[DOT_ROWS], out_rows[DOT_ROWS];
  const Grid *grid = &p->grid;
  int rows = is_stopped(p->gate) ? 0 : (int)LESSER(DOT_ROWS, grid->tiles - group * DOT_ROWS);
  // Most groups lie in one matrix, and then need not divide to find each row.
  Tile first = find_tile(grid, group * DOT_ROWS);
  for (int i = LOCAL_ID; i < rows; i += GROUP) {
    long row = first.row + i, outer = first.outer;
    if (row >= grid->rows) {
      outer = group * DOT_ROWS + i;
      row = split_off(&outer, grid->row_tiles);
    }
    long owner = owner_of(p->owners, row, p->a_height);
    a_rows[i] = owner < 0
                    ? NO_ROW
                    : matrix_offset(grid, &p->a.at.layout, outer) + owner * p->a.at.layout.row;
    b_rows[i] = matrix_offset(grid, &p->b.at.layout, outer) +
                row_named(p->index, row, p->b_height) * p->b.at.layout.row;
    out_rows[i] = matrix_offset(grid, &p->out.at.layout, outer) + row * p->out.at.layout.row;
    UNROLLED for (int end = 0; end < 2; end++) {
      PREFETCH(p->a.at.data + a_rows[i] + end * (CACHE_LINE - 1));
      PREFETCH(p->b.at.data + b_rows[i] + end * (CACHE_LINE - 1));
    }
  }
  BARRIER();
  for (int i = LOCAL_ID; i < rows * TEAM; i += GROUP)
    sums[i] = sum_products(row_at(&p->a, a_rows[i / TEAM]), row_at(&p->b, b_rows[i / TEAM]),
                           i % TEAM * LANES, a_rows[i / TEAM] == NO_ROW ? 0 : grid->width);
  BARRIER();
  for (int i = LOCAL_ID; i < rows; i += GROUP) {
    NUMBER sum = 0;
    UNROLLED for (int j = 0; j < DOT_SUMS; j++)
      sum += ((local NUMBER *)sums)[i * DOT_SUMS + j];
    if (GPU || IS_FOREIGN((uint)p->out.stored))
      store_data(row_at(&p->out, out_rows[i]), 0, 0, 0, 1, (Numbers)sum);
    else
      *(global NUMBER *)(p->out.at.data + out_rows[i]) = sum;
  }
}
