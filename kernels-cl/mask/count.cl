// Counts a mask's true elements. Scanned (scan.cl), the counts say where each part's selection
// goes.

// A group counts one share.
KERNEL count_shares(Grid grid, Shares shares, OPERAND(mask), global ulong *counts) {
  local ulong room[SCAN_ROOM];
  Share share = group_share(shares);
  ulong count = 0;
#if GPU
  for (long i = share.begin + SEAT * MASK_RUN; i < share.end; i += GROUP * MASK_RUN)
    count += popcount(mask_bits(&grid, mask_data, &mask_layout, i, share.end));
#else
  for (long position = share.begin; position < share.end;) {
    Place place = find_place(&grid, position);
    Address at = element(&grid, mask_data, &mask_layout, place);
    long length = LESSER(share.end - position, grid.width - place.column), i = 0;
    if (mask_layout.column == 1 && length >= CACHE_LINE) {
      // Four byte-wide tallies to a lane, emptied before they can overflow.
      while (i + CACHE_LINE <= length) {
        uint16 tally = (uint16)0;
        for (int turn = 0; turn < 63 && i + CACHE_LINE <= length; turn++, i += CACHE_LINE) {
          prefetch_pages(at + i, CACHE_LINE);
          uint16 bytes = load_line(at + i);
          tally += ((((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) >> 7) & 0x01010101u;
        }
        union {
          uint16 vector;
          uint lane[16];
        } sums = {tally * 0x01010101u >> 24};
        UNROLLED for (int lane = 0; lane < 16; lane++)
          count += sums.lane[lane];
      }
    }
    for (; i < length; i++) count += at[i * mask_layout.column] != 0;
    position += length;
  }
#endif
  count = group_sum(room, count);
  if (SEAT == 0) counts[share.number] = count;
}

// For a mask with one element to a row: a work-item packs 64 rows into a word, and counts them.
KERNEL count_rows(Grid grid, Shares shares, long rows, OPERAND(mask), global ulong *counts,
                  global ulong *bits) {
  Share share = group_share(shares);
  EACH_OF_SHARE (i, share) {
    ulong word = 0;
    ROLLED for (int bit = 0; bit < 64; bit += MASK_RUN)
      word |= (ulong)mask_bits(&grid, mask_data, &mask_layout, 64 * i + bit, rows) << bit;
    bits[i] = word;
    counts[i] = popcount(word);
  }
}

// One work-item hands out the total, and stops the call if it is above `capacity`.
KERNEL settle_count(CHECK, global const ulong *counts, long parts, long elements_each,
                    long capacity, Address count_data, long count_offset, long count_size) {
  if (get_global_id(0) != 0) return;
  long total = (long)counts[parts] * elements_each;
  if (count_size) store_index(count_data + count_offset, count_size, total);
  if (total > capacity) report(faults, check, total, capacity, 0, 0);
}
