// A work-item takes strips of one start and extends their span a row at a time, writing each
// width as it passes.
//
// Where x and a packed output are dense, the host joins starts and features into one long row.
// Vectors then run across starts, and one feature is as fast as a thousand.
//
// -D SUM or EXTREME

// The sum of [start, start + width) in the order of tree_order.cl, for a tree aligned to `start`: the
// finished nodes of each level wait until they have FAN - 1 siblings. The top level never carries.
#define LEVELS 5

typedef struct {
  Numbers recent;  // the terms since the last full node; for EXTREME, all of them
#ifdef SUM
  Numbers earlier, waiting[LEVELS];
#endif
} Running;

INLINE void extend(Running *running, long count, Numbers term) {
#ifdef SUM
  if (count % FAN != 0) {
    running->recent = plus(running->recent, term);
    return;
  }
  Numbers carry = running->recent, earlier = NO_TERMS;
  bool carrying = count > 0;
  UNROLLED for (int level = 0; level < LEVELS; level++) {
    Numbers waiting = count > 0 ? running->waiting[level] : NO_TERMS;
    if (carrying) {
      carry = plus(waiting, carry);
      carrying = level < LEVELS - 1 && (count >> ((level + 1) * FAN_BITS)) % FAN == 0;
      waiting = carrying ? NO_TERMS : carry;
    }
    running->waiting[level] = waiting;
  }
  UNROLLED for (int level = LEVELS - 1; level >= 0; level--)
    earlier = plus(earlier, running->waiting[level]);
  running->earlier = earlier;
  running->recent = term;
#else
  running->recent = count > 0 ? maximum(running->recent, term) : term;
#endif
}

INLINE Words result(const Running *running, long width, long op) {
#ifdef SUM
  Numbers sum = plus(running->earlier, running->recent);
  return encode(op == OP_MEAN ? mean_of(sum, width) : sum);
#else
  return encode(oriented(running->recent, op));
#endif
}

INLINE Numbers term_of(Words words, long op) {
#ifdef SUM
  return decode(words);
#else
  return oriented(decode(words), op);
#endif
}

KERNEL all_spans(Grid grid, GATE, WIDTHS, OPERAND(x), OPERAND(out), long features, long op,
                 ulong empty, long streaming) {
  if (STOPPED) return;
  Tile tile = find_tile(&grid, get_global_id(0));
  Matrix x = MATRIX(x, tile.outer), all = MATRIX(out, tile.outer);
  long length = SEQUENCE_LENGTH(tile.outer);
  if (LANES > 1) x.column = all.column = SIZE;
  EACH_ROW(start, tile) EACH_PIECE(strip, tile) {
    long begin = strip * STRIP * LANES - lanes_past_boundary(cell(all, start, 0));
    Running running[STRIP];
    EACH_VECTOR(v) running[v].recent = NO_TERMS;
    for (long width = 1; width <= widths.max_width; width++) {
      // Columns before `filled` hold a span; those from there to `stored` hold an empty one.
      long filled = LESSER(grid.width, (length - start - width + 1) * features);
      long fitting = LESSER(grid.width, (widths.length - start - width + 1) * features);
      long stored = widths.padded ? grid.width : fitting;
      if (stored <= GREATER(begin, 0)) break;
      bool wanted = width >= widths.min_width;
      Address from = cell(x, start + width - 1, begin);
      Address to = cell(spans_of_width(&widths, all, width), start, begin);

      if (wanted && begin >= 0 && begin + STRIP * LANES <= filled) {
        bool stream = streaming && LANES > 1 && IS_ALIGNED(to, Words);
        EACH_VECTOR(v) {
          Words words = load_words(from + v * LANES * x.column, x.column, 0, LANES);
          extend(&running[v], width - 1, term_of(words, op));
          words = result(&running[v], width, op);
          if (stream)
            stream_words(to + v * sizeof(Words), words);
          else
            store_words(to + v * LANES * all.column, all.column, 0, LANES, words);
        }
        continue;
      }

      if (!wanted && filled <= GREATER(begin, 0)) width = widths.min_width - 1;
      ROLLED for (int v = 0; v < STRIP && begin + v * LANES < stored; v++) {
        long column = begin + v * LANES;
        int first = lanes_before(0, column), middle = lanes_before(filled, column);
        Address at = to + v * LANES * all.column;
        if (first < middle) {
          Words words = load_words(from + v * LANES * x.column, x.column, first, middle);
          extend(&running[v], width - 1, term_of(words, op));
          if (wanted) store_words(at, all.column, first, middle, result(&running[v], width, op));
        }
        if (wanted && filled < stored) {
          store_words(at, all.column, GREATER(first, middle), lanes_before(stored, column),
                      (Words)((WORD)empty));
        }
      }
    }
  }
}
