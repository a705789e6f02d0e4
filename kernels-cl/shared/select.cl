// Finds a few more than the `wanted` smallest 64-bit keys of each list, for sort.cl to order.
// Passes over ever lower digits narrow the bucket that holds the last wanted key, and do nothing
// once the keys up to that bucket fit in `capacity`. A group takes one share of one list.

#include "shared/grid.cl"
#include "shared/group.cl"

INLINE ulong key_in(const KeyHalves *keys, long at) {
  return upsample(keys->high[at], keys->wide ? keys->low[at] : 0);
}

INLINE ulong candidate(const Candidates *candidates, Share share, long i) {
  return key_in(&candidates->keys, share.list * candidates->shares.count + i);
}

INLINE void set_entry(Address entries, long at, bool wide, ulong key, ulong position) {
  if (wide)
    ((global ulong2 *)entries)[at] = (ulong2)(key, position);
  else
    ((global ulong *)entries)[at] = key | position;
}

KERNEL count_bucket(const CountBucket *p, long group) {
  local uint tally[1 << DIGIT_BITS];
  Share share = find_share(p->candidates.shares, group);
  Bucket bucket = REGION(Bucket, p->candidates.buckets)[share.list];
  long digits = p->digit.values;
  int used = bucket.settled ? 0 : (int)digits;
  if (bucket.settled) share.end = 0;
  for (int digit = LOCAL_ID; digit < used; digit += GROUP) tally[digit] = 0;
  BARRIER();
  EACH_OF_SHARE (i, share) {
    ulong key = candidate(&p->candidates, share, i);
    if ((key & bucket.known) == bucket.low) COUNT_ONE(&tally[key >> p->digit.shift & (digits - 1)]);
  }
  BARRIER();
  for (int digit = LOCAL_ID; digit < used; digit += GROUP)
    if (tally[digit])
      atomic_add(REGION(uint, p->counts) + share.list * digits + digit, tally[digit]);
}

// A group takes one list, and leaves its counts at zero for the next pass.
KERNEL narrow_bucket(const NarrowBucket *p, long group) {
  local ulong room[SCAN_ROOM];
  global Bucket *narrower = REGION(Bucket, p->buckets) + group;
  Bucket bucket = *narrower;
  GLOBAL_BARRIER();
  int digits = (int)p->digit.values, each = bucket.settled ? 0 : (digits + GROUP - 1) / GROUP;
  int begin = LOCAL_ID * each, end = LESSER(begin + each, digits);
  global uint *counts = REGION(uint, p->counts) + group * digits;
  ulong sum = 0, total;
  for (int digit = begin; digit < end; digit++) sum += counts[digit];
  ulong below = bucket.below + group_scan(room, sum, &total);
  for (int digit = begin; digit < end; digit++) {
    ulong through = below + counts[digit];
    if (below < (ulong)p->wanted && through >= (ulong)p->wanted) {
      narrower->low = bucket.low | (ulong)digit << p->digit.shift;
      narrower->known = ULONG_MAX << p->digit.shift;
      narrower->below = below;
      narrower->settled = through <= (ulong)p->capacity;
    }
    counts[digit] = 0;
    below = through;
  }
}

// Two 32-bit counters in a word: keys below the bucket, and keys in it.
#define IN_BUCKET (1ul << 32)

INLINE ulong classify(ulong key, Bucket bucket) {
  return (key < bucket.low ? 1 : 0) + ((key & bucket.known) == bucket.low ? IN_BUCKET : 0);
}

KERNEL count_chosen(const CountChosen *p, long group) {
  local ulong room[SCAN_ROOM];
  Share share = find_share(p->candidates.shares, group);
  Bucket bucket = REGION(Bucket, p->candidates.buckets)[share.list];
  ulong sum = 0;
  EACH_OF_SHARE (i, share) sum += classify(candidate(&p->candidates, share, i), bucket);
  sum = group_sum(room, sum);
  if (LOCAL_ID == 0) p->counts[group] = sum;
}

#define PER_ITEM (GPU ? 4 : 1)

// Writes entries: those below the bucket, then its own while there is room, each
// kind in order of position. So equal keys are settled by position, however many there are.
KERNEL collect_chosen(const CollectChosen *p, long group) {
  local ulong room[SCAN_ROOM];
  Share share = find_share(p->candidates.shares, group);
  Bucket bucket = REGION(Bucket, p->candidates.buckets)[share.list];
  bool wide = p->candidates.keys.wide;
  long list_start = share.list * p->capacity;
  ulong carry = 0;
  for (long i = LOCAL_ID; i < share.number; i += GROUP)
    carry += p->counts[group - share.number + i];
  carry = group_sum(room, carry) + bucket.below * IN_BUCKET;
  for (long base = share.begin; base < share.end; base += GROUP * PER_ITEM) {
    long first = base + LOCAL_ID * PER_ITEM;
    ulong mine[PER_ITEM], kinds[PER_ITEM], sum = 0, total;
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      mine[i] = first + i < share.end ? candidate(&p->candidates, share, first + i) : 0;
      kinds[i] = first + i < share.end ? classify(mine[i], bucket) : 0;
      sum += kinds[i];
    }
    ulong places = carry + group_scan(room, sum, &total);
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      long place = (long)(kinds[i] == IN_BUCKET ? places >> 32 : places & UINT_MAX);
      if (kinds[i] && place < p->capacity)
        set_entry(p->chosen, list_start + place, wide, mine[i], first + i);
      places += kinds[i];
    }
    carry += total;
  }
  // The places that stay free sort last.
  if (share.end < p->candidates.shares.count) return;
  for (long place = (long)(carry >> 32) + LOCAL_ID; place < p->capacity; place += GROUP)
    set_entry(p->chosen, list_start + place, wide, ULONG_MAX, ULONG_MAX);
}

// For lists so short that all their keys are kept.
KERNEL choose_all(const ChooseAll *p, long group) {
  Tile tile = find_tile(&p->grid, work_item(group));
  EACH_ROW (list, tile)
    EACH_PIECE (i, tile) {
      long at = list * p->grid.width + i;
      set_entry(p->chosen, at, p->keys.wide, key_in(&p->keys, at), i);
    }
}
