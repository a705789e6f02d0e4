// Turns a mask's counts into its total, and into where each share's selection goes.

#include "shared/fault.cl"

// Every group adds up a few for itself, which saves the launch of a scan. Gives the count before
// the group's own, or -1 if the total is above the capacity. Group 0 tells the host.
INLINE long settle(const SettleCount *p, local ulong *room, long group) {
  ulong before = 0, all = 0;
  for (long i = LOCAL_ID; i < p->parts; i += GROUP) {
    ulong count = p->counts[p->first + i];
    all += count;
    before += i < group ? count : 0;
  }
  if (p->is_scanned && LOCAL_ID == 0) before = p->counts[group];
  before = group_sum(room, before);
  long total = (long)group_sum(room, all) * p->elements_each;
  if (work_item(group) == 0) {
    *p->total = total;
    if (p->count.size) store_index(list_item(p->count, 0), p->count.size, total);
    if (total > p->capacity) report(p->check, group, total, p->capacity, 0, 0);
  }
  return total > p->capacity ? -1 : (long)before;
}
