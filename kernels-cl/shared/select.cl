// Finds a few more than the `wanted` smallest 64-bit keys of each list, for sort.cl to order.
// Passes over ever lower digits narrow the bucket that holds the last wanted key, and do nothing
// once the keys up to that bucket fit in `capacity`. A group takes one share of one list.

#define DIGITS 2048

// All zeros at the start.
typedef struct {
  ulong low;    // the bucket's lowest key
  ulong known;  // the bits that all of its keys share
  ulong below;  // how many keys lie below it
  ulong settled;
} Bucket;

KERNEL count_bucket(Shares shares, long shift, long digits, global const ulong *keys,
                    global const Bucket *buckets, global uint *counts) {
  local uint tally[DIGITS];
  Share share = group_share(shares);
  Bucket bucket = buckets[share.list];
  int used = bucket.settled ? 0 : (int)digits;
  if (bucket.settled) share.end = 0;
  keys += share.list * shares.count;
  for (int digit = SEAT; digit < used; digit += GROUP) tally[digit] = 0;
  BARRIER();
  EACH_OF_SHARE (i, share) {
    ulong key = keys[i];
    if ((key & bucket.known) == bucket.low) COUNT_ONE(&tally[key >> shift & (digits - 1)]);
  }
  BARRIER();
  for (int digit = SEAT; digit < used; digit += GROUP)
    if (tally[digit]) atomic_add(&counts[share.list * digits + digit], tally[digit]);
}

// A group takes one list, and leaves its counts at zero for the next pass.
KERNEL narrow_bucket(long shift, long digits, long wanted, long capacity, global Bucket *buckets,
                     global uint *counts) {
  local ulong room[SCAN_ROOM];
  Bucket bucket = buckets[GROUP_ID];
#if GROUP > 1
  barrier(CLK_GLOBAL_MEM_FENCE);
#endif
  counts += GROUP_ID * digits;
  int each = bucket.settled ? 0 : ((int)digits + GROUP - 1) / GROUP;
  int begin = SEAT * each, end = LESSER(begin + each, (int)digits);
  ulong sum = 0, total;
  for (int digit = begin; digit < end; digit++) sum += counts[digit];
  ulong below = bucket.below + group_scan(room, sum, &total);
  for (int digit = begin; digit < end; digit++) {
    ulong through = below + counts[digit];
    if (below < (ulong)wanted && through >= (ulong)wanted) {
      Bucket narrower = {bucket.low | (ulong)digit << shift, ULONG_MAX << shift, below,
                         through <= (ulong)capacity};
      buckets[GROUP_ID] = narrower;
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

KERNEL count_chosen(Shares shares, global const ulong *keys, global const Bucket *buckets,
                    global ulong *counts) {
  local ulong room[SCAN_ROOM];
  Share share = group_share(shares);
  Bucket bucket = buckets[share.list];
  keys += share.list * shares.count;
  ulong sum = 0;
  EACH_OF_SHARE (i, share) sum += classify(keys[i], bucket);
  sum = group_sum(room, sum);
  if (SEAT == 0) counts[GROUP_ID] = sum;
}

#define PER_ITEM (GPU ? 4 : 1)

// Writes (key, position) pairs: those below the bucket, then its own while there is room, each
// kind in order of position. So equal keys are settled by position, however many there are.
KERNEL collect_chosen(Shares shares, long capacity, global const ulong *keys,
                      global const Bucket *buckets, global const ulong *counts,
                      global ulong2 *chosen) {
  local ulong room[SCAN_ROOM];
  Share share = group_share(shares);
  Bucket bucket = buckets[share.list];
  keys += share.list * shares.count;
  chosen += share.list * capacity;
  ulong carry = counts[GROUP_ID] - counts[GROUP_ID - share.number] + bucket.below * IN_BUCKET;
  for (long base = share.begin; base < share.end; base += GROUP * PER_ITEM) {
    long first = base + SEAT * PER_ITEM;
    ulong mine[PER_ITEM], kinds[PER_ITEM], sum = 0, total;
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      mine[i] = first + i < share.end ? keys[first + i] : 0;
      kinds[i] = first + i < share.end ? classify(mine[i], bucket) : 0;
      sum += kinds[i];
    }
    ulong places = carry + group_scan(room, sum, &total);
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      long place = (long)(kinds[i] == IN_BUCKET ? places >> 32 : places & UINT_MAX);
      if (kinds[i] && place < capacity) chosen[place] = (ulong2)(mine[i], (ulong)(first + i));
      places += kinds[i];
    }
    carry += total;
  }
}

// For lists so short that all their keys are kept.
KERNEL choose_all(Grid grid, global const ulong *keys, global ulong2 *chosen) {
  Tile tile = find_tile(&grid, get_global_id(0));
  EACH_ROW (list, tile)
    EACH_PIECE (i, tile)
      chosen[list * grid.width + i] = (ulong2)(keys[list * grid.width + i], (ulong)i);
}
