// Reduces scalars into their places with no sort, for the cpu profile. A work-item goes through
// each line of its tile in order, and every place keeps the unfinished nodes of its own tree
// (tree_order.cl). Several may share one line, each with a part of the places.
//
// -D SUM or EXTREME

#include "shared/codec.cl"
#include "shared/grid.cl"
#include "shared/index.cl"

typedef struct {
  Numbers recent;  // the terms since the last full node; for EXTREME, all of them
  UNSIGNED count;
} Slot;

// One line, and the places from `first` on that this work-item keeps.
typedef struct {
  Address dst, index, src;
  long first, places;
  global Slot *slots;
  global Numbers *waiting;
} Line;

// Hands a full node up, and so on while that fills the next. A place's `waiting` has one for each
// level, which holds nothing until it is needed.
INLINE void carry(global Slot *slot, global Numbers *waiting) {
  Numbers full = slot->recent;
  slot->recent = NO_TERMS;
  for (UNSIGNED nodes = slot->count / FAN;; nodes /= FAN, waiting++) {
    *waiting = full = nodes % FAN == 1 ? full : plus(*waiting, full);
    if (nodes % FAN != 0) return;
  }
}

INLINE void take_term(const ScatterScalars *p, const Line *line, long place, Numbers term) {
  global Slot *slot = line->slots + place;
#if defined(SUM) && defined(F32)
  // The same as below, with one load and one store.
  float2 both = *(global float2 *)slot;
  both.x += term;
  uint2 next = REINTERPRET(uint2, both) + (uint2)(0, 1);
  *(global uint2 *)slot = next;
  if (RARELY(next.y % FAN == 0)) carry(slot, line->waiting + place * p->levels);
#elif defined(SUM)
  slot->recent = plus(slot->recent, term);
  if (RARELY(++slot->count % FAN == 0)) carry(slot, line->waiting + place * p->levels);
#else
  term = oriented(term, p->action.op);
  if (RARELY(!(term <= slot->recent) | !slot->count))
    slot->recent = slot->count ? maximum(slot->recent, term) : term, slot->count = 1;
#endif
}

#define BURST 4

// Both ways give the first bad position.
INLINE long take_all(const ScatterScalars *p, const Line *line, long size, uint stored) {
  RowIndex rules = p->rules;
  Address index = line->index, src = line->src;
  long index_step = rules.list.step, src_step = p->src_step, count = p->count;
  for (long i = 0; i < count; i++, index += index_step, src += src_step) {
    // A load that follows a store may have to wait for its address, so these go first.
    for (; i + BURST < count; i += BURST, index += BURST * index_step, src += BURST * src_step) {
      ulong rows[BURST];
      Numbers terms[BURST];
      bool are_inside = true;
      UNROLLED for (int j = 0; j < BURST; j++) {
        rows[j] = load_index(index + j * index_step, size);
        terms[j] = decode(load_as(stored, src + j * src_step, SIZE, 0, 1));
        are_inside &= rows[j] < (ulong)rules.height;
      }
      if (RARELY(!are_inside)) break;
      UNROLLED for (int j = 0; j < BURST; j++)
        take_term(p, line, rows[j], terms[j]);
    }
    long row = load_index(index, size);
    if (RARELY((ulong)row >= (ulong)rules.height)) {
      if (is_bad_index(&rules, row)) return i;
      if ((row = wrapped(&rules, row)) < 0) continue;
    }
    take_term(p, line, row, decode(load_as(stored, src, SIZE, 0, 1)));
  }
  return NONE_FOUND;
}

#define BATCH 1024

#define LEAD 48

// For places beyond the cache. A batch of its own terms is picked with no branch, and fetched
// early.
INLINE long take_own(const ScatterScalars *p, const Line *line, long size, uint stored) {
  RowIndex rules = p->rules;
  long index_step = rules.list.step, src_step = p->src_step, count = p->count;
  for (long begin = 0; begin < count; begin += BATCH) {
    uint places[BATCH + 1], terms[BATCH + 1], taken = 0;
    for (long i = begin; i < LESSER(begin + BATCH, count); i++) {
      long row = load_index(line->index + i * index_step, size);
      if (RARELY((ulong)row >= (ulong)rules.height)) {
        if (is_bad_index(&rules, row)) return i;
        row = wrapped(&rules, row);
      }
      ulong place = (ulong)row - line->first;
      places[taken] = (uint)place, terms[taken] = (uint)(i - begin),
      taken += place < (ulong)line->places;
    }
    for (uint i = 0; i < LESSER(taken, LEAD); i++) PREFETCH(line->slots + places[i]);
    for (uint i = 0; i < taken; i++) {
      PREFETCH(line->slots + places[LESSER(i + LEAD, taken - 1)]);
      take_term(p, line, places[i],
                decode(load_as(stored, line->src + (begin + terms[i]) * src_step, SIZE, 0, 1)));
    }
  }
  return NONE_FOUND;
}

// The loops are a few instructions long, so what they ask of each term is made constant.
INLINE long take_terms(const ScatterScalars *p, const Line *line) {
  long size = p->rules.list.size;
  if (p->action.from != OWN_TYPE) return take_own(p, line, size, p->action.from);
  if (p->is_far) return size == 8 ? take_own(p, line, 8, OWN_TYPE) : take_own(p, line, 4, OWN_TYPE);
  return size == 8 ? take_all(p, line, 8, OWN_TYPE) : take_all(p, line, 4, OWN_TYPE);
}

// For places that have no full node, which the compiler takes a vector at a time.
INLINE bool add_plainly(global Numbers *restrict dst, global Slot *restrict slots, long count,
                        Numbers alpha) {
  UNSIGNED counts = 0, untouched = 0;
  for (long i = 0; i < count; i++) counts |= slots[i].count, untouched |= slots[i].count - 1;
  if (counts >= FAN) return false;
  if (untouched < FAN)
    for (long i = 0; i < count; i++) dst[i] = add_scaled(alpha, slots[i].recent, dst[i]);
  else
    _Pragma("unroll 4") for (long i = 0; i < count; i++) *
        (slots[i].count ? dst + i : &slots[i].recent) = add_scaled(alpha, slots[i].recent, dst[i]);
  return true;
}

INLINE void store_places(const ScatterScalars *p, const Line *line) {
  Numbers alpha = from_bits(p->action.alpha);
  bool is_plain = p->action.op == OP_ADD && p->action.to == OWN_TYPE && p->dst_step == SIZE;
  for (long begin = 0; begin < line->places; begin += BATCH) {
    long end = LESSER(begin + BATCH, line->places);
    if (is_plain && add_plainly((global Numbers *)line->dst + line->first + begin,
                                line->slots + begin, end - begin, alpha))
      continue;
    for (long place = begin; place < end; place++) {
      UNSIGNED count = line->slots[place].count;
      if (count == 0) continue;
      Numbers sum = line->slots[place].recent;
#ifdef SUM
      Numbers nodes = NO_TERMS;
      for (int level = highest_bit(count) / FAN_BITS; level > 0; level--)
        if ((count >> (level * FAN_BITS)) % FAN != 0)
          nodes = plus(nodes, line->waiting[place * p->levels + level - 1]);
      sum = plus(nodes, sum);
#endif
      Address dst = line->dst + (line->first + place) * p->dst_step;
      Numbers old = decode(load_as(p->action.to, dst, SIZE, 0, 1));
      store_as(p->action.to, dst, SIZE, 0, 1,
               encode(apply(p->action.op, alpha, finish(sum, p->action.op, count), old)));
    }
  }
}

// A single line is checked on the way, since every work-item sees all of it before it writes.
KERNEL scatter_scalars(const ScatterScalars *p, long group) {
  if (is_stopped(p->gate)) return;
  const Grid *grid = &p->grid;
  long number = group, part = split_off(&number, p->parts);
  Tile tile = find_tile(grid, number);
  Matrix dst = find_matrix(grid, &p->dst, tile.outer),
         index = find_matrix(grid, &p->index, tile.outer),
         src = find_matrix(grid, &p->src, tile.outer);
  EACH_ROW (row, tile)
    EACH_PIECE (column, tile) {
      Line line = {cell(dst, row, column),
                   cell(index, row, column),
                   cell(src, row, column),
                   part * p->room,
                   LESSER(p->room, p->rules.height - part * p->room),
                   (global Slot *)p->slots + group * p->room,
                   (global Numbers *)p->waiting + group * p->room * p->levels};
      for (long i = 0; i < line.places; i++)
        line.slots[i].count = 0, line.slots[i].recent = NO_TERMS;
      long found = take_terms(p, &line);
      if (found == NONE_FOUND)
        store_places(p, &line);
      else if (group == 0 && p->check.call)
        report(p->check, 0, found,
               load_index(line.index + found * p->rules.list.step, p->rules.list.size),
               p->rules.height, 0);
    }
}
