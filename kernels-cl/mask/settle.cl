// Turns a mask's counts into its total, and into where each share's selection goes.

#include "shared/fault.cl"

// Every group adds up a few for itself, which saves the launch of a scan. Gives the count before
// the group's own, or -1 if the total is above the capacity. Group 0 tells the host.
INLINE long settle(const SettleCount *p, local ulong *room, long group) {
  long each = (p->parts + GROUP - 1) / GROUP;
  long begin = LOCAL_ID * each;
  ulong before = 0, own = 0, all;
  for (long i = begin; i < LESSER(begin + each, p->parts); i++) {
    ulong count = p->counts[p->first + i];
    own += count;
    before += i < group ? count : 0;
  }
  before += group_scan(room, own, &all);
#if GROUP > 1
  // Only the work-item that has read this group's count has the right sum.
  if (begin <= group && (group < begin + each || LOCAL_ID == GROUP - 1)) room[0] = before;
  BARRIER();
  before = room[0];
  BARRIER();
#endif
  if (p->is_scanned) before = p->counts[group];
  long total = (long)all * p->elements_each;
  if (work_item(group) == 0) {
    *p->total = total;
    if (p->count.size) store_index(list_item(p->count, 0), p->count.size, total);
    if (total > p->capacity) report(p->check, group, total, p->capacity, 0, 0);
  }
  return total > p->capacity ? -1 : (long)before;
}
