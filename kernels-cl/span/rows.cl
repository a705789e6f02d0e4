// The rows that stand at a sequence's positions. Without an index, they are its own.

// The number as it is listed. That is enough for a prefetch, and for a list that rowcl has made.
INLINE long listed_at(List list, long position) {
  return list.size ? load_index(list_item(list, position), list.size) : position;
}

// For the caller's index into an array of `height` rows.
INLINE long row_named(List index, long position, long height) {
  return index.size ? bounded(load_index(list_item(index, position), index.size), height)
                    : position;
}

// The span or group that a term belongs to, of `count`. It is -1 for a term that has none.
INLINE long owner_of(List owners, long position, long count) {
  if (!owners.size) return position;
  long owner = load_index(list_item(owners, position), owners.size);
  return (ulong)owner < (ulong)count ? owner : -1;
}
