// Sorted entries, each a key above a source position. Entries with one key form a group, in order
// of position; keys from `no_key` up mark entries to ignore. Mirrors entries.rs.

typedef struct {
  long first, count;  // the part of the buffer in use
  long list_stride;   // from one matrix of the stack to the next; 0 if they share a list
  long position_bits;
  ulong no_key;
} EntryLayout;

typedef struct {
  global const ulong *words;
  EntryLayout layout;
} Entries;

#define ENTRIES global const ulong *entry_words, EntryLayout entry_layout
#define FIND_ENTRIES(outer) \
  { entry_words + entry_layout.first + (outer)*entry_layout.list_stride, entry_layout }

INLINE ulong key_at(const Entries *entries, long i) {
  return entries->words[i] >> entries->layout.position_bits;
}

INLINE long position_at(const Entries *entries, long i) {
  return (long)(entries->words[i] & ((1ul << entries->layout.position_bits) - 1));
}

INLINE bool has_key(const Entries *entries, long i, ulong key) {
  return i >= 0 && i < entries->layout.count && key_at(entries, i) == key;
}

// Whether entry i counts, and is the first (direction -1) or the last (+1) of its group.
INLINE bool is_edge(const Entries *entries, long i, long direction) {
  ulong key = key_at(entries, i);
  return key < entries->layout.no_key && !has_key(entries, i + direction, key);
}

// The first or last entry of i's group, in time logarithmic in the distance to it.
INLINE long find_edge(const Entries *entries, long i, long direction) {
  ulong key = key_at(entries, i);
  long step = 1;
  for (; has_key(entries, i + direction * step, key); step *= 2) i += direction * step;
  for (step /= 2; step > 0; step /= 2)
    if (has_key(entries, i + direction * step, key)) i += direction * step;
  return i;
}
