// What the work-items of a group do together. With GROUP = 1 all of it is free of barriers, so a
// kernel written for a group is also the cpu profile's plain loop.

#if GROUP > 1
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define GLOBAL_BARRIER() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define COUNT_ONE(counter) atomic_inc(counter)
#else
#define BARRIER()
#define GLOBAL_BARRIER()
#define COUNT_ONE(counter) ((*(counter))++)
#endif

// One spare word after each row of RAKE values keeps the rows on different memory banks.
#define RAKE (GROUP < 16 ? GROUP : 16)
#define RAKES (GROUP / RAKE)
#define SCAN_ROOM (GROUP + RAKES + 1)

// One work-item replaces each value by the sum of the earlier ones, and gives the sum of all.
// `count` is a power of two. Four are loaded at a time, so that it waits a quarter as often.
INLINE ulong scan_alone(local ulong *values, int step, int count) {
  ulong sum = 0;
  UNROLLED for (int first = 0; first < count; first += 4) {
    ulong held[4];
    UNROLLED for (int i = 0; i < 4; i++)
      if (i < count) held[i] = values[(first + i) * step];
    UNROLLED for (int i = 0; i < 4; i++) {
      if (i >= count) continue;
      values[(first + i) * step] = sum;
      sum += held[i];
    }
  }
  return sum;
}

// The sum of `value` over the earlier work-items; *total gets the sum over all.
INLINE ulong group_scan(local ulong *room, ulong value, ulong *total) {
#if GROUP == 1
  *total = value;
  return 0;
#else
  int row = LOCAL_ID / RAKE;
  room[LOCAL_ID + row] = value;
  BARRIER();
  if (LOCAL_ID < RAKES) {
    local ulong *values = room + LOCAL_ID * (RAKE + 1);
    values[RAKE] = scan_alone(values, 1, RAKE);
  }
  BARRIER();
  if (LOCAL_ID == 0) room[GROUP + RAKES] = scan_alone(room + RAKE, RAKE + 1, RAKES);
  BARRIER();
  ulong before = room[LOCAL_ID + row] + room[row * (RAKE + 1) + RAKE];
  *total = room[GROUP + RAKES];
  BARRIER();
  return before;
#endif
}

INLINE ulong group_sum(local ulong *room, ulong value) {
  ulong total;
  group_scan(room, value, &total);
  return total;
}

// The part of one list that a group takes.
typedef struct {
  long list, number, begin, end;
} Share;

INLINE Share find_share(Shares shares, long group) {
  Share share;
  share.list = group;
  share.number = split_off(&share.list, shares.per_list);
  share.begin = share.number * shares.each;
  share.end = LESSER(share.begin + shares.each, shares.count);
  return share;
}

#define EACH_OF_SHARE(index, share) \
  for (long index = share.begin + LOCAL_ID; index < share.end; index += GROUP)
