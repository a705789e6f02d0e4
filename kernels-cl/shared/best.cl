// Picks the few smallest keys of a list as it is read, and never stores the others.
//
// The file that includes this one defines KEY, an unsigned type; PIECES, the vectors that a
// work-item of the gpu profile reads in a turn; and afterwards `load_keys`. It may set
// COSTLY_KEYS, if a CPU should never load one twice.

#include "shared/lanes.cl"
#include "shared/ranks.cl"

#ifndef COSTLY_KEYS
#define COSTLY_KEYS 0
#endif

typedef VECTOR(KEY) Keys;
#define LAST_KEY ((KEY)-1)

// Lanes from `end` on may hold anything, and are not read.
typedef struct Source Source;
INLINE Keys load_keys(const Source *source, long column, long end);

// Both profiles first bound the keys that are worth a closer look. They deal a stretch of keys into
// classes and keep the least of each: if `wanted` of those are at most some key, so is the last one
// wanted. With twice as many classes as that, few others are.

#if GPU

// The classes are ranked in up to four sets of this many, since that takes the square of their
// number. Each set gives a bound for its part of what is wanted, and the largest serves for all.
#define SET 64

typedef struct {
  uint4 least[(GROUP + 3) / 4];
  uint4 bounds;
  int listed;
} PickState;

#define LOW_BITS (8 * (int)sizeof(KEY) - 32)

INLINE int set_bits(int classes) { return (classes > SET) + (classes > 2 * SET); }

// Goes by the keys' high 32 bits. Neighbouring work-items are in different sets.
INLINE KEY lower_the_bound(local PickState *pick, KEY mine, int wanted, int classes) {
  local uint *least = (local uint *)pick->least;
  int bits = set_bits(classes);
  int own = LOCAL_ID & (classes - 1);
  if (classes)
    atomic_min(least + (own & ((1 << bits) - 1)) * SET + (own >> bits), (uint)(mine >> LOW_BITS));
  BARRIER();
  if (LOCAL_ID < classes) {
    int set = LOCAL_ID / SET;
    int4 level = (int4)0;
    for (int i = 0; i < (classes >> bits) / 4; i++)
      level -= pick->least[set * (SET / 4) + i] <= (uint4)least[LOCAL_ID];
    if ((level.x + level.y + level.z + level.w) << bits >= wanted)
      atomic_min((local uint *)&pick->bounds + set, least[LOCAL_ID]);
  }
  BARRIER();
  uint4 bounds = pick->bounds;
  uint bound = GREATER(GREATER(bounds.x, bounds.y), GREATER(bounds.z, bounds.w));
  return ((KEY)bound << LOW_BITS) + (((KEY)1 << LOW_BITS) - 1);
}

// Leaves up to `wanted` (at most MOST_PICKED) of [begin, end) in `ranks`, sorted, and gives their
// number. Keys that beat the last so far are listed; when the list is full it is sorted and cut
// back, and those that found no room try again.
INLINE int find_best(const Source *source, long begin, long end, int wanted, local Ranks *ranks,
                     local PickState *pick) {
  KEY last_key = LAST_KEY;
  uint last_position = UINT_MAX, waiting = UINT_MAX;
  int count, classes = GROUP < 4 || wanted > GROUP ? 0 : LESSER(4 << highest_bit(wanted), GROUP);
  BARRIER();
  ((local uint *)pick->least)[LOCAL_ID] = UINT_MAX;
  if (LOCAL_ID == 0) {
    pick->listed = 0;
    pick->bounds = REINTERPRET(uint4, (int4)(0, 1, 2, 3) < (int4)(1 << set_bits(classes)));
  }
  BARRIER();
  do {
    LANES_OF(KEY) keys[PIECES];
    KEY least = LAST_KEY;
    uint turned_away = 0;
    UNROLLED for (int i = 0; i < PIECES; i++) {
      long column = begin + (i * GROUP + LOCAL_ID) * LANES;
      int lanes = lanes_before(end, column);
      waiting &= ~(((1u << LANES) - (1u << lanes)) << (i * LANES));
      keys[i].vector = (Keys)LAST_KEY;
      if (!(waiting >> (i * LANES) & ((1u << LANES) - 1))) continue;
      keys[i].vector = load_keys(source, column, end);
      if (RARELY(lanes < LANES))
        keys[i].vector |= CONVERT(KEY, lane_numbers()) >= (Keys)lanes ? (Keys)LAST_KEY : (Keys)0;
      UNROLLED for (int lane = 0; lane < LANES; lane++)
        least = LESSER(least, keys[i].lane[lane]);
    }
    KEY bound = lower_the_bound(pick, least, wanted, classes);
    if (bound < last_key) {
      last_key = bound;
      last_position = UINT_MAX;
    }
    if (least <= last_key) {
      UNROLLED for (int i = 0; i < PIECES * LANES; i++) {
        KEY key = keys[i / LANES].lane[i % LANES];
        if (key > last_key) continue;
        uint position = (uint)begin + (i / LANES * GROUP + LOCAL_ID) * LANES + i % LANES;
        if (!(waiting >> i & 1) || (key == last_key && position > last_position)) continue;
        int place = atomic_inc(&pick->listed);
        if (place < RANKS) set_rank(ranks, place, key, position);
        turned_away |= (uint)(place >= RANKS) << i;
      }
    }
    BARRIER();
    count = pick->listed;
    bool is_full = count > RANKS;
    waiting = is_full ? turned_away : UINT_MAX;
    begin += is_full ? 0 : GROUP * PIECES * LANES;
    sort_distinct(ranks, is_full || begin >= end ? LESSER(count, RANKS) : 0);
    if (is_full) {
      last_key = (KEY)ranks->keys[wanted - 1];
      last_position = ranks->positions[wanted - 1];
      if (LOCAL_ID == 0) pick->listed = wanted;
    }
    BARRIER();
  } while (begin < end);
  return LESSER(count, wanted);
}

#else

typedef struct {
  Keys least[(MOST_PICKED + 64) / LANES];
} PickState;

INLINE int class_vectors(int wanted) { return (wanted + LESSER(wanted, 64) + LANES - 1) / LANES; }

INLINE KEY least_lane(Keys keys) {
  LANES_OF(KEY) each = {keys};
  KEY least = LAST_KEY;
  UNROLLED for (int i = 0; i < LANES; i++)
    least = LESSER(least, each.lane[i]);
  return least;
}

// The least key that `wanted` of these are at most.
INLINE KEY nth_least(local const Keys *keys, int vectors, int wanted) {
  local const KEY *each = (local const KEY *)keys;
  Keys bounds = (Keys)LAST_KEY;
  for (int v = 0; v < vectors; v++) {
    Keys level = (Keys)0;
    for (int i = 0; i < vectors * LANES; i++) level += (Keys)each[i] <= keys[v] ? (Keys)1 : (Keys)0;
    bounds = LESSER(bounds, level >= (Keys)wanted ? keys[v] : (Keys)LAST_KEY);
  }
  return least_lane(bounds);
}

// For a stretch of whole vectors, which has a key for every class.
INLINE KEY find_bound(const Source *source, long begin, long end, int wanted, int vectors,
                      local PickState *pick) {
  for (int v = 0; v < vectors; v++) pick->least[v] = (Keys)LAST_KEY;
  for (int v = 0; begin < end; begin += LANES, v = v + 1 < vectors ? v + 1 : 0) {
    Keys keys = load_keys(source, begin, begin + LANES);
    pick->least[v] = LESSER(pick->least[v], keys);
  }
  return nth_least(pick->least, vectors, wanted);
}

// The same, with a heap of the best so far. Nearly every vector holds nothing that beats its last,
// so a stretch is bounded only at the start, and while the keys keep getting better.
INLINE int find_best(const Source *source, long begin, long end, int wanted, local Ranks *ranks,
                     local PickState *pick) {
  int count = 0, taken = wanted, vectors = class_vectors(wanted);
  KEY last_key = LAST_KEY;
  for (long column = begin, stop; column < end;) {
    stop = LESSER(column + 256 * LANES * vectors, end);
    long whole = column + (stop - column) / LANES * LANES;
    if (!COSTLY_KEYS && taken >= wanted && whole - column >= 2 * vectors * LANES) {
      KEY bound = find_bound(source, column, whole, wanted, vectors, pick);
      last_key = LESSER(last_key, bound);
    }
    for (taken = 0; column < stop; column += LANES) {
      while (column + LANES < stop &&
             !ANY(load_keys(source, column, column + LANES) <= (Keys)last_key))
        column += LANES;
      LANES_OF(KEY) keys = {load_keys(source, column, stop)};
      uint hits = lane_bits(CONVERT(int, keys.vector <= (Keys)last_key));
      for (hits &= (1u << lanes_before(stop, column)) - 1; hits; hits &= hits - 1) {
        int i = lowest_bit(hits);
        if (count < wanted) {
          set_rank(ranks, count++, keys.lane[i], (uint)(column + i));
          if (count == wanted) make_heap(ranks, count);
        } else if (keys.lane[i] < ranks->keys[0]) {
          sift_down(ranks, count, 0, keys.lane[i], (uint)(column + i));
        }
        taken++;
        // A later key that ties with the last one loses.
        if (count == wanted) last_key = LESSER(last_key, (KEY)GREATER(ranks->keys[0], 1) - 1);
      }
    }
  }
  if (count < wanted) make_heap(ranks, count);
  sort_heap(ranks, count);
  return count;
}

#endif

// Leaves a task's pairs, with each key at the top of its word. A share that is too short is padded
// with ones that sort last.
INLINE void store_picks(const Picking *picking, long task, local Ranks *ranks, int count) {
  for (int i = LOCAL_ID; i < picking->wanted; i += GROUP)
    ((global ulong2 *)picking->pairs)[task * picking->wanted + i] =
        i < count ? (ulong2)(ranks->keys[i] << (64 - 8 * sizeof(KEY)), (ulong)ranks->positions[i])
                  : (ulong2)ULONG_MAX;
}

INLINE void store_halves(const KeyHalves *keys, long at, int lanes, Uints high, Uints low) {
  store_ints((Address)(keys->high + at), 4, 0, lanes, AS(int, high));
  if (sizeof(KEY) > 4) store_ints((Address)(keys->low + at), 4, 0, lanes, AS(int, low));
}
