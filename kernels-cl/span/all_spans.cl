// A work-item takes strips of one start and extends their span a row at a time, writing each
// width as it passes.
//
// Where x and a packed output are dense, the host joins starts and features into one long row.
// Vectors then run across starts, and one feature is as fast as a thousand.
//
// -D SUM or EXTREME
// x has the variant's own type.

#include "shared/codec.cl"
#include "shared/fault.cl"
#include "span/skip_widths.cl"
#include "span/widen_cpu.cl"
#include "span/widen_gpu.cl"
#include "span/widths.cl"

HEAVY_KERNEL all_spans(const AllSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  const SpanWidths *widths = &p->widths;
  Tile tile = find_tile(grid, work_item(group));
  Matrix x = find_matrix(grid, &p->x, tile.outer), all = find_data(grid, &p->out, tile.outer);
  long length = sequence_length(grid, widths, &p->lengths, tile.outer),
       features = p->features.value, op = p->op;
#if GPU && LANES > 1
  x.column = all.column = SIZE;
#endif
  bool contiguous = LANES == 1 || (x.column == SIZE && all.column == SIZE);
  if (IS_FOREIGN(all.stored)) contiguous = false;
  EACH_ROW (start, tile)
    EACH_PIECE (strip, tile) {
      long begin = strip * STRIP * LANES;
      if (contiguous && grid->width >= LANES) begin -= lanes_past_boundary(cell(all, start, 0));
      Running running[STRIP];
#if GPU
      // In a joined row, the vector ends this many rows from the start of the sequence.
      long rows_reached = begin + LANES - 1;
      split_off(&rows_reached, p->features);
      rows_reached++;
#endif
      for (int v = 0; p->skipped && v < STRIP; v++) {
        long column = begin + v * LANES,
             filled = LESSER(grid->width, (length - start - p->skipped) * features);
        Address nodes = cell(find_matrix(grid, &p->nodes, tile.outer), start, column);
        skip_ahead(running + v, p, nodes, p->skipped, lanes_before(0, column),
                   lanes_before(filled, column));
      }
      for (long width = p->skipped + 1; width <= widths->max_width; width++) {
        // Columns before `filled` hold a span; those from there to `stored` hold an empty one.
        long filled = LESSER(grid->width, (length - start - width + 1) * features);
        long fitting = LESSER(grid->width, (widths->length - start - width + 1) * features);
        long stored = widths->padded ? grid->width : fitting;
        if (stored <= GREATER(begin, 0)) break;
        bool wanted = width >= widths->min_width;
        if (!wanted && filled <= GREATER(begin, 0)) {
          width = widths->min_width - 1;
          continue;
        }
        Matrix spans = spans_of_width(widths, all, width);
        for (int v = 0; v < STRIP && begin + v * LANES < stored; v++) {
          long column = begin + v * LANES;
          Address from = cell(x, start + width - 1, column), to = cell(spans, start, column);
          if (wanted && contiguous && column >= 0 && column + LANES <= filled) {
#if GPU
            if (p->is_steady && width > 1 && width % FAN != 0) {
              long last = LESSER(width | (FAN - 1), widths->max_width);
              last = LESSER(last, length - start - rows_reached + 1);
              extend_steadily(running, p, from, to, width, last);
              width = last;
              continue;
            }
#else
            int count = (int)LESSER(STRIP - v, (filled - column) / LANES);
            bool widest = width == widths->max_width;
            Address next = cell(spans_of_width(widths, all, widest ? widths->min_width : width + 1),
                                start, column + widest * STRIP * LANES);
            extend_whole(running + v, count, from, to, next, width, op, p->tier);
            v += count - 1;
            continue;
#endif
          }
          int first = lanes_before(0, column), middle = lanes_before(filled, column);
          if (first < middle) {
            extend(running + v, width, term_of(load_words(from, x.column, first, middle), op));
            if (wanted)
              store_as(all.stored, to, all.column, first, middle,
                       pack(result(running + v, width, op)));
          }
          if (wanted && filled < stored) {
            store_as(all.stored, to, all.column, GREATER(first, middle),
                     lanes_before(stored, column), pack(encode(from_bits(p->empty))));
          }
        }
      }
    }
}
