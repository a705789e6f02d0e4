// cpu: scans and counted reductions of groups, with no sort, and with the bits that sorting would
// give.
//
// A work-item takes one vector of features, and goes through all the terms in order. It joins each
// to the open block of its group, and a full block goes into the group's tree (open_tree.cl). The
// lanes of a vector may lie any distance apart, so this also serves terms that run along the last
// axis. Where there are fewer vectors than threads, each work-item takes only a part of the groups.
//
// -D a mode of reductions/table.cl that has `start_identity`

#include "shared/index_batches.cl"
#include "shared/open_tree.cl"

typedef struct {
  Partial open;
  // The terms so far, and in each lane those of them that were not skipped.
  Uints present;
  uint terms;
} Running;

// A scan also keeps the join of each group's full blocks.
typedef struct {
  Running running;
  Partial earlier;
} Scanning;

// If this fails to compile, the host would allocate too little.
typedef char
    HostHasRoomForEachGroup[sizeof(Scanning) <= 3 * (2 + ROOM_FOR_EXTRAS) * LANES * 8 ? 1 : -1];

// Copying the whole struct would also write its padding, which is not initialised.
INLINE void keep_partial(global Partial *to, const Partial *from) {
  COPY_FIELD(value, 0);
  EACH_FIELD(COPY_FIELD, COPY_FIELD, COPY_FIELD);
}

// The vector of one row, at any step. A ragged one has fewer `lanes`.
INLINE Numbers load_lanes(Matrix x, long row, int lanes) {
  if (IS_FOREIGN(x.stored)) return load_data(x, row, 0, 0, lanes);
  LANES_OF(NUMBER) each;
  UNROLLED for (int i = 0; i < LANES; i++)
    each.lane[i] = *(global NUMBER *)cell(x, row, LESSER(i, lanes - 1));
  return each.vector;
}

INLINE void store_lanes(Matrix out, long row, int lanes, Numbers x) {
  if (IS_FOREIGN(out.stored)) {
    store_data(out, row, 0, 0, lanes, x);
    return;
  }
  LANES_OF(NUMBER) each = {x};
  UNROLLED for (int i = 0; i < LANES; i++)
    if (LANES == 1 || i < lanes) *(global NUMBER *)cell(out, row, i) = each.lane[i];
}

// One vector of features, for all the terms.
typedef struct {
  Matrix x, out;
  int lanes;
  // Its part of the groups. `states` and `nodes` start with the first of those.
  long first, groups;
  Address states;
  PartialRows nodes;
} Line;

OUTLINED void close_block(const RunGroups *p, const Line *line, long id, global Running *running,
                          bool scans) {
  Partial node = running->open;
  Partial none;
  start_identity(&none);
  keep_partial(&running->open, &none);
  global Scanning *state = (global Scanning *)running;
  if (scans && running->terms <= node_size(2)) {
    // Until then `earlier` is the only open node, so a small group never touches its rows of nodes.
    Partial earlier = state->earlier;
    if (running->terms == node_size(2)) store_partial(line->nodes, id * p->levels, 0, &earlier);
    join(&earlier, &node);
    keep_partial(&state->earlier, &earlier);
    if (running->terms < node_size(2)) return;
  }
  add_block(line->nodes, id * p->levels, 0, running->terms / FAN, &node);
  if (!scans) return;
  close_tree(line->nodes, id * p->levels, 0, running->terms, &node);
  keep_partial(&state->earlier, &node);
}

INLINE Numbers result_so_far(const Partial *earlier, const Running *running, long op,
                             Numbers empty) {
  Partial total;
  set_partial(&total, earlier);
  join(&total, &running->open);
  // A sum of nothing but skipped terms is already what an empty one gives.
  Flags is_empty = HAS(ADDS_TERMS) && FLOATING ? (Flags)(running->terms ? 0 : -1)
                                               : CONVERT(FLAG, running->present == (Uints)0);
  return is_empty ? empty : result_of(&total, op, 1, 0);
}

// What is the same for all the terms. Functions take it by value, so that it stays in registers,
// and so that a loop can be compiled for constants.
typedef struct {
  bool scans, is_exclusive;
  Matrix x, out;
  int lanes;
  Flags skips;
  Address states;
  long op;
  Numbers empty;
} Taking;

INLINE global Scanning *state_of(Taking taking, long id) {
  return (global Scanning *)(taking.states +
                             id * (taking.scans ? sizeof(Scanning) : sizeof(Running)));
}

INLINE void take_term(const RunGroups *p, const Line *line, Taking taking, long id, long i,
                      Numbers value) {
  global Scanning *state = state_of(taking, id);
  Running running = state->running;
  Partial earlier;
  if (taking.scans) earlier = state->earlier;
  if (taking.is_exclusive)
    store_lanes(taking.out, i, taking.lanes,
                result_so_far(&earlier, &running, taking.op, taking.empty));
  Flags is_missing = is_nan(value) & taking.skips;
  Matrix no_factors = {0, 0, 0, 0};
  Partial term;
  start_partial(&term, value, no_factors, i, taking.op);
  leave_out(&term, is_missing);
  join(&running.open, &term);
  keep_partial(&state->running.open, &running.open);
  // The compiler would update both counts in one vector, which delays the branch on this one.
  if (!HAS(ASSOCIATIVE)) *(global volatile uint *)&state->running.terms = ++running.terms;
  if (!(taking.scans && HAS(ADDS_TERMS) && FLOATING))
    state->running.present = running.present += (Uints)1 - (CONVERT(uint, is_missing) & 1u);
  if (!HAS(ASSOCIATIVE) && RARELY(running.terms % FAN == 0)) {
    close_block(p, line, id, &state->running, taking.scans);
    start_identity(&running.open);
    if (taking.scans) earlier = state->earlier;
  }
  if (taking.scans && !taking.is_exclusive) {
    // This shows the compiler that there is a term.
    running.terms |= 1;
    store_lanes(taking.out, i, taking.lanes,
                result_so_far(&earlier, &running, taking.op, taking.empty));
  }
}

// A load that follows a store may have to wait for its address, so this many terms are loaded
// before any is stored.
#define BURST 4

// Takes whole bursts of the batch that starts at term `begin`, and gives the number of their terms.
INLINE long take_bursts(const RunGroups *p, const Line *line, Taking taking, const Batch *batch,
                        long begin, bool skips) {
  taking.skips = (Flags)(skips ? -1 : 0);
  taking.is_exclusive = false;
  taking.x.base = cell(taking.x, begin, 0);
  taking.x.row = taking.out.row = SIZE;
  taking.x.stored = taking.out.stored = OWN_TYPE;
  long n = 0;
  ROLLED for (long listed = batch->count; n + BURST <= listed; n += BURST) {
    long ids[BURST], positions[BURST];
    Numbers values[BURST];
    UNROLLED for (int j = 0; j < BURST; j++) {
      ids[j] = batch->places[n + j];
      positions[j] = batch->positions[n + j];
      values[j] = load_lanes(taking.x, positions[j], 1);
      PREFETCH(state_of(taking, batch->places[n + j + LEAD]));
    }
    PREFETCH(cell(taking.x, positions[0] + BATCH / 2, 0));
    if (taking.scans) PREFETCH(cell(taking.out, begin + positions[0] + BATCH / 2, 0));
    UNROLLED for (int j = 0; j < BURST; j++)
      take_term(p, line, taking, ids[j], begin + positions[j], values[j]);
  }
  return n;
}

// Gives the position of the first bad id.
INLINE long take_terms(const RunGroups *p, const Line *line, bool scans) {
  long state_size = scans ? sizeof(Scanning) : sizeof(Running);
  Partial none;
  start_identity(&none);
  for (long id = 0; id < line->groups; id++) {
    global Running *running = (global Running *)(line->states + id * state_size);
    keep_partial(&running->open, &none);
    running->present = (Uints)0;
    running->terms = 0;
    if (scans) keep_partial(&((global Scanning *)running)->earlier, &none);
  }
  Taking taking = {scans,
                   scans && p->is_exclusive,
                   line->x,
                   line->out,
                   LANES == 1 ? 1 : line->lanes,
                   (Flags)(line->x.stored & STORED_GAPS ? -1 : 0),
                   line->states,
                   p->op,
                   from_bits(p->empty)};
  // Only the codec's presence needs to know of gaps, so other terms keep their own code.
  if (!(taking.x.stored & STORED_PRESENCE)) taking.x.stored &= ~STORED_GAPS;
  // The loop for one dense column of floats is short enough to gain from constants.
  bool is_dense = line->x.row == SIZE && (!scans || line->out.row == SIZE);
  bool are_own = taking.x.stored == OWN_TYPE && line->out.stored == OWN_TYPE;
  bool takes_bursts = LANES == 1 && FLOATING && is_dense && are_own && !taking.is_exclusive;
  Batch batch;
  for (long begin = 0; begin < p->terms; begin += BATCH) {
    long count = LESSER(BATCH, p->terms - begin);
    long found = list_batch(&p->ids, line->first, line->groups, list_item(p->ids.list, begin),
                            count, &batch);
    if (found != NONE_FOUND) return begin + found;
    // Terms of no group are not listed, so they keep this.
    if (scans && batch.count < count)
      for (long i = begin; i < begin + count; i++)
        store_lanes(line->out, i, line->lanes, from_bits(p->empty));
    long n = 0;
    if (takes_bursts && line->x.stored & STORED_GAPS)
      n = take_bursts(p, line, taking, &batch, begin, true);
    else if (takes_bursts && scans)
      n = take_bursts(p, line, taking, &batch, begin, false);
    ROLLED for (; n < batch.count; n++) {
      long i = begin + batch.positions[n];
      if (LANES == 1) PREFETCH(state_of(taking, batch.places[n + LEAD]));
      take_term(p, line, taking, batch.places[n], i, load_lanes(taking.x, i, taking.lanes));
    }
  }
  return NONE_FOUND;
}

INLINE void store_totals(const RunGroups *p, const Line *line, Matrix counts) {
  for (long id = 0; id < line->groups; id++) {
    global const Running *running = (global const Running *)line->states + id;
    Partial total = running->open;
    if (running->terms >= FAN) close_tree(line->nodes, id * p->levels, 0, running->terms, &total);
    store_lanes(line->out, line->first + id, line->lanes,
                result_of(&total, p->op, running->terms, p->ddof));
    store_longs(cell(counts, line->first + id, 0), counts.column, 0, line->lanes,
                CONVERT(long, running->present));
  }
}

// A scan's ids have been checked. A reduction checks them on the way, and writes only scratch
// memory: its values to `out`, and their counts.
KERNEL run_groups(const RunGroups *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  Share share = find_share(p->lines, p->parts > 1 ? 0 : group);
  long first = p->parts > 1 ? group * p->room : 0;
  long rows = p->room * p->levels;
  PartialRows nodes = {(global Numbers *)p->nodes.values + group * rows * (1 + EXTRAS), 0, 1};
  EACH_OF_SHARE (number, share) {
    Tile tile = find_tile(grid, number);
    long column = tile.piece * LANES;
    Line line = {find_data(grid, &p->x, tile.outer),
                 find_data(grid, &p->out, tile.outer),
                 lanes_before(grid->width, column),
                 first,
                 LESSER(p->room, p->ids.height - first),
                 p->states + group * p->state_bytes,
                 nodes};
    line.x.base += column * line.x.column;
    line.out.base += column * line.out.column;
    if (!p->counts.size) {
      take_terms(p, &line, true);
      continue;
    }
    long found = take_terms(p, &line, false);
    if (found != NONE_FOUND) {
      if (number == 0 && first == 0 && p->check.call)
        report(p->check, 0, found, index_at(&p->ids, found), p->ids.height, 0);
      return;
    }
    Matrix counts = find_matrix(grid, &p->counts.at, tile.outer);
    counts.base += column * counts.column;
    store_totals(p, &line, counts);
  }
}
