// Moves elements between an array's selected places and a packed list. A group takes one share of
// the array, and `counts` says where its part of the list starts.
//
// -D SELECT (array to list), SCATTER (list to array) or POSITIONS (flat positions to list)

#if GPU

#define SHARE (GROUP * MASK_RUN)
#define IN_FLIGHT 4

// The group first lists its selected places in local memory. Neighbouring work-items then take
// neighbouring entries, which coalesces the list and skips the array's unselected stretches.
KERNEL compact(Grid grid, Shares shares, GATE, OPERAND(mask), OPERAND(array), Address list,
               long list_offset, long list_step, global const ulong *counts) {
  local ulong room[SCAN_ROOM];
  local ushort selected[SHARE];
  Share share = group_share(shares);
  list += list_offset + (long)counts[share.number] * list_step;
  uint bits = mask_bits(&grid, mask_data, &mask_layout, share.begin + SEAT * MASK_RUN, share.end);
  ulong total;
  int next = (int)group_scan(room, popcount(bits), &total);
  UNROLLED for (int i = 0; i < MASK_RUN; i++)
    if (bits >> i & 1) selected[next++] = (ushort)(SEAT * MASK_RUN + i);
  BARRIER();

  int count = STOPPED ? 0 : (int)total;
  for (int first = SEAT; first < count; first += GROUP * IN_FLIGHT) {
    WORD words[IN_FLIGHT];
    Address to[IN_FLIGHT];
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
      int entry = first + i * GROUP;
      if (entry >= count) continue;
      long position = share.begin + selected[entry];
      Address listed = list + entry * list_step;
#if defined(POSITIONS)
      words[i] = (WORD)position;
      to[i] = listed;
#elif defined(SELECT)
      words[i] = *(global WORD *)element(&grid, array_data, &array_layout, find_place(&grid, position));
      to[i] = listed;
#else
      words[i] = *(global WORD *)listed;
      to[i] = element(&grid, array_data, &array_layout, find_place(&grid, position));
#endif
    }
    UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
      if (first + i * GROUP < count) *(global WORD *)to[i] = words[i];
  }
}

#else

#ifdef POSITIONS
#define HAS_ARRAY false
#else
#define HAS_ARRAY true
#endif

// Does not branch on the mask: an unselected element is listed too, and overwritten by the next.
INLINE long step_over(bool chosen, Address in_array, Address listed, long position) {
#if defined(POSITIONS)
  *(global WORD *)listed = (WORD)position;
#elif defined(SELECT)
  *(global WORD *)listed = *(global WORD *)in_array;
#else
  WORD old = *(global WORD *)in_array;
  *(global WORD *)in_array = old ^ ((old ^ *(global WORD *)listed) & (WORD)(0 - (WORD)chosen));
#endif
  return chosen;
}

KERNEL compact(Grid grid, Shares shares, GATE, OPERAND(mask), OPERAND(array), Address list,
               long list_offset, long list_step, global const ulong *counts) {
  if (STOPPED) return;
  Share share = group_share(shares);
  list += list_offset;
  // Stopping at the last selected element keeps the work-item out of its neighbour's entries.
  long entry = (long)counts[share.number], entry_end = (long)counts[share.number + 1];
  long mask_step = mask_layout.column, step = array_layout.column;
  for (long position = share.begin; entry < entry_end;) {
    Place place = find_place(&grid, position);
    Address mask = element(&grid, mask_data, &mask_layout, place);
    Address array = element(&grid, array_data, &array_layout, place);
    long length = grid.width - place.column, i = 0;
    if (mask_step == 1 && list_step == SIZE && (step == SIZE || !HAS_ARRAY)) {
      for (; i + LANES <= length && entry + LANES <= entry_end; i += LANES) {
        ulong2 flags = as_ulong2(LOAD_WHOLE(mask + i, uchar));
        if ((flags.x | flags.y) == 0) continue;
        PREFETCH(array + i * SIZE + 2048);
        PREFETCH(list + entry * SIZE + 1024);
        UNROLLED for (long j = 0; j < LANES; j++)
          entry += step_over(mask[i + j], array + (i + j) * SIZE, list + entry * SIZE, position + i + j);
      }
    }
    for (; i < length && entry < entry_end; i++)
      entry += step_over(mask[i * mask_step], array + i * step, list + entry * list_step, position + i);
    position += length;
  }
}

#endif
