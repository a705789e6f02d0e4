// Exclusive prefix sums of 64-bit integers, in place and modulo 2^64. A group takes one share.
// No group waits for another: each adds up the totals of those before it.

#define PER_ITEM 4

KERNEL sum_shares(Shares shares, global const ulong *values, global ulong *totals) {
  local ulong room[SCAN_ROOM];
  Share share = group_share(shares);
  ulong sum = 0;
  EACH_OF_SHARE (i, share) sum += values[i];
  sum = group_sum(room, sum);
  if (SEAT == 0) totals[share.number] = sum;
}

// Also writes the grand total, after the last value.
KERNEL scan_shares(Shares shares, global ulong *values, global const ulong *totals) {
  local ulong room[SCAN_ROOM];
  Share share = group_share(shares);
  ulong carry = 0;
  for (long i = SEAT; i < share.number; i += GROUP) carry += totals[i];
  carry = group_sum(room, carry);
  for (long base = share.begin; base < share.end; base += GROUP * PER_ITEM) {
    long first = base + SEAT * PER_ITEM;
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
  if (SEAT == 0 && share.end == shares.count) values[shares.count] = carry;
}
