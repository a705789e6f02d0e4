// Exclusive prefix sums of 64-bit integers, in place and modulo 2^64. A group takes one share.
// No group waits for another: each adds up the totals of those before it.

#include "shared/group.cl"

#define PER_ITEM 4

KERNEL sum_shares(const SumShares *p, long group) {
  local ulong room[SCAN_ROOM];
  Share share = find_share(p->scan.shares, group);
  ulong sum = 0;
  EACH_OF_SHARE (i, share) sum += p->scan.values[i];
  sum = group_sum(room, sum);
  if (LOCAL_ID == 0) p->scan.totals[share.number] = sum;
}

// Also writes the total, after the last value.
KERNEL scan_shares(const Scan *p, long group) {
  local ulong room[SCAN_ROOM];
  Share share = find_share(p->shares, group);
  global ulong *values = p->values;
  ulong carry = 0;
  for (long i = LOCAL_ID; i < share.number; i += GROUP) carry += p->totals[i];
  carry = group_sum(room, carry);
  for (long base = share.begin; base < share.end; base += GROUP * PER_ITEM) {
    long first = base + LOCAL_ID * PER_ITEM;
    ulong mine[PER_ITEM], sum = 0, total;
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      mine[i] = first + i < share.end ? values[first + i] : 0;
      sum += mine[i];
    }
    sum = carry + group_scan(room, sum, &total);
    UNROLLED for (int i = 0; i < PER_ITEM; i++) {
      if (first + i < share.end) values[first + i] = sum;
      sum += mine[i];
    }
    carry += total;
  }
  if (LOCAL_ID == 0 && share.end == p->shares.count) values[p->shares.count] = carry;
}
