// Reduces spans of one dense column on a CPU, with the bits of reduce.cl.
//
// The order of a sum leaves one block of FAN terms nothing to do in parallel. So each lane of a
// vector takes a block of its own, and the terms are transposed into the lanes four at a time. Few
// branches then depend on the spans' lengths. A work-item repeats these steps for batches of spans:
//
// 1. It cuts each span into "sections". A span of fewer than SECTION terms is one. A longer one has
//    one for each node of level 2, one for its other full blocks, and one for the rest.
// 2. It joins the terms of each block, a block in each lane.
// 3. It joins the blocks of each section, a section in each lane.
// 4. It joins the sections of long spans, one at a time. There are few of these.
// 5. It works out and stores the results, a span in each lane.
//
// -D a mode of reductions/table.cl that has `start_identity`, and only vector fields

#include "shared/fault.cl"
#include "shared/results.cl"
#include "shared/tree_order.cl"

#define SECTION (FAN * FAN)
#define BATCH 256
// With room for one more section, and for an access that passes it.
#define ROOM (BATCH + 2 * FAN + LANES)
// The levels of the tree that a span of 2^63 terms has.
#define LEVELS (63 / FAN_BITS + 1)

// A vector, or a part of one, at any place in an array.
#define AT(space, type, at) ((space struct __attribute__((packed)) { type all; } *)(at))->all

// Partials in arrays, one for each field.
typedef struct {
  NUMBER fields[1 + EXTRAS][ROOM];
} PartialList;

#define PUT_FIELD(field, number) AT(private, Numbers, list->fields[number] + i) = from->field;
INLINE void put_partials(PartialList *list, int i, const Partial *from) {
  PUT_FIELD(value, 0);
  EACH_FIELD(PUT_FIELD, SKIP_FIELD, SKIP_FIELD);
}

#define GET_FIELD(field, number) to->field = AT(private, Numbers, list->fields[number] + i);
INLINE void get_partials(const PartialList *list, int i, Partial *to) {
  GET_FIELD(value, 0);
  EACH_FIELD(GET_FIELD, SKIP_FIELD, SKIP_FIELD);
}

#define PUT_FIRST_LANE(field, number) list->fields[number][i] = from->field.s0;
INLINE void put_partial(PartialList *list, int i, const Partial *from) {
  PUT_FIRST_LANE(value, 0);
  EACH_FIELD(PUT_FIRST_LANE, SKIP_FIELD, SKIP_FIELD);
}

// Stretches of terms or of blocks. A lane takes the first FAN items of one at most.
typedef struct {
  long starts[ROOM];
  FLAG counts[ROOM];
  int size;
} Stretches;

// `SIDE_BY_SIDE` makes one vector of two halves. Oclgrind's check of uninitialised values crashes
// on the plain way to write that.
#if BUILTINS
#define MIX __builtin_shufflevector
#define SIDE_BY_SIDE(whole, half, low, high) (whole)(low, high)
#else
#define MIX(u, v, ...) shuffle2(u, v, (Bits)(__VA_ARGS__))
#define SIDE_BY_SIDE(whole, half, low, high) \
  ((union {                                  \
    half parts[2];                           \
    whole all;                               \
  }){{low, high}})                           \
      .all
#endif

// `QUARTERS` loads items 0 to 3 of the stretches in lanes i, i + 4 and so on. The two shuffles keep
// each group of four lanes apart, which makes them the cheapest ones.
#define TWO_QUARTERS(type, load, i) SIDE_BY_SIDE(JOIN(type, 8), JOIN(type, 4), load(i), load(i + 4))
#if LANES == 16
#define QUARTERS(type, load, i)                                          \
  SIDE_BY_SIDE(VECTOR(type), JOIN(type, 8), TWO_QUARTERS(type, load, i), \
               TWO_QUARTERS(type, load, i + 8))
#define LOW_PAIRS(u, v) MIX(u, v, 0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29)
#define HIGH_PAIRS(u, v) MIX(u, v, 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31)
#else
#define QUARTERS TWO_QUARTERS
#define LOW_PAIRS(u, v) MIX(u, v, 0, 8, 1, 9, 4, 12, 5, 13)
#define HIGH_PAIRS(u, v) MIX(u, v, 2, 10, 3, 11, 6, 14, 7, 15)
#endif

// Turns four vectors of such quarters into item 0 of every lane, item 1, item 2 and item 3.
INLINE void transpose(Numbers *four) {
  Numbers a = LOW_PAIRS(four[0], four[2]);
  Numbers b = LOW_PAIRS(four[1], four[3]);
  Numbers c = HIGH_PAIRS(four[0], four[2]);
  Numbers d = HIGH_PAIRS(four[1], four[3]);
  four[0] = LOW_PAIRS(a, b);
  four[1] = HIGH_PAIRS(a, b);
  four[2] = LOW_PAIRS(c, d);
  four[3] = HIGH_PAIRS(c, d);
}

// Joins `next` to the total in the lanes that are `active`.
#define CHOOSE_FIELD(field, number) total->field = active ? joined.field : total->field;
INLINE void join_where(Flags active, Partial *total, const Partial *next) {
  Partial joined;
  if (HAS(ADDS_TERMS)) {
    // This keeps the choice out of the chain of additions.
    joined.value = active ? next->value : NO_TERMS;
    join(total, &joined);
    return;
  }
  set_partial(&joined, total);
  join(&joined, next);
  CHOOSE_FIELD(value, 0);
  EACH_FIELD(CHOOSE_FIELD, SKIP_FIELD, SKIP_FIELD);
}

INLINE int most_items(const Stretches *stretches, int first) {
  FLAG most = 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++)
    most = GREATER(most, stretches->counts[first + lane]);
  return (int)LESSER(most, FAN);
}

// Step 2, for LANES blocks. It reads FAN terms at most from the start of each, however short it is.
#define LOAD_TERMS(lane) AT(global, JOIN(ELEMENT, 4), x + starts[lane] * ELEMENT_SIZE)
INLINE void join_blocks(Address x, const Stretches *blocks, int first, long op, Partial *total) {
  const long *starts = blocks->starts + first;
  Flags left = AT(private, Flags, blocks->counts + first);
  Matrix no_factors = {0, 0, 0, 0};
  ROLLED for (int most = most_items(blocks, first); most > 0; most -= 4) {
    Numbers four[4];
    UNROLLED for (int i = 0; i < 4; i++)
      four[i] = from_elements(QUARTERS(ELEMENT, LOAD_TERMS, i));
    transpose(four);
    UNROLLED for (int i = 0; i < 4; i++) {
      Partial term;
      start_partial(&term, four[i], no_factors, 0, op);
      join_where(left > (Flags)i, total, &term);
    }
    x += 4 * ELEMENT_SIZE;
    left -= (Flags)4;
  }
}

// The same near the end of x, where nothing may be read past a block.
OUTLINED void join_last_blocks(Address x, const Stretches *blocks, int first, long op,
                               Partial *total) {
  Flags left = AT(private, Flags, blocks->counts + first);
  Matrix no_factors = {0, 0, 0, 0};
  ROLLED for (int i = 0; i < most_items(blocks, first); i++) {
    LANES_OF(ELEMENT) elements;
    UNROLLED for (int lane = 0; lane < LANES; lane++) {
      long position = i < blocks->counts[first + lane] ? blocks->starts[first + lane] + i : 0;
      elements.lane[lane] = ((global ELEMENT *)x)[position];
    }
    Partial term;
    start_partial(&term, from_elements(elements.vector), no_factors, 0, op);
    join_where(left > (Flags)i, total, &term);
  }
}

// Step 3, for LANES sections.
#define LOAD_BLOCKS(lane) AT(private, JOIN(NUMBER, 4), field + starts[lane])
#define PICK_FIELD(field, number) block.field = fields[number][i];
INLINE void join_sections(const PartialList *of_blocks, const Stretches *sections, int first,
                          Partial *total) {
  const long *starts = sections->starts + first;
  Flags left = AT(private, Flags, sections->counts + first);
  ROLLED for (int done = 0, most = most_items(sections, first); done < most; done += 4) {
    Numbers fields[1 + EXTRAS][4];
    UNROLLED for (int number = 0; number <= EXTRAS; number++) {
      const NUMBER *field = of_blocks->fields[number] + done;
      UNROLLED for (int i = 0; i < 4; i++)
        fields[number][i] = QUARTERS(NUMBER, LOAD_BLOCKS, i);
      transpose(fields[number]);
    }
    UNROLLED for (int i = 0; i < 4; i++) {
      Partial block;
      PICK_FIELD(value, 0);
      EACH_FIELD(PICK_FIELD, SKIP_FIELD, SKIP_FIELD);
      join_where(left > (Flags)(done + i), total, &block);
    }
  }
}

typedef struct {
  Stretches blocks, sections;
  // The number of terms in each span that ends in this batch.
  long lengths[ROOM];
  int spans;
  // For each section of a long span, the level of the nodes that it has. Any other has WHOLE_SPAN.
  char levels[ROOM];
  bool has_long_spans;
} Batch;

#define WHOLE_SPAN (-1)

// Even a section with no terms has a block, so that it is often the same as its block.
INLINE void list_section(Batch *batch, int *listed, int section, long start, int count, int level) {
  Longs steps = CONVERT(long, lane_numbers()) * FAN;
  int blocks = (GREATER(count, 1) + FAN - 1) >> FAN_BITS;
  if (blocks == 1) {
    batch->blocks.starts[*listed] = start;
    batch->blocks.counts[*listed] = count;
  }
  ROLLED for (int i = 0; i < blocks && blocks > 1; i += LANES) {
    AT(private, Longs, batch->blocks.starts + *listed + i) = start + i * FAN + steps;
    AT(private, Flags, batch->blocks.counts + *listed + i) = count - i * FAN - CONVERT(FLAG, steps);
  }
  batch->sections.starts[section] = *listed;
  batch->sections.counts[section] = blocks;
  batch->levels[section] = (char)level;
  *listed += blocks;
}

INLINE void end_stretches(Stretches *stretches, int size) {
  stretches->size = size;
  AT(private, Longs, stretches->starts + size) = (Longs)0;
  AT(private, Flags, stretches->counts + size) = (Flags)0;
}

// Step 1, for the spans from i to `end`. `*done` terms of span i were in earlier batches.
INLINE void list_batch(const Bounds *bounds, long i, long end, long *done, Batch *batch) {
  int listed = 0;
  int sections = 0;
  int spans = 0;
  batch->has_long_spans = false;
  while (i + spans < end && listed < BATCH) {
    Span span = span_at(bounds, i + spans);
    long count = GREATER(span.end - span.start, 0);
    if (!RARELY(count >= SECTION)) {
      list_section(batch, &listed, sections++, span.start, (int)count, WHOLE_SPAN);
      batch->lengths[spans++] = count;
      continue;
    }
    batch->has_long_spans = true;
    long left = count - *done;
    if (left >= SECTION) {
      list_section(batch, &listed, sections++, span.start + *done, SECTION, 2);
      *done += SECTION;
      continue;
    }
    int rest = (int)left % FAN;
    list_section(batch, &listed, sections++, span.start + *done, (int)left - rest, 1);
    list_section(batch, &listed, sections++, span.end - rest, rest, 0);
    batch->lengths[spans++] = count;
    *done = 0;
  }
  batch->spans = spans;
  AT(private, Longs, batch->lengths + spans) = (Longs)0;
  end_stretches(&batch->blocks, listed);
  end_stretches(&batch->sections, sections);
}

// The unfinished tree of a long span: for each level, the join of the siblings that it has so far.
// Only the first lane of each counts.
typedef struct {
  Partial siblings[LEVELS];
  // Of level 2.
  long nodes;
} OpenTree;

// Adds a node of level 2. When a level has FAN siblings, they become one node of the next.
INLINE void add_node(OpenTree *tree, Partial *node) {
  long nodes = ++tree->nodes;
  for (Partial *siblings = tree->siblings + 2;; siblings++, nodes /= FAN) {
    if (nodes % FAN == 1)
      set_partial(siblings, node);
    else
      join(siblings, node);
    if (nodes % FAN != 0) return;
    set_partial(node, siblings);
  }
}

INLINE void close_tree(OpenTree *tree, long count, Partial *total) {
  int level = highest_bit(count) / FAN_BITS;
  set_partial(total, tree->siblings + level);
  while (level-- > 0)
    if ((count >> (level * FAN_BITS)) % FAN != 0) join(total, tree->siblings + level);
  tree->nodes = 0;
}

// Step 4. It leaves one partial for each span, in place of those of the sections.
OUTLINED void join_long_spans(const Batch *batch, OpenTree *tree, PartialList *list) {
  int spans = 0;
  for (int section = 0; section < batch->sections.size; section++) {
    int level = batch->levels[section];
    Partial part;
    get_partials(list, section, &part);
    if (level == 2) add_node(tree, &part);
    if (level == 1 || level == 0) set_partial(tree->siblings + level, &part);
    if (level == 0) close_tree(tree, batch->lengths[spans], &part);
    if (level <= 0) put_partial(list, spans++, &part);
  }
}

// Step 5, for `lanes` spans from i on. The results' matrix is transposed, so they are one row of
// it.
#define SAVE_FIELD(field, number) \
  store_numbers_at(at + number * p->saved_plane, saved.row, 0, lanes, total->field);
INLINE void store_totals(const ReduceSpans *p, const Results *results, Matrix saved, long i,
                         int lanes, Longs counts, const Partial *total) {
  if (HAS(SAVES_FIELDS) && !results->out.stored) {
    Address at = cell(saved, i, 0);
    SAVE_FIELD(value, 0);
    EACH_FIELD(SAVE_FIELD, SKIP_FIELD, SKIP_FIELD);
    return;
  }
  // Only a mean uses its count, and each lane has another.
  Numbers result = result_of(total, p->terms.op, 1, 0);
  if (p->terms.op == OP_MEAN) result /= CONVERT(NUMBER, counts);
  Flags has_terms = CONVERT(FLAG, counts > (Longs)0);
  if (results->are_plain && lanes == LANES) {
    store_stored(cell(results->out, 0, i), has_terms ? result : results->empty);
    return;
  }
  Action action = results->action;
  Numbers idle = results->fills ? results->empty : load_data(results->out, 0, i, 0, lanes);
  result = apply(action.op, from_bits(action.alpha), result, idle);
  store_data(results->out, 0, i, 0, lanes, has_terms ? result : idle);
}

INLINE void join_all_blocks(const ReduceSpans *p, Address x, const Stretches *blocks,
                            PartialList *list) {
  for (int first = 0; first < blocks->size; first += LANES) {
    Longs starts = AT(private, Longs, blocks->starts + first);
    UNROLLED for (int lane = 0; lane < LANES; lane++) UNROLLED
      for (int line = 0; line < FAN * ELEMENT_SIZE; line += CACHE_LINE)
        PREFETCH(x + blocks->starts[first + lane] * ELEMENT_SIZE + BYTES_AHEAD + line);
    Partial total;
    start_identity(&total);
    if (RARELY(any(starts > (Longs)(p->terms.length - FAN)))) {
      Partial last;
      start_identity(&last);
      join_last_blocks(x, blocks, first, p->terms.op, &last);
      set_partial(&total, &last);
    } else {
      join_blocks(x, blocks, first, p->terms.op, &total);
    }
    put_partials(list, first, &total);
  }
}

KERNEL reduce_columns(const ReduceSpans *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Tile tile = find_tile(grid, work_item(group));
  Bounds bounds = find_bounds(grid, &p->trees.spans, tile.outer);
  Address x = find_data(grid, &p->terms.x, tile.outer).base;
  Matrix saved = find_matrix(grid, &p->saved.at, tile.outer);
  Matrix out = find_matrix(grid, &p->out, tile.outer);
  Matrix transposed = {out.base, 0, out.row, 0};
  Results results = results_in(transposed, p->outcome);
  Batch batch;
  PartialList of_blocks, of_sections;
  OpenTree tree;
  tree.nodes = 0;
  long done = 0;
  for (long i = tile.row; i < tile.row_end; i += batch.spans) {
    list_batch(&bounds, i, tile.row_end, &done, &batch);
    join_all_blocks(p, x, &batch.blocks, &of_blocks);
    PartialList *totals = batch.blocks.size == batch.sections.size ? &of_blocks : &of_sections;
    for (int first = 0; first < batch.sections.size && totals == &of_sections; first += LANES) {
      Partial total;
      start_identity(&total);
      join_sections(&of_blocks, &batch.sections, first, &total);
      put_partials(totals, first, &total);
    }
    if (batch.has_long_spans) join_long_spans(&batch, &tree, totals);
    for (int first = 0; first < batch.spans; first += LANES) {
      Partial total;
      get_partials(totals, first, &total);
      store_totals(p, &results, saved, i + first, lanes_before(batch.spans, first),
                   AT(private, Longs, batch.lengths + first), &total);
    }
  }
}
