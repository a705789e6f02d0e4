// gpu: one pass of a stable radix sort of one small list, in a single launch.
//
// The time of a small sort is all in waiting, for launches and for barriers. So no earlier launch
// counts the digits: each work-group counts those of the whole list, and then moves GROUP entries,
// one for each work-item. An entry's place is the sum of three counts:
//
// - the entries with a lower digit, from a prefix sum of the histogram;
// - those with its own digit that earlier work-groups move;
// - those with its own digit that earlier work-items of its group move.
//
// For the last, each digit gets a mask with a bit for every work-item that has it. That takes the
// same time however many share a digit.

#include "shared/group.cl"

#define LOADED 8
#define MASK_WORDS ((GROUP + 31) / 32)

INLINE uint digit_of(const SortSmallList *p, ulong entry) {
  return (uint)(entry >> p->shift) & p->mask;
}

// The low half of a count is of the whole list, and the high half of the entries before `begin`.
INLINE void count_digits(const SortSmallList *p, uint begin, local uint *counts) {
  uint first = LOCAL_ID;
  for (; first + (LOADED - 1) * GROUP < p->count; first += LOADED * GROUP) {
    ulong entries[LOADED];
    UNROLLED for (int i = 0; i < LOADED; i++)
      entries[i] = (p->entries + first)[i * GROUP];
    UNROLLED for (int i = 0; i < LOADED; i++)
      atomic_add(counts + digit_of(p, entries[i]), first + i * GROUP < begin ? 0x10001u : 1u);
  }
  for (; first < p->count; first += GROUP)
    atomic_add(counts + digit_of(p, p->entries[first]), first < begin ? 0x10001u : 1u);
}

// Replaces each count by the place of the group's first entry with that digit. It starts and ends
// with a barrier.
INLINE void find_places(const SortSmallList *p, bool stores_offsets, local uint *counts,
                        local ulong *room) {
  uint each = (p->values + GROUP - 1) / GROUP;
  uint begin = LOCAL_ID * each;
  uint end = LESSER(begin + each, p->values);
  uint sum = 0;
  ulong total;
  BARRIER();
  for (uint digit = begin; digit < end; digit++) sum += counts[digit];
  uint lower = (uint)group_scan(room, sum & 0xffff, &total);
  for (uint digit = begin; digit < end; digit++) {
    uint count = counts[digit];
    counts[digit] = lower + (count >> 16);
    if (stores_offsets) p->offsets[digit] = lower;
    lower += count & 0xffff;
  }
  BARRIER();
}

KERNEL sort_small_list(const SortSmallList *p, long group) {
  local uint counts[SMALL_SORT_VALUES];
  local ulong room[SCAN_ROOM];
  // A digit's mask is the column of the last work-item that has that digit.
  local uint masks[MASK_WORDS][GROUP];
  uint begin = (uint)group * GROUP;
  bool has_entry = begin + LOCAL_ID < p->count;
  ulong entry = has_entry ? p->entries[begin + LOCAL_ID] : 0;
  for (uint value = LOCAL_ID; value < p->values; value += GROUP) counts[value] = 0;
  UNROLLED for (int i = 0; i < MASK_WORDS; i++)
    masks[i][LOCAL_ID] = 0;
  BARRIER();
  count_digits(p, begin, counts);
  find_places(p, group == 0, counts, room);
  local uint *own = counts + digit_of(p, entry);
  // The high half is still zero. But PoCL 7 repeats this load after the barriers, when it is not.
  uint place = *own & 0xffff;
  BARRIER();
  if (has_entry) atomic_max(own, (uint)LOCAL_ID << 16 | place);
  BARRIER();
  uint column = *own >> 16;
  uint bit = 1u << LOCAL_ID % 32;
  if (has_entry) atomic_or(&masks[LOCAL_ID / 32][column], bit);
  BARRIER();
  UNROLLED for (int i = 0; i < MASK_WORDS; i++) {
    uint earlier = i < LOCAL_ID / 32 ? UINT_MAX : i == LOCAL_ID / 32 ? bit - 1 : 0;
    place += popcount(masks[i][column] & earlier);
  }
  if (has_entry) p->sorted[place] = entry;
}
