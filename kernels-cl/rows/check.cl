// A group checks one share of the indexes. For a scatter it also turns them into entries
// (entries.cl), with `height` as the key of those to ignore.

KERNEL check_indexes(CHECK, Shares shares, Address index, long offset, long step, long size,
                     long height, long negative, long keep, long position_bits,
                     global ulong *entries) {
  local uint lowest;
  Share share = group_share(shares);
  index += offset;
  long least = negative == NEGATIVE_ERROR ? 0 : negative == NEGATIVE_WRAP ? -height : LONG_MIN;
  long wrap = negative == NEGATIVE_WRAP ? height : 0;
  long found = NONE_FOUND;
  EACH_OF_SHARE (i, share) {
    long row = load_index(index + i * step, size);
    if (row < least || row >= height) found = LESSER(found, i);
    if (keep) {
      ulong key = (ulong)(row < 0 ? row + wrap : row);
      entries[i] = LESSER(key, (ulong)height) << position_bits | (ulong)i;
    }
  }
  if (found_first(&lowest, share, found))
    report(faults, check, found, load_index(index + found * step, size), height, 0);
}
