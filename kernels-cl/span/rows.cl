// The rows that stand at a sequence's positions. Without an index, they are its own.

INLINE long row_named(List index, long position) {
  return index.size ? load_index(list_item(index, position), index.size) : position;
}
