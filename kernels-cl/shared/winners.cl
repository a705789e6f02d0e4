// The last step of a selection: writes out where each list's smallest keys were found.

#define KEY ulong
#define PIECES 4
#define COSTLY_KEYS 1

#include "shared/best.cl"
#include "shared/fault.cl"
#include "shared/grid.cl"

INLINE void store_winner(const RankedOutput *ranked, long list, long rank, long position) {
  if (rank < ranked->skipped || rank >= ranked->wanted) return;
  const Grid *grid = &ranked->grid;
  position = bounded(position, ranked->count);
  list += ranked->first;
  rank -= ranked->skipped;
  store_index(cell(find_matrix(grid, &ranked->index.at, list), 0, rank), ranked->index.size,
              position);
  long size = ranked->value_size;
  if (size == 0) return;
  Address from = cell(find_matrix(grid, &ranked->x, list), 0, position);
  Address to = cell(find_matrix(grid, &ranked->values, list), 0, rank);
  if (size == 8) *(global ulong *)to = *(global ulong *)from;
  if (size == 4) *(global uint *)to = *(global uint *)from;
  if (size == 2) *(global ushort *)to = *(global ushort *)from;
  if (size == 1) *to = *from;
}

// This work-item's first row with too few positive weights.
INLINE long find_short_row(const PositivesCheck *positives_check, Share share) {
  long found = NONE_FOUND;
  EACH_OF_SHARE (row, share)
    if (REGION(Survey, positives_check->surveys)[row].positives < positives_check->needed)
      found = LESSER(found, row);
  return found;
}

INLINE void report_short_row(const PositivesCheck *positives_check, long group, long found,
                             local uint *lowest) {
  if (found_first(lowest, found))
    report(positives_check->check, group, found,
           REGION(Survey, positives_check->surveys)[found].positives, positives_check->needed, 0);
}

// A group takes one share of the rows.
KERNEL check_positives(const PositivesCheck *p, long group) {
  local uint lowest[2];
  report_short_row(p, group, find_short_row(p, find_share(p->shares, group)), lowest);
}

struct Source {
  global const ulong2 *pairs;
};

INLINE Keys load_keys(const Source *source, long column, long end) {
  return column < end ? source->pairs[column].x : 0;
}

// A group takes the picks from all shares of one list, in which equal keys are in order of
// position. It looks at the positives_check of every list, so that all write or none does.
KERNEL merge_picks(const MergePicks *p, long group) {
  local Ranks ranks;
  local PickState pick;
  local uint lowest[2];
  local ulong room[SCAN_ROOM];
  long count = p->picking.shares.per_list.value * p->picking.wanted;
  Source source = {(global const ulong2 *)p->picking.pairs + group * count};
  int wanted = find_best(&source, 0, count, (int)p->picking.wanted, &ranks, &pick);
  long found = find_short_row(&p->positives_check, find_share(p->positives_check.shares, 0));
  bool writes = group_sum(room, found != NONE_FOUND) == 0 && !is_stopped(p->gate);
  for (int rank = LOCAL_ID; rank < wanted && writes; rank += GROUP)
    store_winner(&p->ranked, group, rank, (long)source.pairs[ranks.positions[rank]].y);
  report_short_row(&p->positives_check, group, group == 0 ? found : NONE_FOUND, lowest);
}

// The rank of an entry among its neighbours with the same high half. Keys with random bits have
// few, but for the padding and the items that never finish, which come after all that are wanted.
INLINE long settled_rank(const TakeWinners *p, long list, long rank, ulong mine) {
  global const ulong *entries = p->entries + list * p->capacity.value;
  global const uint *lows = p->keys.low + list * p->count;
  if (mine >> 32 == UINT_MAX) return rank;
  long settled = rank;
  for (long i = rank - 1; i >= 0 && (entries[i] ^ mine) >> 32 == 0; i--)
    settled -= lows[(uint)entries[i]] > lows[(uint)mine];
  for (long i = rank + 1; i < p->capacity.value && (entries[i] ^ mine) >> 32 == 0; i++)
    settled += lows[(uint)entries[i]] < lows[(uint)mine];
  return settled;
}

// A group takes one share of the sorted entries.
KERNEL take_winners(const TakeWinners *p, long group) {
  if (is_stopped(p->gate)) return;
  Share share = find_share(p->shares, group);
  EACH_OF_SHARE (i, share) {
    long list = i, rank = split_off(&list, p->capacity);
    ulong word = p->entries[p->keys.wide ? 2 * i + 1 : i];
    if (p->settles_ties) rank = settled_rank(p, list, rank, word);
    store_winner(&p->ranked, list, rank, (uint)word);
  }
}
