// The gradient of all_spans. From each start, gradients are added up from the widest span to the
// narrowest, and at each width the sum so far goes to the row where that span ends. A row takes its
// starts in ascending order, whatever the tile, and a gradient is read once for each tile that its
// span touches.
//
// -D SUM, or EXTREME: the sum so far goes to the row only if it wins from that start
// (rows_beaten.cl)

#include "shared/data.cl"
#include "shared/fault.cl"
#include "span/widths.cl"

// Long sums are compensated (Kahan).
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

// The starts after the last that has a span only add zeros. A few of those settle a compensated
// sum, and the rest change nothing.
INLINE long end_of_starts(const SpanWidths *widths, Tile tile, long length) {
  return LESSER(LESSER(tile.row_end, length), length - widths->min_width + 5);
}

// One width, from one start on.
typedef struct {
  Address grad, beaten;
  long grad_step, width, op;
  bool has_spans, compensated;
  uint stored;
} Step;

INLINE Step find_step(const SpanWidths *widths, Matrix grad, Matrix beaten, long start, long column,
                      long width, long op, bool compensated) {
  Step step = {cell(spans_of_width(widths, grad, width), start, column),
               cell(beaten, start + width - 1, column),
               grad.column,
               width,
               op,
               width >= widths->min_width,
               compensated,
               grad.stored};
  return step;
}

// Adds a gradient, and gives what is due to its row, whose counts of beaten rows are at `beaten`.
INLINE Numbers add_gradient(Step step, Words gradient, Address beaten, int lanes, Numbers *sum,
                            Numbers *error) {
  if (step.has_spans) {
    Numbers term = decode(gradient);
    if (RARELY(step.op == OP_MEAN)) term = mean_of(term, step.width);
    accumulate(sum, error, term, step.compensated);
  }
  Numbers due = *sum;
#ifdef EXTREME
  Flags count = load_flags(beaten, sizeof(FLAG), 0, lanes);
  Flags wins = (Flags)((FLAG)(step.width - 1)) <= count;
  *sum = wins ? (Numbers)0 : *sum;
  *error = wins ? (Numbers)0 : *error;
  due = wins ? due : (Numbers)0;
#endif
  return due;
}

#if GPU

// Compensated sums keep their errors in the upper half.
#define SLOTS (GRAD_TILE_BYTES / (int)sizeof(Numbers))

// The starts that a work-item takes side by side, and so its loads between two barriers.
#define STARTS (sizeof(Numbers) > 16 ? IN_FLIGHT / 2 : IN_FLIGHT)

// A group holds a tile of the result in local memory. Its work-items form lines of
// `grid->tile_pieces`, which is a power of two. Each line takes STARTS starts.
HEAVY_KERNEL all_spans_grad(const AllSpansGrad *p, long group) {
  local Numbers sums[SLOTS];
  local Numbers *errors = sums + SLOTS / 2;
  const Grid *grid = &p->grid;
  const SpanWidths *widths = &p->widths;
  long op = p->op, compensated = p->compensated;
  Tile tile = find_tile(grid, group);
  Matrix grad = find_data(grid, &p->grad, tile.outer), out = find_data(grid, &p->out, tile.outer);
  Matrix beaten = find_matrix(grid, &p->beaten, tile.outer);
  if (is_stopped(p->gate)) tile.row_end = tile.row;
  long length = is_stopped(p->gate) ? 0 : sequence_length(grid, widths, &p->lengths, tile.outer);
  int side = (int)grid->tile_pieces, lines = GROUP / side, line = LOCAL_ID / side,
      place = LOCAL_ID % side;
  long column = (tile.piece + place) * LANES;
  int lanes = lanes_before(grid->width, column);
  for (int i = LOCAL_ID; i < SLOTS; i += GROUP) sums[i] = (Numbers)0;
  BARRIER();

  long starts_end = end_of_starts(widths, tile, length);
  for (long lowest = GREATER(0, tile.row - widths->max_width + 1); lowest < starts_end;
       lowest += STARTS * lines) {
    long narrowest = GREATER(1, tile.row - (lowest + STARTS * lines - 1) + 1);
    Numbers sum[STARTS], error[STARTS];
    UNROLLED for (int i = 0; i < STARTS; i++)
      sum[i] = error[i] = (Numbers)0;
    for (long width = LESSER(widths->max_width, length - lowest); width >= narrowest; width--) {
#ifdef SUM
      // Too narrow to have a gradient, and still too wide to end in the tile.
      if (width < widths->min_width)
        width = GREATER(narrowest, LESSER(width, tile.row_end - lowest));
#endif
      Step step = find_step(widths, grad, beaten, lowest + line, column, width, op, compensated);
      // This work-item's starts lie `lines` apart; those from `first` to `last` are live.
      long top_row = lowest + line + width - 1;
      int first = (int)LESSER(GREATER(tile.row - top_row, 0), STARTS * GROUP);
      int last = (int)GREATER(
          -1, LESSER(LESSER(starts_end + width - 1, length) - top_row, lanes ? STARTS * GROUP : 0));
      Packed loaded[STARTS];
      UNROLLED for (int i = 0; i < STARTS; i++) {
        bool reads = step.has_spans && i * lines >= first && i * lines < last;
        loaded[i] = (Packed)0;
        if (reads)
          loaded[i] = load_as(grad.stored, step.grad + i * lines * grad.row, grad.column, 0, lanes);
      }
      UNROLLED for (int i = 0; i < STARTS; i++) {
        if (i * lines < first || i * lines >= last) continue;
        Numbers due = add_gradient(step, unpack(loaded[i]), step.beaten + i * lines * beaten.row,
                                   lanes, sum + i, error + i);
        long row = top_row + i * lines;
        if (row >= tile.row_end) continue;
        int slot = (int)(row - tile.row) * side + place;
        Numbers row_sum = sums[slot], row_error = compensated ? errors[slot] : (Numbers)0;
        accumulate(&row_sum, &row_error, due, compensated);
        sums[slot] = row_sum;
        if (compensated) errors[slot] = row_error;
      }
      BARRIER();
    }
  }

  for (long row = tile.row + line; row < tile.row_end; row += lines) {
    Numbers sum = sums[(int)(row - tile.row) * side + place];
    store_data(out, row, column, 0, lanes, sum);
  }
}

#else

// The same for `lanes` elements from element i on.
INLINE Numbers take_step(Step step, long i, int lanes, Numbers *sum, Numbers *error) {
  Words gradient = (Words)0;
  if (step.has_spans)
    gradient = load_as(step.stored, step.grad + i * step.grad_step, step.grad_step, 0, lanes);
  return add_gradient(step, gradient, step.beaten + i * sizeof(FLAG), lanes, sum, error);
}

INLINE void add_to_row(global NUMBER *sum, long to_error, Numbers due, bool compensated) {
  Numbers row_sum = LOAD_WHOLE(sum, NUMBER), row_error = (Numbers)0;
  if (compensated) row_error = LOAD_WHOLE(sum + to_error, NUMBER);
  accumulate(&row_sum, &row_error, due, compensated);
  STORE_WHOLE(sum, NUMBER, row_sum);
  if (compensated) STORE_WHOLE(sum + to_error, NUMBER, row_error);
}

// A work-item takes tiles in turn. Its `room` numbers of scratch hold the rows that a tile's spans
// touch, end to end. It takes a chunk of them through all widths: one row or, where grad's rows are
// `joined` end to end too, a whole strip, so that one feature is as fast as a thousand.
KERNEL all_spans_grad(const AllSpansGrad *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  const SpanWidths *widths = &p->widths;
  long op = p->op, compensated = p->compensated;
  long joined = p->workspace.joined, room = p->workspace.room;
  global NUMBER *rows = (global NUMBER *)p->workspace.rows + group * room * (1 + compensated);
  for (long id = group; id < grid->tiles; id += p->workspace.workers) {
    Tile tile = find_tile(grid, id);
    Matrix grad = find_data(grid, &p->grad, tile.outer), out = find_data(grid, &p->out, tile.outer);
    Matrix beaten = find_matrix(grid, &p->beaten, tile.outer);
    long length = sequence_length(grid, widths, &p->lengths, tile.outer),
         top = GREATER(0, tile.row - widths->max_width + 1);
    long left = tile.piece * LANES, side = LESSER(tile.piece_end * LANES, grid->width) - left;
    long pitch = joined ? side : (tile.piece_end - tile.piece) * LANES;
    long chunk = joined ? STRIP * LANES : pitch,
         end = (end_of_starts(widths, tile, length) - top) * pitch;
    ROLLED for (long i = 0; i < room * (1 + compensated); i += LANES)
      STORE_WHOLE(rows + i, NUMBER, (Numbers)0);

    for (long begin = 0; begin < end; begin += chunk) {
      long start = top + begin / pitch, column = left + begin % pitch;
      long size = joined ? LESSER(chunk, end - begin) : side;
      long narrowest = GREATER(1, tile.row - (top + (begin + size - 1) / pitch) + 1);
      Numbers sum[STRIP], error[STRIP];
      ROLLED for (int v = 0; v * LANES < size; v++)
        sum[v] = error[v] = (Numbers)0;
      for (long width = LESSER(widths->max_width, length - start); width >= narrowest; width--) {
        Step step = find_step(widths, grad, beaten, start, column, width, op, compensated);
        Address next = cell(spans_of_width(widths, grad, width - 1), start, column);
        global NUMBER *to = rows + begin + (width - 1) * pitch;
        long count = LESSER(size, (length - top - width + 1) * pitch - begin), v = 0;
        if (op != OP_MEAN && !compensated && step.has_spans && step.grad_step == SIZE &&
            step.stored == OWN_TYPE) {
          Step plain = {step.grad, step.beaten, SIZE, width, OP_SUM, true, false, OWN_TYPE};
          for (; (v + 1) * LANES <= count; v++) {
            PREFETCH(next + v * sizeof(Words));
            add_to_row(to + v * LANES, room, take_step(plain, v * LANES, LANES, sum + v, error + v),
                       false);
          }
        }
#ifdef SUM
        // Below `min_width` there are no gradients to read, and each sum only goes to one more row.
        for (; !step.has_spans && (v + 1) * LANES <= count; v++)
          add_to_row(to + v * LANES, room, sum[v], compensated);
#endif
        for (; v * LANES < count; v++) {
          PREFETCH(next + v * sizeof(Words));
          Numbers due =
              take_step(step, v * LANES, lanes_before(count, v * LANES), sum + v, error + v);
          add_to_row(to + v * LANES, room, due, compensated);
        }
      }
    }

    EACH_ROW (row, tile) {
      for (long i = 0; i < side; i += LANES) {
        Numbers total = LOAD_WHOLE(rows + (row - top) * pitch + i, NUMBER);
        store_data(out, row, left + i, 0, lanes_before(side, i), total);
      }
    }
  }
}

#endif
