// Short lists in local memory, ordered by key and then by position.

#include "shared/group.cl"

INLINE bool goes_before(ulong key, uint position, ulong other_key, uint other_position) {
  return (key < other_key) | ((key == other_key) & (position < other_position));
}

typedef struct {
  ulong keys[RANKS];
  uint positions[RANKS];
} Ranks;

INLINE void set_rank(local Ranks *ranks, int at, ulong key, uint position) {
  ranks->keys[at] = key;
  ranks->positions[at] = position;
}

#if GPU

// Sorts the first `count` in runs of `each`, which is a power of two or all of them. This bitonic
// network only ever moves the greater one up, so it needs no padding. It ends with a barrier.
INLINE void sort_ranks(local Ranks *ranks, int count, int each) {
  int size = 2, step = 1;
  do {
    for (int i = LOCAL_ID, low; (low = 2 * i - (i & (step - 1))) < count; i += GROUP) {
      int high = 2 * step == size ? low ^ (size - 1) : low + step;
      if (high >= count) continue;
      ulong key = ranks->keys[high], other_key = ranks->keys[low];
      uint position = ranks->positions[high], other_position = ranks->positions[low];
      if (!goes_before(key, position, other_key, other_position)) continue;
      set_rank(ranks, low, key, position);
      set_rank(ranks, high, other_key, other_position);
    }
    BARRIER();
    step /= 2;
    if (step == 0) {
      step = size;
      size *= 2;
    }
  } while (size < 2 * each);
}

// Up to this many pairs are sorted by counting, which has no steps to wait for.
#define FEW_RANKS LESSER(GROUP, 256)

// Adds to `lower[i]` the number of keys that are less than key i. Several work-items share that.
INLINE void count_lower_keys(local Ranks *ranks, int count, local uint *lower) {
  int bits = highest_bit(2 * count - 1);
  int own = LOCAL_ID & ((1 << bits) - 1);
  if (own >= count) return;
  int each = ((count << bits) + GROUP - 1) / GROUP;
  int begin = (LOCAL_ID >> bits) * each;
  local const ulong *others = ranks->keys + begin;
  int left = LESSER(each, count - begin);
  ulong key = ranks->keys[own];
  uint found = 0;
  ROLLED for (; left >= 8; left -= 8, others += 8) {
    ulong held[8];
    UNROLLED for (int i = 0; i < 8; i++)
      held[i] = others[i];
    UNROLLED for (int i = 0; i < 8; i++)
      found += held[i] < key;
  }
  ROLLED for (; left > 0; left--)
    found += *others++ < key;
  atomic_add(lower + own, found);
}

// For pairs that all differ. Of a few, each counts the lower keys, and then the lower positions
// among those that tie with it. The counts lie in the ranks, past the end of the pairs.
INLINE void sort_distinct(local Ranks *ranks, int count) {
  bool are_few = count <= FEW_RANKS;
  bool has_one = are_few && LOCAL_ID < count;
  local uint *lower = ranks->positions + FEW_RANKS;
  local uint *ties = lower + FEW_RANKS;
  local uint *tied_positions = ties + FEW_RANKS;
  ulong key = 0;
  uint position = 0;
  uint first = 0;
  if (has_one) {
    key = ranks->keys[LOCAL_ID];
    position = ranks->positions[LOCAL_ID];
    lower[LOCAL_ID] = 0;
    ties[LOCAL_ID] = 0;
  }
  BARRIER();
  if (are_few && count) count_lower_keys(ranks, count, lower);
  BARRIER();
  if (has_one) {
    first = lower[LOCAL_ID];
    tied_positions[first + atomic_inc(ties + first)] = position;
  }
  BARRIER();
  if (has_one) {
    uint place = first;
    ROLLED for (uint i = 0; i < ties[first]; i++)
      place += tied_positions[first + i] < position;
    set_rank(ranks, place, key, position);
  }
  sort_ranks(ranks, are_few ? 0 : count, are_few ? 0 : count);
}

#else

// Puts one into a heap of `count` whose place `at` is free. The heap has its last on top.
INLINE void sift_down(local Ranks *ranks, int count, int at, ulong key, uint position) {
  for (int child; (child = 2 * at + 1) < count; at = child) {
    int other = LESSER(child + 1, count - 1);
    child += goes_before(ranks->keys[child], ranks->positions[child], ranks->keys[other],
                         ranks->positions[other]);
    if (!goes_before(key, position, ranks->keys[child], ranks->positions[child])) break;
    set_rank(ranks, at, ranks->keys[child], ranks->positions[child]);
  }
  set_rank(ranks, at, key, position);
}

INLINE void make_heap(local Ranks *ranks, int count) {
  for (int at = count / 2 - 1; at >= 0; at--)
    sift_down(ranks, count, at, ranks->keys[at], ranks->positions[at]);
}

INLINE void sort_heap(local Ranks *ranks, int count) {
  for (int last = count - 1; last > 0; last--) {
    ulong key = ranks->keys[last];
    uint position = ranks->positions[last];
    set_rank(ranks, last, ranks->keys[0], ranks->positions[0]);
    sift_down(ranks, last, 0, key, position);
  }
}

INLINE void sort_distinct(local Ranks *ranks, int count) {
  make_heap(ranks, count);
  sort_heap(ranks, count);
}

#endif
