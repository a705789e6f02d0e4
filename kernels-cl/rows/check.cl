// A group checks one share of the indexes. For a scatter it also turns them into entries
// (entries.cl), with `height` as the key of those to ignore, and makes a start on sorting them.

#include "shared/digits.cl"
#include "shared/index.cl"
#include "shared/ranks.cl"

KERNEL check_indexes(const CheckIndexes *p, long group) {
  local uint lowest[2];
  report_index(p->check, group, &p->index, find_bad_index(&p->index, find_share(p->shares, group)),
               lowest);
}

// Notes in *found the lowest position that is bad.
INLINE ulong entry_of(const ListEntries *p, long i, long *found) {
  const RowIndex *index = &p->checking.index;
  long row = index_at(index, i);
  if (is_bad_index(index, row)) *found = LESSER(*found, i);
  return LESSER((ulong)wrapped(index, row), (ulong)index->height) << p->position_bits | (ulong)i;
}

// With a digit that has any values, it counts them for the first pass of a sort.
KERNEL list_entries(const ListEntries *p, long group) {
  local uint lowest[2], tally[DIGITS];
  Share share = find_share(p->checking.shares, group);
  long found = NONE_FOUND;
  clear_tally(tally, p->pass.digit);
  EACH_OF_SHARE (i, share) {
    ulong entry = ((global ulong *)p->pass.entries)[i] = entry_of(p, i, &found);
    if (p->pass.digit.values) COUNT_ONE(&tally[digit_of_key(p->pass.digit, entry)]);
  }
  store_tally(tally, &p->pass, share);
  report_index(p->checking.check, group, &p->checking.index, found, lowest);
}

// gpu: a copy needs no order, only the last position that names each row. Its mark is one more.
KERNEL mark_last(const MarkLast *p, long group) {
#if GPU
  local uint lowest[2];
  const RowIndex *index = &p->checking.index;
  Share share = find_share(p->checking.shares, group);
  long found = NONE_FOUND;
  EACH_OF_SHARE (i, share) {
    long row = index_at(index, i);
    if (is_bad_index(index, row))
      found = LESSER(found, i);
    else if (wrapped(index, row) >= 0)
      atomic_max(REGION(uint, p->marks) + wrapped(index, row), (uint)i + 1);
  }
  report_index(p->checking.check, group, index, found, lowest);
#endif
}

// gpu: one group sorts them as well.
KERNEL sort_entries(const SortEntries *p, long group) {
#if GPU
  local uint lowest[2];
  local Ranks ranks;
  const CheckIndexes *checking = &p->listing.checking;
  int count = (int)checking->shares.count;
  long found = NONE_FOUND;
  for (int i = LOCAL_ID; i < count; i += GROUP)
    set_rank(&ranks, i, entry_of(&p->listing, i, &found), 0);
  BARRIER();
  sort_ranks(&ranks, count, count);
  for (int i = LOCAL_ID; i < count; i += GROUP)
    ((global ulong *)p->listing.pass.entries)[i] = ranks.keys[i];
  report_index(checking->check, group, &checking->index, found, lowest);
#endif
}
