// A work-item takes strips of one start and extends their span a row at a time, writing each
// width as it passes.
//
// Where x and a packed output are dense, the host joins starts and features into one long row.
// Vectors then run across starts, and one feature is as fast as a thousand.
//
// -D SUM or EXTREME

#include "shared/fault.cl"
#include "shared/number.cl"
#include "span/widths.cl"

// The sum of [start, start + width) in the order of tree_order.cl, for a tree aligned to `start`:
// the finished nodes of each level wait until they have FAN - 1 siblings. The top level never
// carries.
typedef struct {
  Numbers recent;  // the terms since the last full node; for EXTREME, all of them
#ifdef SUM
  Numbers waiting[SPAN_LEVELS];
  Numbers earlier;  // their sum; a GPU never reads it, having additions to spare and no registers
#endif
} Running;

#ifdef SUM
INLINE Numbers sum_waiting(const Running *running) {
  Numbers sum = NO_TERMS;
  UNROLLED for (int level = SPAN_LEVELS - 1; level >= 0; level--)
    sum = plus(sum, running->waiting[level]);
  return sum;
}
#endif

INLINE Numbers joined(Numbers earlier, Numbers later) {
#ifdef SUM
  return plus(earlier, later);
#else
  return maximum(earlier, later);
#endif
}

// Adds a term that is not the first of a node.
INLINE void extend_node(Running *running, Numbers term) {
  running->recent = joined(running->recent, term);
}

INLINE void extend(Running *running, long count, Numbers term) {
#ifdef SUM
  if (!RARELY(count % FAN == 0)) {
    extend_node(running, term);
    return;
  }
  if (count > 0) {
    Numbers carry = running->recent;
    bool carrying = true;
    UNROLLED for (int level = 0; level < SPAN_LEVELS; level++) {
      Numbers waiting = count > FAN ? running->waiting[level] : NO_TERMS;
      if (carrying) {
        carry = plus(waiting, carry);
        carrying = level < SPAN_LEVELS - 1 && (count >> ((level + 1) * FAN_BITS)) % FAN == 0;
        waiting = carrying ? NO_TERMS : carry;
      }
      running->waiting[level] = waiting;
    }
    running->earlier = sum_waiting(running);
  }
  running->recent = term;
#else
  running->recent = count > 0 ? maximum(running->recent, term) : term;
#endif
}

// Brings a span to `width`, a multiple of FAN, from the nodes that slide_nodes has made. Those of
// level 1 at its start are at `nodes`; only lanes [first, last) are read.
INLINE void skip_ahead(Running *running, const AllSpans *p, Address nodes, long width, int first,
                       int last) {
  long row = p->nodes.layout.row, done = 0;
  UNROLLED for (int level = SPAN_LEVELS; level >= 0; level--) {
    // The last node of all is not carried yet.
    int of_level = GREATER(level, 1);
    long size = 1l << (of_level * FAN_BITS);
    Numbers all = NO_TERMS;
    ROLLED for (; done + size <= width - (level ? FAN : 0); done += size) {
      Numbers node = load_numbers_at(nodes + (of_level - 1) * p->level_stride + done * row,
                                     sizeof(NUMBER), first, last);
#ifdef SUM
      all = plus(all, node);
#else
      running->recent = done > 0 ? maximum(running->recent, node) : node;
#endif
    }
#ifdef SUM
    if (level > 0)
      running->waiting[level - 1] = all;
    else
      running->recent = all;
#endif
  }
}

INLINE Words result(const Running *running, long width, long op) {
#ifdef SUM
  Numbers sum = running->recent;
  if (width > FAN) sum = plus(GPU ? sum_waiting(running) : running->earlier, sum);
  return encode(RARELY(op == OP_MEAN) ? mean_of(sum, width) : sum);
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

// Streams `count` vectors to an address that is not aligned to one.
INLINE void stream_shifted(Address to, const WORD *words, int count) {
#if !GPU
  int i = 0;
  ROLLED for (; !IS_ALIGNED(to + i * SIZE, Words); i++)
    ((global WORD *)to)[i] = words[i];
  ROLLED for (; i + LANES <= count * LANES; i += LANES)
    stream_words(to + i * SIZE,
                 ((const struct __attribute__((packed)) { Words all; } *)(words + i))->all);
  ROLLED for (; i < count * LANES; i++)
    ((global WORD *)to)[i] = words[i];
#endif
}

// Takes `count` whole, contiguous vectors to this width. The next call will write to `next`.
INLINE void extend_whole(Running *running, int count, Address from, Address to, Address next,
                         long width, long op, long tier) {
  bool streaming = !GPU && tier == TIER_STREAMING;
#if !GPU
  // The same steps, without the branches that the usual case never takes.
  if (!streaming && op != OP_MEAN && width < FAN) {
    // Prefetching what is about to be stored is as cheap as asking whether to.
    if (tier == TIER_CACHE) next = to;
    ROLLED for (int v = 0; v < count; v++) {
      PREFETCH(next + v * sizeof(Words));
      Numbers term = term_of(LOAD_WHOLE(from + v * sizeof(Words), WORD), op);
      running[v].recent = RARELY(width == 1) ? term : joined(running[v].recent, term);
      STORE_WHOLE(to + v * sizeof(Words), WORD, result(running + v, 1, op));
    }
    return;
  }
  if (!streaming && op != OP_MEAN && (width - 1) % FAN != 0) {
    for (int v = 0; v < count; v++) {
      PREFETCH(next + v * sizeof(Words));
      extend_node(running + v, term_of(LOAD_WHOLE(from + v * sizeof(Words), WORD), op));
      STORE_WHOLE(to + v * sizeof(Words), WORD, result(running + v, width, op));
    }
    return;
  }
#endif
  Words shifted[STRIP];
  bool shifting = streaming && !IS_ALIGNED(to, Words);
  if (shifting) {
    PREFETCH(next);
    PREFETCH(next + count * sizeof(Words));
  }
  for (int v = 0; v < count; v++) {
    extend(running + v, width - 1,
           term_of(load_words(from + v * sizeof(Words), SIZE, 0, LANES), op));
    Words words = result(running + v, width, op);
    if (!streaming) PREFETCH(next + v * sizeof(Words));
    if (shifting)
      shifted[v] = words;
    else if (streaming)
      stream_words(to + v * sizeof(Words), words);
    else
      store_words(to + v * sizeof(Words), SIZE, 0, LANES, words);
  }
  if (shifting) stream_shifted(to, (const WORD *)shifted, count);
}

#if GPU
// Takes one whole vector of a start through the widths from `width` to `last`, none of which opens
// a node. The loads go out IN_FLIGHT at a time and then singly, and the addresses only step.
INLINE void extend_steadily(Running *running, const AllSpans *p, Address from, Address to,
                            long width, long last) {
  const SpanWidths *widths = &p->widths;
  long row = p->out.layout.row, shrink = widths->padded ? 0 : row;
  long step = widths->padded ? widths->width_stride : (widths->length - width + 1) * row;
#ifdef SUM
  Numbers earlier = width > FAN ? sum_waiting(running) : NO_TERMS;
#endif
  int left = (int)(last - width + 1);
  UNROLLED for (int burst = IN_FLIGHT; burst > 0; burst /= IN_FLIGHT) {
    ROLLED for (; left >= burst; left -= burst) {
      Packed terms[IN_FLIGHT];
      UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
        if (i < burst) terms[i] = *(global Packed *)from, from += p->x.layout.row;
      UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
        if (i >= burst) continue;
        extend_node(running, term_of(unpack(terms[i]), p->op));
#ifdef SUM
        *(global Packed *)to = pack(encode(plus(earlier, running->recent)));
#else
        *(global Packed *)to = pack(result(running, 1, p->op));
#endif
        to += step, step -= shrink;
      }
    }
  }
}
#endif

HEAVY_KERNEL all_spans(const AllSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  const SpanWidths *widths = &p->widths;
  Tile tile = find_tile(grid, work_item(group));
  Matrix x = find_matrix(grid, &p->x, tile.outer), all = find_matrix(grid, &p->out, tile.outer);
  long length = sequence_length(grid, widths, &p->lengths, tile.outer),
       features = p->features.value, op = p->op;
#if GPU && LANES > 1
  x.column = all.column = SIZE;
#endif
  bool contiguous = LANES == 1 || (x.column == SIZE && all.column == SIZE);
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
            if (p->is_steady && (width - 1) % FAN != 0) {
              long last = LESSER((width + FAN - 1) / FAN * FAN, widths->max_width);
              last = LESSER(last, length - start - rows_reached + 1);
              extend_steadily(running, p, from, to, width, last);
              width = last;
              continue;
            }
#endif
            int count = STRIP == 1 ? 1 : (int)LESSER(STRIP - v, (filled - column) / LANES);
            bool widest = width == widths->max_width;
            Address next = cell(spans_of_width(widths, all, widest ? widths->min_width : width + 1),
                                start, column + widest * STRIP * LANES);
            extend_whole(running + v, count, from, to, next, width, op, p->tier);
            v += count - 1;
            continue;
          }
          int first = lanes_before(0, column), middle = lanes_before(filled, column);
          if (first < middle) {
            extend(running + v, width - 1, term_of(load_words(from, x.column, first, middle), op));
            if (wanted) store_words(to, all.column, first, middle, result(running + v, width, op));
          }
          if (wanted && filled < stored) {
            store_words(to, all.column, GREATER(first, middle), lanes_before(stored, column),
                        (Words)((WORD)p->empty));
          }
        }
      }
    }
}

// Makes one level's node at every row, of the FAN nodes or terms that lie `apart` rows apart from
// there on. With these, a wide span need not be extended a row at a time.
KERNEL slide_nodes(const SlideNodes *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  Matrix nodes = find_matrix(&p->grid, &p->nodes, tile.outer),
         below = find_matrix(&p->grid, &p->below, tile.outer);
  EACH_ROW (row, tile)
    EACH_PIECE (piece, tile) {
      long column = piece * LANES;
      int lanes = lanes_before(p->grid.width, column);
      Numbers node = NO_TERMS;
      ROLLED for (int i = 0; i < FAN; i++) {
        Address at = cell(below, row + i * p->apart, column);
        Numbers child = p->apart == 1 ? term_of(load_words(at, below.column, 0, lanes), p->op)
                                      : load_numbers_at(at, below.column, 0, lanes);
        node = i > 0 ? joined(node, child) : child;
      }
      store_numbers_at(cell(nodes, row, column), nodes.column, 0, lanes, node);
    }
}
