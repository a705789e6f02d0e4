// Picks the few smallest keys of a list as it is read, and never stores the others.
//
// The file that includes this one defines KEY, an unsigned type; PIECES, the vectors that a
// work-item of the gpu profile reads in a turn; and afterwards `load_keys`.

#include "shared/lanes.cl"
#include "shared/ranks.cl"

typedef VECTOR(KEY) Keys;
#define LAST_KEY ((KEY)-1)

// Lanes from `end` on may hold anything, and are not read.
typedef struct Source Source;
INLINE Keys load_keys(const Source *source, long column, long end);

#if GPU

// Leaves up to `wanted` (at most MOST_PICKED) of [begin, end) in `ranks`, sorted, and gives their
// number. Keys that beat the last so far are listed; when the list is full it is sorted and cut
// back, and those that found no room try again.
INLINE int find_best(const Source *source, long begin, long end, int wanted, local Ranks *ranks,
                     local int *listed) {
  KEY last_key = LAST_KEY;
  uint last_position = UINT_MAX, waiting = UINT_MAX;
  int count;
  BARRIER();
  if (SEAT == 0) *listed = 0;
  BARRIER();
  do {
    LANES_OF(KEY) keys[PIECES];
    UNROLLED for (int i = 0; i < PIECES; i++) {
      bool reads = waiting >> (i * LANES) & ((1u << LANES) - 1);
      keys[i].vector = load_keys(source, begin + (i * GROUP + SEAT) * LANES, reads ? end : 0);
    }
    uint left = (uint)(end - begin), turned_away = 0;
    UNROLLED for (int i = 0; i < PIECES * LANES; i++) {
      uint at = (i / LANES * GROUP + SEAT) * LANES + i % LANES;
      KEY key = keys[i / LANES].lane[i % LANES];
      if (key > last_key || !(waiting >> i & 1) || at >= left) continue;
      if (key == last_key && (uint)begin + at > last_position) continue;
      int place = atomic_inc(listed);
      if (place < RANKS) set_rank(ranks, place, key, (uint)begin + at);
      turned_away |= (uint)(place >= RANKS) << i;
    }
    BARRIER();
    count = *listed;
    bool is_full = count > RANKS;
    waiting = is_full ? turned_away : UINT_MAX;
    begin += is_full ? 0 : GROUP * PIECES * LANES;
    int sorted = is_full || begin >= end ? LESSER(count, RANKS) : 0;
    sort_ranks(ranks, sorted, sorted);
    if (is_full) {
      last_key = (KEY)ranks->keys[wanted - 1], last_position = ranks->positions[wanted - 1];
      if (SEAT == 0) *listed = wanted;
    }
    BARRIER();
  } while (begin < end);
  return LESSER(count, wanted);
}

#else

// The same, with a heap of the best so far. Nearly every vector holds nothing that beats its last.
INLINE int find_best(const Source *source, long begin, long end, int wanted, local Ranks *ranks,
                     local int *listed) {
  int count = 0;
  KEY last_key = LAST_KEY;
  for (long column = begin; column < end; column += LANES) {
    if (count == wanted)
      while (column + LANES < end &&
             !ANY(load_keys(source, column, column + LANES) < (Keys)last_key))
        column += LANES;
    LANES_OF(KEY) keys = {load_keys(source, column, end)};
    Keys bits = CONVERT(KEY, (Uints)1 << AS(uint, lane_numbers()));
    ulong hits = sum_lanes(CONVERT(ulong, keys.vector <= (Keys)last_key ? bits : (Keys)0));
    for (hits &= (1ul << lanes_before(end, column)) - 1; hits; hits &= hits - 1) {
      int i = lowest_bit(hits);
      if (count < wanted) {
        set_rank(ranks, count++, keys.lane[i], (uint)(column + i));
        if (count < wanted) continue;
        make_heap(ranks, count);
      } else if (keys.lane[i] < last_key) {
        sift_down(ranks, count, 0, keys.lane[i], (uint)(column + i));
      }
      last_key = (KEY)ranks->keys[0];
    }
  }
  if (count < wanted) make_heap(ranks, count);
  sort_heap(ranks, count);
  return count;
}

#endif

// Leaves a task's pairs. A share that is too short is padded with ones that sort last.
INLINE void store_picks(const Picking *picking, long task, local Ranks *ranks, int count) {
  for (int i = SEAT; i < picking->wanted; i += GROUP)
    ((global ulong2 *)picking->pairs)[task * picking->wanted + i] =
        i < count ? (ulong2)(ranks->keys[i], (ulong)ranks->positions[i]) : (ulong2)ULONG_MAX;
}

INLINE void store_halves(const KeyHalves *keys, long at, int lanes, Uints high, Uints low) {
  store_ints((Address)(keys->high + at), 4, 0, lanes, AS(int, high));
  if (sizeof(KEY) > 4) store_ints((Address)(keys->low + at), 4, 0, lanes, AS(int, low));
}
