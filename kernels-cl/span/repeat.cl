// The gradient of plain sums and means over spans that ascend: each row gets its span's, or zeros.
// A work-item takes a tile of those rows.

#include "shared/data.cl"
#include "shared/fault.cl"
#include "span/bounds.cl"

// cpu: a dense column is filled a vector at a time. What passes `end` is overwritten later.
INLINE void fill_column(Matrix out, long row, long end, long limit, Numbers value) {
  for (; row < end && row + 2 * LANES <= limit; row += 2 * LANES) {
    STORE_WHOLE(cell(out, row, 0), NUMBER, value);
    STORE_WHOLE(cell(out, row + LANES, 0), NUMBER, value);
  }
  ROLLED for (; row < end; row++)
    store_data(out, row, 0, 0, 1, value);
}

KERNEL repeat_sums(const RepeatSums *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Bounds bounds = find_bounds(grid, &p->spans, tile.outer);
  Matrix grad = find_data(grid, &p->grad, tile.outer), out = find_data(grid, &p->out, tile.outer);
  bool is_column = !(GPU || IS_FOREIGN(out.stored)) && grid->width == 1 && out.row == SIZE;
  for (long row = tile.row, i = spans_ended_by(&bounds, p->count, row), end; row < tile.row_end;
       row = end) {
    Span span = {i < p->count ? span_at(&bounds, i).start : tile.row_end,
                 i < p->count ? span_at(&bounds, i).end : tile.row_end};
    bool is_inside = span.start <= row;
    end = LESSER(is_inside ? span.end : span.start, tile.row_end);
    for (long first = row; first < end; first += is_column ? end - row : 8)
      EACH_PIECE (piece, tile) {
        int lanes = lanes_before(grid->width, piece * LANES);
        Numbers value = (Numbers)0;
        if (is_inside) {
          value = !GPU && grid->width == 1 ? load_repeated(grad, i)
                                           : load_data(grad, i, piece * LANES, 0, lanes);
          value = added_to_zero(finish(value, p->op, span.end - span.start));
        }
        if (is_column)
          fill_column(out, row, end, tile.row_end, value);
        else
          for (long at = first; at < LESSER(first + 8, end); at++)
            store_data(out, at, piece * LANES, 0, lanes, value);
      }
    i += is_inside;
  }
}
