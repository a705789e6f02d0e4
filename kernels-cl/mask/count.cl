// Counts a mask's true elements, part by part.

#include "mask/order.cl"
#include "mask/settle.cl"

// A group counts one share.
KERNEL count_shares(const CountShares *p, long group) {
  local ulong room[SCAN_ROOM];
  Share share = find_share(p->mask.shares, group);
  ulong count = 0;
#if GPU
  for (long i = share.begin + LOCAL_ID * MASK_PER_ITEM; i < share.end; i += GROUP * MASK_PER_ITEM)
    count += popcount(mask_bits(&p->mask, i, share.end));
#else
  const Grid *grid = &p->mask.grid;
  long step = p->mask.flags.layout.column;
  for (long position = share.begin; position < share.end;) {
    Place place = find_place(grid, position);
    Address at = element(grid, &p->mask.flags, place);
    long length = LESSER(share.end - position, grid->width - place.column), i = 0;
    if (step == 1 && length >= CACHE_LINE) {
      // Four byte-wide tallies to a lane, emptied before they can overflow.
      while (i + CACHE_LINE <= length) {
        uint16 tally = (uint16)0;
        for (int turn = 0; turn < 63 && i + CACHE_LINE <= length; turn++, i += CACHE_LINE) {
          prefetch_pages(at + i, CACHE_LINE);
          uint16 bytes = load_cache_line(at + i);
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
    for (; i < length; i++) count += at[i * step] != 0;
    position += length;
  }
#endif
  count = group_sum(room, count);
  if (LOCAL_ID == 0) p->counts[share.number] = count;
}

// For a mask with one element to a row: a work-item packs 64 rows into a word, and counts them.
KERNEL count_rows(const CountRows *p, long group) {
  Share share = find_share(p->mask.shares, group);
  EACH_OF_SHARE (i, share) {
    ulong word = 0;
    ROLLED for (int bit = 0; bit < 64; bit += MASK_PER_ITEM)
      word |= (ulong)mask_bits(&p->mask, 64 * i + bit, p->rows) << bit;
    p->bits[i] = word;
    p->counts[i] = popcount(word);
  }
}

// For one group.
KERNEL settle_count(const SettleCount *p, long group) {
  local ulong room[SCAN_ROOM];
  settle(p, room, group);
}
