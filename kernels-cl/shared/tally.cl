// Sums in local memory, and the search for where they reach a target.

#include "shared/group.cl"

// OpenCL promises no 64-bit atomics, so a carry goes up by itself.
INLINE void add_to_tally(local ulong *sum, ulong term) {
#if GROUP == 1
  *sum += term;
#else
  uint before = atomic_add((local uint *)sum, (uint)term);
  uint high = (uint)(term >> 32) + (before + (uint)term < before);
  if (high) atomic_add((local uint *)sum + 1, high);
#endif
}

// Adds to each the ones before it, and gives the total. It starts and ends with a barrier.
INLINE ulong scan_tally(local ulong *sums, int count, local ulong *room) {
  int each = (count + GROUP - 1) / GROUP, begin = LOCAL_ID * each,
      end = LESSER(begin + each, count);
  ulong sum = 0, total;
  BARRIER();
  for (int i = begin; i < end; i++) sum += sums[i];
  sum = group_scan(room, sum, &total);
  for (int i = begin; i < end; i++) sums[i] = sum += sums[i];
  BARRIER();
  return total;
}

// How many of the scanned sums are below `target`.
INLINE int count_short_of(local ulong *sums, int count, ulong target) {
  int below = 0;
  for (int step = count ? 1 << highest_bit(count) : 0; step > 0; step /= 2)
    if (below + step <= count && sums[below + step - 1] < target) below += step;
  return below;
}
