// Sorted entries, each a key above a source position. Entries with one key form a cluster, in
// order of position.

// Those of one matrix of the stack.
INLINE Entries find_entries(Entries all, long outer) {
  all.words += all.layout.first + outer * all.layout.list_stride;
  return all;
}

INLINE ulong key_at(const Entries *entries, long i) {
  return entries->words[i] >> entries->layout.position_bits;
}

INLINE long position_at(const Entries *entries, long i) {
  return (long)(entries->words[i] & ((1ul << entries->layout.position_bits) - 1));
}

INLINE bool has_key(const Entries *entries, long i, ulong key) {
  return i >= 0 && i < entries->layout.count && key_at(entries, i) == key;
}

// Whether entry i counts, and is the first (direction -1) or the last (+1) of its cluster.
INLINE bool is_edge(const Entries *entries, long i, long direction) {
  ulong key = key_at(entries, i);
  return key < entries->layout.no_key && !has_key(entries, i + direction, key);
}

// The first or last entry of i's cluster, in time logarithmic in the distance to it.
INLINE long find_edge(const Entries *entries, long i, long direction) {
  ulong key = key_at(entries, i);
  long step = 1;
  for (; has_key(entries, i + direction * step, key); step *= 2) i += direction * step;
  for (step /= 2; step > 0; step /= 2)
    if (has_key(entries, i + direction * step, key)) i += direction * step;
  return i;
}

INLINE long count_below(const Entries *entries, ulong key) {
  long below = 0;
  for (long step = 1l << highest_bit(entries->layout.count | 1); step > 0; step /= 2)
    if (below + step <= entries->layout.count && key_at(entries, below + step - 1) < key)
      below += step;
  return below;
}
