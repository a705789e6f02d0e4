// The gradient of all_spans. A group holds a tile of the result in local memory. Each work-item
// takes a strip of one start and goes from its widest span to its narrowest, adding the gradients
// so far to the row where the span ends. A row thus takes its starts in ascending order, whatever
// the tile, and a gradient is read once for each tile that its span touches.
//
// -D SUM, or EXTREME: the gradients so far go to the row only if it wins from that start

// Long sums are compensated (Kahan), and the tile then holds half as many rows.
INLINE void accumulate(Numbers *sum, Numbers *error, Numbers term, bool compensated) {
#if FLOATING
  if (compensated) {
    Numbers corrected = term - *error, next = *sum + corrected;
    Numbers lost = (next - *sum) - corrected;
    // Once the sum is infinite, the correction would turn it into NaN.
    *error = lost - lost == (Numbers)0 ? lost : (Numbers)0;
    *sum = next;
    return;
  }
#endif
  *sum = plus(*sum, term);
}

#ifdef EXTREME
// A row wins the span [start, row] if `row - start` is at most its reach.
KERNEL find_reach(Grid grid, OPERAND(x), long max_width, long op, global Flags *reaches) {
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix x = MATRIX(x, tile.outer);
  EACH_ROW(row, tile) EACH_PIECE(number, tile) {
    Strip strip = find_strip(&grid, number);
    EACH_VECTOR(v) {
      Numbers mine = oriented(load_numbers(x, row, strip.column[v]), op);
      Flags reach = (Flags)0, winning = (Flags)(-1);
      for (long back = 1; back <= row && back < max_width && (back % 8 || ANY(winning)); back++) {
        winning &= beats(mine, oriented(load_numbers(x, row - back, strip.column[v]), op));
        reach += winning & (Flags)1;
      }
      reaches[((tile.outer * grid.rows + row) * grid.pieces + number) * STRIP + v] = reach;
    }
  }
}
#endif

// Mirrors all_grad.rs.
#define TILE_BYTES (GPU ? 16384 : 32768)
#define SLOTS (TILE_BYTES / sizeof(Numbers))

// Work-items sit in lines of `grid.tile_pieces`, a power of two, with a line to each start.
KERNEL all_spans_grad(Grid grid, GATE, WIDTHS, OPERAND(grad), OPERAND(out), long op,
                      long compensated, global const Flags *reaches) {
  local Numbers sums[SLOTS];
  local Numbers *errors = sums + SLOTS / 2;
  Tile tile = find_tile(&grid, GROUP_ID);
  Matrix all = MATRIX(grad, tile.outer), out = MATRIX(out, tile.outer);
  if (STOPPED) tile.row_end = tile.row;
  long length = STOPPED ? 0 : SEQUENCE_LENGTH(tile.outer);
  int side = GPU ? (int)grid.tile_pieces : 1, lines = GROUP / side;
  int line = SEAT / side, place = SEAT % side;
  bool seated = tile.piece + place < tile.piece_end;
  Strip strip = find_strip(&grid, tile.piece + place);
  for (int i = SEAT; i < (int)SLOTS; i += GROUP) sums[i] = (Numbers)0;
  BARRIER();

  long starts_end = LESSER(tile.row_end, length);
  for (long lowest = GREATER(0, tile.row - widths.max_width + 1); lowest < starts_end; lowest += lines) {
    long start = lowest + line;
    Numbers sum[STRIP], error[STRIP];
    EACH_VECTOR(v) sum[v] = error[v] = (Numbers)0;
    long narrowest = GREATER(1, tile.row - (lowest + lines - 1) + 1);
    for (long width = LESSER(widths.max_width, length - lowest); width >= narrowest; width--) {
      long row = start + width - 1;
      if (seated && start < starts_end && row < length && row >= tile.row) {
        if (width >= widths.min_width) {
          Matrix grad = spans_of_width(&widths, all, width);
          if (LANES > 1) prefetch_strip(grad, start + 1, strip.column[0]);
          EACH_VECTOR(v) {
            Numbers term = load_numbers(grad, start, strip.column[v]);
            accumulate(&sum[v], &error[v], op == OP_MEAN ? mean_of(term, width) : term, compensated);
          }
        }
        EACH_VECTOR(v) {
          Numbers due = sum[v];
#ifdef EXTREME
          Flags wins = (Flags)((FLAG)(width - 1)) <=
                       reaches[((tile.outer * grid.rows + row) * grid.pieces + strip.number) * STRIP + v];
          due = wins ? due : (Numbers)0;
          sum[v] = wins ? (Numbers)0 : sum[v];
          error[v] = wins ? (Numbers)0 : error[v];
#endif
          if (row < tile.row_end) {
            int slot = ((int)(row - tile.row) * side + place) * STRIP + v;
            Numbers row_sum = sums[slot], row_error = compensated ? errors[slot] : (Numbers)0;
            accumulate(&row_sum, &row_error, due, compensated);
            sums[slot] = row_sum;
            if (compensated) errors[slot] = row_error;
          }
        }
      }
      BARRIER();
    }
  }

  for (long row = tile.row + line; seated && row < tile.row_end; row += lines) {
    EACH_VECTOR(v)
      store_vector(out, row, &strip, v, encode(sums[((int)(row - tile.row) * side + place) * STRIP + v]));
  }
}
