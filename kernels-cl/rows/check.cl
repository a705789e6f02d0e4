// A group checks one share of the indexes. For a scatter it also turns them into entries
// (entries.cl), with `height` as the key of those to ignore.

#include "shared/fault.cl"

// Nearly all lists are dense and good, which a CPU's vectors can see at a glance.
INLINE bool all_inside(Address first, int size, Share share, long least, long height) {
  long outside = 0;
  EACH_OF_SHARE (i, share) {
    long row = load_index(first + i * size, size);
    outside |= (row < least) | (row >= height);
  }
  return outside == 0;
}

KERNEL check_indexes(const CheckIndexes *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  List list = p->index.list;
  long height = p->index.height, negative = p->index.negative;
  long least = negative == NEGATIVE_ERROR ? 0 : negative == NEGATIVE_WRAP ? -height : LONG_MIN;
  if (GROUP == 1 && !p->keep && list.step == list.size &&
      (list.size == 8 ? all_inside(list_item(list, 0), 8, share, least, height)
                      : all_inside(list_item(list, 0), 4, share, least, height)))
    return;
  long wrap = negative == NEGATIVE_WRAP ? height : 0;
  long found = NONE_FOUND;
  EACH_OF_SHARE (i, share) {
    long row = load_index(list_item(list, i), list.size);
    if (row < least || row >= height) found = LESSER(found, i);
    if (p->keep) {
      ulong key = (ulong)(row < 0 ? row + wrap : row);
      p->entries[i] = LESSER(key, (ulong)height) << p->position_bits | (ulong)i;
    }
  }
  if (found_first(lowest, found))
    report(p->check, group, found, load_index(list_item(list, found), list.size), height, 0);
}
