// Reading and checking a list of row indexes.

#include "shared/fault.cl"

INLINE long index_at(const RowIndex *index, long i) {
  return load_index(list_item(index->list, i), index->list.size);
}

INLINE long wrapped(const RowIndex *index, long row) {
  return row + (row < 0 && index->negative == NEGATIVE_WRAP ? index->height : 0);
}

INLINE long least_index(const RowIndex *index, long unlimited) {
  long negative = index->negative;
  return negative == NEGATIVE_ERROR ? 0 : negative == NEGATIVE_WRAP ? -index->height : unlimited;
}

INLINE bool is_bad_index(const RowIndex *index, long row) {
  return (row < least_index(index, LONG_MIN)) | (row >= index->height);
}

// Nearly all lists are dense and good, which a CPU's vectors can see from signs alone.
INLINE bool all_inside(const RowIndex *index, int size, Share share) {
  Address first = list_item(index->list, 0);
  ulong least = least_index(index, LONG_MIN / 2), last = index->height - 1, signs = 0;
  EACH_OF_SHARE (i, share) {
    ulong row = load_index(first + i * size, size);
    signs |= (row - least) | (last - row);
  }
  return signs >> 63 == 0;
}

// `found` is this work-item's lowest bad position.
INLINE void report_index(Check check, long group, const RowIndex *index, long found,
                         local uint *lowest) {
  if (found_first(lowest, found))
    report(check, group, found, index_at(index, found), index->height, 0);
}

// This work-item's lowest bad position.
INLINE long find_bad_index(const RowIndex *index, Share share) {
  List list = index->list;
  long found = NONE_FOUND;
  if (GROUP == 1 && list.step == list.size &&
      (list.size == 8 ? all_inside(index, 8, share) : all_inside(index, 4, share)))
    return found;
  EACH_OF_SHARE (i, share)
    if (is_bad_index(index, index_at(index, i))) found = LESSER(found, i);
  return found;
}
