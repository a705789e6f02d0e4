// Reduces rows into the places that an index names, on a CPU and with no sort. It serves scatters
// and groups, and gives the bits that sorting would.
//
// A work-item goes through the terms in order, and joins each to the accumulator of its place. For
// a sum of floats that is the place's open block. When the block has FAN terms it is carried into
// the place's unfinished nodes, one for each level of tree_order.cl. Other ops need no nodes.
//
// If it has all the places and they are in the cache, it takes each term as it comes. Otherwise it
// first lists its own terms, a batch at a time, so that it can prefetch their accumulators.
//
// A job has one or more "lines", each with its own terms, index and places. Work-items share it in
// one of three ways:
//
//   by lines   Each takes whole lines.
//   by places  Each reads the whole index, and picks out the terms of its own part of the places.
//   by terms   Each takes a share of the terms, with accumulators for all the places, and
//              `merge_accumulators` then joins those. This needs an op that is `ASSOCIATIVE`.
//
// A row is cut into pieces of one vector. The last is moved back to end with the row.
//
// -D a mode of reductions/table.cl that has `start_identity`, and no field but `value`

#include "shared/index_batches.cl"
#include "shared/results.cl"

// A scalar accumulator is followed by its count, so that one access serves both. Vectors have their
// counts apart, which keeps them aligned.
#define COUNT_FOLLOWS (LANES == 1)

// One work-item's accumulators, for the places from `first` on.
typedef struct {
  long first, places;
  global Numbers *open;
  // The number of each place's terms. An associative op keeps only 0 or 1.
  global uint *counts;
  // For each place, a row for each level. It holds nothing until it is needed.
  global Numbers *nodes;
  bool has_nodes;
} Accumulators;

INLINE global Numbers *open_at(const Accumulators *all, long place, long pieces) {
  return all->open + place * (pieces + COUNT_FOLLOWS);
}

INLINE global uint *count_at(const Accumulators *all, long place, long pieces) {
  return COUNT_FOLLOWS ? (global uint *)(open_at(all, place, pieces) + pieces)
                       : all->counts + place;
}

typedef struct {
  Address src, index;
  // The terms to take.
  long begin, end;
} Line;

INLINE Accumulators find_accumulators(const Accumulate *p, long group, long part) {
  Address own = p->scratch + group * p->scratch_stride;
  Accumulators all = {part * p->room,
                      LESSER(p->room, p->index.height - part * p->room),
                      (global Numbers *)own,
                      (global uint *)(own + p->counts_offset),
                      (global Numbers *)(own + p->nodes_offset),
                      false};
  return all;
}

INLINE void clear_places(Accumulators all, long pieces) {
  Partial identity;
  start_identity(&identity);
  for (long place = 0; place < all.places; place++) {
    global Numbers *open = open_at(&all, place, pieces);
    for (long v = 0; v < pieces; v++) open[v] = identity.value;
    if (COUNT_FOLLOWS)
      open[pieces] = (Numbers)0;
    else
      all.counts[place] = 0;
  }
}

INLINE void clear_accumulators(const Accumulate *p, Accumulators *all) {
  if (p->grid.pieces == 1)
    clear_places(*all, 1);
  else
    clear_places(*all, p->grid.pieces);
  all->has_nodes = false;
}

// Hands a full node of level 1 up, and so on while that fills one of the next level.
OUTLINED void carry_node(global Numbers *node, long pieces, uint blocks) {
  for (uint nodes = blocks / FAN;; node += pieces, nodes /= FAN) {
    ROLLED for (long v = 0; v < pieces; v++)
      node[pieces + v] = nodes % FAN == 1 ? node[v] : plus(node[pieces + v], node[v]);
    if (nodes % FAN != 0) return;
  }
}

// What is the same for all the terms. Functions take it by value, so that it stays in registers.
typedef struct {
  Accumulators all;
  long pieces, last_piece, levels, op;
  bool *has_nodes;
} Joining;

INLINE Joining start_joining(const Accumulate *p, Accumulators *all, long pieces) {
  long last_piece = pieces == 1 ? 0 : (p->grid.width - LANES) * ELEMENT_SIZE;
  Joining joining = {*all, pieces, last_piece, p->levels, p->op, &all->has_nodes};
  return joining;
}

// Hands a place's full block up. It is its block number `blocks`, counted from 1.
INLINE void carry_block(Joining joining, long place, uint blocks) {
  global Numbers *open = open_at(&joining.all, place, joining.pieces);
  global Numbers *node = joining.all.nodes + place * joining.levels * joining.pieces;
  *joining.has_nodes = true;
  for (long v = 0; v < joining.pieces; v++) {
    node[v] = blocks % FAN == 1 ? open[v] : plus(node[v], open[v]);
    open[v] = NO_TERMS;
  }
  if (RARELY(blocks % FAN == 0)) carry_node(node, joining.pieces, blocks);
}

INLINE Numbers joined(Numbers open, Numbers x, long op) {
  Matrix no_factors = {0, 0, 0, 0};
  Partial total = {open};
  Partial term;
  start_partial(&term, x, no_factors, 0, op);
  join(&total, &term);
  return total.value;
}

// Joins the last piece of a term, and gives the new count of its place.
INLINE uint join_last_piece(Joining joining, long place, Numbers x) {
  global Numbers *open = open_at(&joining.all, place, joining.pieces) + joining.pieces - 1;
  global uint *count = count_at(&joining.all, place, joining.pieces);
#if LANES == 1
  if (!HAS(ASSOCIATIVE)) {
    typedef global struct __attribute__((packed)) {
      JOIN(NUMBER, 2) both;
    } *Pair;
    JOIN(NUMBER, 2) both = ((Pair)open)->both;
    both.x = joined(both.x, x, joining.op);
    JOIN(UNSIGNED, 2) next = REINTERPRET(JOIN(UNSIGNED, 2), both) + (JOIN(UNSIGNED, 2))(0, 1);
    ((Pair)open)->both = REINTERPRET(JOIN(NUMBER, 2), next);
    return (uint)next.y;
  }
#endif
  *open = joined(*open, x, joining.op);
  return *count = HAS(ASSOCIATIVE) ? 1 : *count + 1;
}

// `last` is the last piece of `row`.
INLINE void take_term(Joining joining, long place, Address row, Numbers last) {
  global Numbers *open = open_at(&joining.all, place, joining.pieces);
  for (long v = 0; v < joining.pieces - 1; v++)
    open[v] = joined(open[v], load_stored(row + v * LANES * ELEMENT_SIZE), joining.op);
  uint count = join_last_piece(joining, place, last);
  if (RARELY(count % FAN == 0)) carry_block(joining, place, count / FAN);
}

// A load that follows a store may have to wait for its address, so this many terms are loaded
// before any is stored.
#define BURST (LANES == 1 ? 4 : 2)

// Takes the terms as they come, while their indexes are dense and name places. It gives the
// position at which it has stopped.
INLINE long take_in_order(const Accumulate *p, Joining joining, Line line, long size) {
  ulong height = p->index.height;
  long step = p->src.layout.row;
  Address row = line.src + line.begin * step;
  Address index = line.index + line.begin * size;
  Address last = line.index + (line.end - BURST) * size;
  ROLLED for (; index <= last; index += BURST * size, row += BURST * step) {
    ulong places[BURST];
    Numbers lasts[BURST];
    UNROLLED for (int i = 0; i < BURST; i++) {
      places[i] = load_index(index + i * size, size);
      if (RARELY(places[i] >= height)) return (index - line.index) / size;
      lasts[i] = load_stored(row + i * step + joining.last_piece);
    }
    PREFETCH(index + BYTES_AHEAD / 2);
    UNROLLED for (int i = 0; i < BURST; i++) {
      if (i == 0 || LANES > 1) PREFETCH(row + i * step + BYTES_AHEAD / 2);
      take_term(joining, places[i], row + i * step, lasts[i]);
    }
  }
  return (index - line.index) / size;
}

// `src` is the batch's first row.
INLINE void join_batch(const Accumulate *p, Joining joining, const Batch *batch, Address src) {
  long step = p->src.layout.row;
  long pieces = joining.pieces;
  bool is_far = p->is_far;
  ROLLED for (long i = 0, end = batch->count; i < end; i++) {
    Address row = src + batch->positions[i] * step;
    long later = batch->places[i + LEAD];
    // A wide row is prefetched whole. Narrow ones follow each other closely.
    bool is_wide = sizeof(Numbers) == CACHE_LINE;
    Address later_row =
        is_wide ? src + batch->positions[i + LEAD / 4] * step : row + BYTES_AHEAD / 2;
    for (long v = 0; v < (is_wide ? pieces : 1); v++) {
      PREFETCH(later_row + v * LANES * ELEMENT_SIZE);
      if (!is_wide || is_far) PREFETCH(open_at(&joining.all, later, pieces) + v);
    }
    if (!COUNT_FOLLOWS && is_far) PREFETCH(count_at(&joining.all, later, pieces));
    if (!is_wide && pieces > 1 && is_far) PREFETCH(open_at(&joining.all, later + 1, pieces) - 1);
    take_term(joining, batch->places[i], row, load_stored(row + joining.last_piece));
  }
}

// Takes a listed batch; or with none, terms in order, and then gives the position at which it has
// stopped.
INLINE long take_pieces(const Accumulate *p, Accumulators *all, Line line, const Batch *batch,
                        long pieces) {
  Joining joining = start_joining(p, all, pieces);
  if (!batch && p->index.list.size == 8) return take_in_order(p, joining, line, 8);
  if (!batch) return take_in_order(p, joining, line, 4);
  join_batch(p, joining, batch, line.src + line.begin * p->src.layout.row);
  return line.end;
}

// The loops are a few instructions long, so the commonest numbers of pieces are made constant.
OUTLINED long take_some(const Accumulate *p, Accumulators *all, const Line *line,
                        const Batch *batch) {
  long pieces = p->grid.pieces;
  if (pieces == 1) return take_pieces(p, all, *line, batch, 1);
  if (pieces == 2) return take_pieces(p, all, *line, batch, 2);
  if (pieces == 3 || LANES == 1) return take_pieces(p, all, *line, batch, 3);
  return take_pieces(p, all, *line, batch, pieces);
}

// Gives the position of the first bad index.
INLINE long take_terms(const Accumulate *p, Accumulators *all, Line line) {
  List list = p->index.list;
  bool goes_in_order = p->parts.value == 1 && !p->is_far && list.step == list.size;
  Batch batch;
  while (line.begin < line.end) {
    if (goes_in_order) line.begin = take_some(p, all, &line, 0);
    long count = LESSER(BATCH, line.end - line.begin);
    long found = list_batch(&p->index, all->first, all->places, line.index + line.begin * list.step,
                            count, &batch);
    if (found != NONE_FOUND) return line.begin + found;
    take_some(p, all, &line, &batch);
    line.begin += count;
  }
  return NONE_FOUND;
}

// Joins each place's nodes to its open block.
INLINE void close_trees(const Accumulate *p, const Accumulators *all) {
  long pieces = p->grid.pieces;
  for (long place = 0; place < all->places; place++) {
    long count = *count_at(all, place, pieces);
    long blocks = count / FAN;
    if (blocks == 0) continue;
    ROLLED for (long v = 0; v < pieces; v++) {
      Numbers sum = NO_TERMS;
      for (int level = highest_bit(blocks) / FAN_BITS; level >= 0; level--)
        if ((blocks >> (level * FAN_BITS)) % FAN != 0)
          sum = plus(sum, all->nodes[(place * p->levels + level) * pieces + v]);
      global Numbers *open = open_at(all, place, pieces) + v;
      *open = plus(sum, *open);
    }
  }
}

// For one dense column of the storage type. The compiler takes these loops a vector at a time.
INLINE void store_column(const Accumulators *all, const Results *results, long op) {
  global const WORD *restrict pairs = (global const WORD *)all->open;
  Address restrict out = cell(results->out, all->first, 0);
  Numbers empty = results->empty;
  Numbers alpha = from_bits(results->action.alpha);
  long places = all->places;
  if (results->fills) {
    for (long i = 0; i < places; i++) {
      Numbers result = finish(decode((Words)pairs[2 * i]), op, (int)pairs[2 * i + 1]);
      store_stored(out + i * ELEMENT_SIZE, pairs[2 * i + 1] ? result : empty);
    }
    return;
  }
  for (long i = 0; i < places; i++) {
    Numbers old = load_stored(out + i * ELEMENT_SIZE);
    Numbers sum = add_scaled(alpha, decode((Words)pairs[2 * i]), old);
    if (pairs[2 * i + 1]) store_stored(out + i * ELEMENT_SIZE, sum);
  }
}

INLINE void store_places(const Accumulate *p, const Accumulators *all, Matrix dst) {
  Results results = results_in(dst, p->outcome);
  long pieces = p->grid.pieces;
  long op = p->op;
  if (!HAS(ASSOCIATIVE) && all->has_nodes) close_trees(p, all);
  bool is_column =
      LANES == 1 && pieces == 1 && dst.row == ELEMENT_SIZE && results.out.stored == STORED;
  bool adds = results.action.op == OP_ADD && op != OP_MEAN;
  if (is_column && (results.fills ? results.are_plain : adds)) {
    if (op == OP_MEAN)
      store_column(all, &results, OP_MEAN);
    else
      store_column(all, &results, op);
    return;
  }
  long last_column = p->grid.width - LANES;
  for (long place = 0; place < all->places; place++) {
    long count = *count_at(all, place, pieces);
    ROLLED for (long v = 0; v < pieces; v++) {
      long column = LESSER(v * LANES, last_column);
      Numbers result = finish(open_at(all, place, pieces)[v], op, count);
      store_result(&results, all->first + place, column, (int)(v * LANES - column), count, result);
    }
  }
}

// A single line is checked on the way. Nothing is written before its whole index has been seen.
KERNEL accumulate(const Accumulate *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  long number = group;
  long part = split_off(&number, p->parts);
  Share terms = find_share(p->terms, number);
  Share lines = find_share(p->lines, terms.list);
  Accumulators all = find_accumulators(p, group, part);
  EACH_OF_SHARE (i, lines) {
    Line line = {find_matrix(grid, &p->src, i).base, find_matrix(grid, &p->indexes, i).base,
                 terms.begin, terms.end};
    clear_accumulators(p, &all);
    long found = take_terms(p, &all, line);
    if (found == NONE_FOUND && p->terms.per_list.value == 1)
      store_places(p, &all, find_matrix(grid, &p->dst, i));
    if (found != NONE_FOUND && part == 0 && p->check.call) {
      long value = load_index(line.index + found * p->index.list.step, p->index.list.size);
      report(p->check, terms.number, found, value, p->index.height, 0);
    }
  }
}

// Joins the accumulators of all the shares of one line, in order, for one share of the places.
KERNEL merge_accumulators(const MergeAccumulators *p, long group) {
  const Accumulate *job = &p->job;
  if (!HAS(ASSOCIATIVE) || is_stopped(job->gate)) return;
  Share places = find_share(p->places, group);
  long pieces = job->grid.pieces;
  Accumulators all = find_accumulators(job, 0, 0);
  for (long share = 1; share < job->terms.per_list.value; share++) {
    Accumulators next = find_accumulators(job, share, 0);
    EACH_OF_SHARE (place, places) {
      for (long v = 0; v < pieces; v++) {
        Partial total = {open_at(&all, place, pieces)[v]};
        Partial more = {open_at(&next, place, pieces)[v]};
        join(&total, &more);
        open_at(&all, place, pieces)[v] = total.value;
      }
      *count_at(&all, place, pieces) |= *count_at(&next, place, pieces);
    }
  }
  all.first = places.begin;
  all.places = places.end - places.begin;
  all.open = open_at(&all, places.begin, pieces);
  all.counts += places.begin;
  store_places(job, &all, find_matrix(&job->grid, &job->dst, 0));
}
