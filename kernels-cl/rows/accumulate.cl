// Reduces rows into the places that an index names, on a CPU and with no sort. It serves scatters
// and groups, and gives the bits that sorting would.
//
// A work-item goes through the terms in order, and joins each to the accumulator of its place. For
// a sum of floats that is the place's open block. When the block has FAN terms it is carried into
// the place's unfinished nodes, one for each level of tree_order.cl. Other ops need no nodes.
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

#include "shared/index.cl"
#include "shared/results.cl"

// One work-item's accumulators, for the places from `first` on.
typedef struct {
  long first, places;
  global Numbers *open;
  // For each place: 0 if it has no terms; otherwise those in its open block, plus FAN if it has
  // nodes. An associative op keeps only 0 or 1.
  global uchar *counts;
  // For each place that has nodes: the number of its full blocks, and a row for each level.
  global uint *blocks;
  global Numbers *nodes;
  bool has_nodes;
} Accumulators;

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
                      own + p->counts_offset,
                      (global uint *)(own + p->blocks_offset),
                      (global Numbers *)(own + p->nodes_offset),
                      false};
  return all;
}

INLINE void clear_accumulators(const Accumulate *p, Accumulators *all) {
  global Numbers *restrict open = all->open;
  global uchar *restrict counts = all->counts;
  long places = all->places;
  Partial identity;
  start_identity(&identity);
  for (long i = 0, end = places * p->grid.pieces; i < end; i++) open[i] = identity.value;
  for (long i = 0; i < places; i++) counts[i] = 0;
  all->has_nodes = false;
}

// Hands a full block up, and so on while that fills a node of the next level.
INLINE void carry(const Accumulate *p, Accumulators *all, long place, long pieces, uint count) {
  uint blocks = all->blocks[place] = count == FAN ? 1 : all->blocks[place] + 1;
  global Numbers *open = all->open + place * pieces;
  global Numbers *node = all->nodes + place * p->levels * pieces;
  all->counts[place] = FAN;
  all->has_nodes = true;
  for (global Numbers *full = open;; full = node, node += pieces, blocks /= FAN) {
    ROLLED for (long v = 0; v < pieces; v++) {
      node[v] = plus(node[v], full[v]);
      if (blocks % FAN == 1) node[v] = full[v];
    }
    if (blocks % FAN != 0) break;
  }
  ROLLED for (long v = 0; v < pieces; v++)
    open[v] = NO_TERMS;
}

INLINE void join_piece(global Numbers *open, Address at, long op) {
  Matrix no_factors = {0, 0, 0, 0};
  Partial total = {*open};
  Partial term;
  start_partial(&term, load_stored(at), no_factors, 0, op);
  join(&total, &term);
  *open = total.value;
}

// What is the same for all terms, in a struct that the compiler can keep in registers.
typedef struct {
  global Numbers *open;
  global uchar *counts;
  long pieces, last_piece, op;
} Taking;

INLINE void take_term(const Accumulate *p, Accumulators *all, Taking taking, long place,
                      Address row) {
  global Numbers *open = taking.open + place * taking.pieces;
  ROLLED for (long v = 0; v < taking.pieces - 1; v++)
    join_piece(open + v, row + v * LANES * ELEMENT_SIZE, taking.op);
  join_piece(open + taking.pieces - 1, row + taking.last_piece, taking.op);
  if (HAS(ASSOCIATIVE)) {
    taking.counts[place] = 1;
    return;
  }
  uint count = ++taking.counts[place];
  if (RARELY(count % FAN == 0)) carry(p, all, place, taking.pieces, count);
}

INLINE Taking start_taking(const Accumulate *p, const Accumulators *all, long pieces) {
  long last_piece = pieces == 1 ? 0 : (p->grid.width - LANES) * ELEMENT_SIZE;
  Taking taking = {all->open, all->counts, pieces, last_piece, p->op};
  return taking;
}

// Takes every term, for accumulators that are in the cache. Both this and the next function give
// the position of the first bad index.
INLINE long take_all(const Accumulate *p, Accumulators *all, Line line, long size, long pieces) {
  Taking taking = start_taking(p, all, pieces);
  long index_step = p->index.list.step;
  long src_step = p->src.layout.row;
  ulong height = p->index.height;
  Address index = line.index + line.begin * index_step;
  Address src = line.src + line.begin * src_step;
  for (long left = line.end - line.begin; left > 0; left--, index += index_step, src += src_step) {
    long place = load_index(index, size);
    if (RARELY((ulong)place >= height)) {
      if (is_bad_index(&p->index, place)) return line.end - left;
      place = wrapped(&p->index, place);
      if (place < 0) continue;
    }
    if (LANES > 1) PREFETCH(src + BYTES_AHEAD / 2);
    take_term(p, all, taking, place, src);
  }
  return NONE_FOUND;
}

#define BATCH 1024
#define LEAD 32

INLINE void prefetch_term(Taking taking, long place, Address row) {
  ROLLED for (long v = 0; v < taking.pieces; v += GREATER(CACHE_LINE / sizeof(Numbers), 1)) {
    PREFETCH(taking.open + place * taking.pieces + v);
    if (sizeof(Numbers) == CACHE_LINE) PREFETCH(row + v * LANES * ELEMENT_SIZE);
  }
  PREFETCH(taking.counts + place);
}

// Takes the terms of its own places. It picks a batch of them with no branch, so that their
// accumulators can be prefetched.
INLINE long take_own(const Accumulate *p, Accumulators *all, Line line, long size, long pieces) {
  Taking taking = start_taking(p, all, pieces);
  long index_step = p->index.list.step;
  long src_step = p->src.layout.row;
  ulong height = p->index.height;
  ulong first = all->first;
  ulong own_places = all->places;
  for (long begin = line.begin; begin < line.end; begin += BATCH) {
    uint places[BATCH + LEAD], terms[BATCH + LEAD];
    long taken = 0;
    Address index = line.index + begin * index_step;
    for (long i = 0, end = LESSER(BATCH, line.end - begin); i < end; i++, index += index_step) {
      long row = load_index(index, size);
      if (RARELY((ulong)row >= height)) {
        if (is_bad_index(&p->index, row)) return begin + i;
        row = wrapped(&p->index, row);
      }
      places[taken] = (uint)(row - first);
      terms[taken] = (uint)i;
      taken += row - first < own_places;
    }
    for (int i = 0; i < LEAD; i++) places[taken + i] = terms[taken + i] = 0;
    Address src = line.src + begin * src_step;
    ROLLED for (int i = 0; i < LEAD; i++)
      prefetch_term(taking, places[i], src + terms[i] * src_step);
    for (long i = 0; i < taken; i++) {
      prefetch_term(taking, places[i + LEAD], src + terms[i + LEAD] * src_step);
      take_term(p, all, taking, places[i], src + terms[i] * src_step);
    }
  }
  return NONE_FOUND;
}

INLINE long take_pieces(const Accumulate *p, Accumulators *all, Line line, long pieces) {
  bool is_long = p->index.list.size == 8;
  if (p->picks)
    return is_long ? take_own(p, all, line, 8, pieces) : take_own(p, all, line, 4, pieces);
  return is_long ? take_all(p, all, line, 8, pieces) : take_all(p, all, line, 4, pieces);
}

// The loops are a few instructions long, so the commonest numbers of pieces are made constant.
INLINE long take_terms(const Accumulate *p, Accumulators *all, Line line) {
  if (p->grid.pieces == 1) return take_pieces(p, all, line, 1);
  if (p->grid.pieces == 2) return take_pieces(p, all, line, 2);
  return take_pieces(p, all, line, p->grid.pieces);
}

// Finishes the places that have nodes. Each is left as if its result were its only term.
INLINE void close_trees(const Accumulate *p, const Accumulators *all) {
  long pieces = p->grid.pieces;
  for (long place = 0; place < all->places; place++) {
    if (all->counts[place] < FAN) continue;
    long blocks = all->blocks[place];
    long count = blocks * FAN + all->counts[place] % FAN;
    ROLLED for (long v = 0; v < pieces; v++) {
      Numbers sum = NO_TERMS;
      for (int level = highest_bit(blocks) / FAN_BITS; level >= 0; level--)
        if ((blocks >> (level * FAN_BITS)) % FAN != 0)
          sum = plus(sum, all->nodes[(place * p->levels + level) * pieces + v]);
      global Numbers *open = all->open + place * pieces + v;
      *open = finish(plus(sum, *open), p->op, count);
    }
    all->counts[place] = 1;
  }
}

// For one dense column of the storage type. The compiler takes these loops a vector at a time.
INLINE void store_column(const Accumulators *all, const Results *results, long op) {
  global const Numbers *restrict open = all->open;
  global const uchar *restrict counts = all->counts;
  Address restrict out = cell(results->out, all->first, 0);
  Numbers empty = results->empty;
  Numbers alpha = from_bits(results->action.alpha);
  long places = all->places;
  for (long i = 0; i < places && results->fills; i++) {
    Numbers result = finish(open[i], op, (int)counts[i]);
    store_stored(out + i * ELEMENT_SIZE, counts[i] ? result : empty);
  }
  for (long i = 0; i < places && !results->fills; i++) {
    Numbers sum = add_scaled(alpha, open[i], load_stored(out + i * ELEMENT_SIZE));
    if (counts[i]) store_stored(out + i * ELEMENT_SIZE, sum);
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
    int count = all->counts[place];
    ROLLED for (long v = 0; v < pieces; v++) {
      long column = LESSER(v * LANES, last_column);
      Numbers result = finish(all->open[place * pieces + v], op, count);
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
    for (long i = places.begin * pieces; i < places.end * pieces; i++) {
      Partial total = {all.open[i]};
      Partial more = {next.open[i]};
      join(&total, &more);
      all.open[i] = total.value;
    }
    EACH_OF_SHARE (i, places) all.counts[i] |= next.counts[i];
  }
  all.first = places.begin;
  all.places = places.end - places.begin;
  all.open += places.begin * pieces;
  all.counts += places.begin;
  store_places(job, &all, find_matrix(&job->grid, &job->dst, 0));
}
