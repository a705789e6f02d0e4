// Moves elements between an array's selected places and a packed list. A group takes one share of
// the array, whose counts say where its part of the list starts.
//
// -D SELECT (array to list), SCATTER (list to array) or POSITIONS (flat positions to list)

#include "mask/order.cl"
#include "mask/settle.cl"
#include "shared/avx2.cl"
#include "shared/lanes.cl"

// Entry i of the list. A source that is broadcast has no single step, and goes by its own grid.
INLINE Address listed_at(const Compact *p, long i) {
#ifdef SCATTER
  if (RARELY(p->source_grid.tiles))
    return element(&p->source_grid, &p->source, find_place(&p->source_grid, i));
#endif
  return list_item(p->list, i);
}

INLINE void move_element(Address in_array, Address listed, long position) {
#if defined(POSITIONS)
  *(global WORD *)listed = (WORD)position;
#elif defined(SELECT)
  *(global WORD *)listed = *(global WORD *)in_array;
#else
  *(global WORD *)in_array = *(global WORD *)listed;
#endif
}

#if GPU

#define TURN (GROUP * MASK_PER_ITEM)

// A work-item has `more` entries after its first, and takes the last again in place of any further.
INLINE void move_in_line(const Compact *p, Address array, Address list, local ushort *selected,
                         int first, int more) {
  WORD words[IN_FLIGHT];
  Address to[IN_FLIGHT];
  UNROLLED for (int i = 0; i < IN_FLIGHT; i++) {
    uint entry = first + LESSER(i, more) * GROUP;
    Address in_array = array + selected[entry] * p->array.layout.column,
            listed = list + entry * p->list.step;
#ifdef SELECT
    words[i] = *(global WORD *)in_array;
    to[i] = listed;
#else
    words[i] = *(global WORD *)listed;
    to[i] = in_array;
#endif
  }
  UNROLLED for (int i = 0; i < IN_FLIGHT; i++)
    *(global WORD *)to[i] = words[i];
}

// In each turn the group first lists its selected places in local memory. Neighbouring work-items
// then take neighbouring entries, which coalesces the list and skips unselected stretches.
KERNEL compact(const Compact *p, long group) {
  local ulong room[SCAN_ROOM];
  local ushort selected[TURN];
  const Grid *grid = &p->mask.grid;
  Share share = find_share(p->mask.shares, group);
  long listed_before = settle(&p->settling, room, group), base = share.begin;
  if (listed_before < 0) share.end = share.begin;
  do {
    uint bits = mask_bits(&p->mask, base + LOCAL_ID * MASK_PER_ITEM, share.end);
    ulong total;
    int next = (int)group_scan(room, popcount(bits), &total);
    // The mask may select more now than when it was counted.
    int count = (int)LESSER((long)total, p->settling.capacity - listed_before);
    UNROLLED for (int i = 0; i < MASK_PER_ITEM; i++)
      if (bits >> i & 1) selected[next++] = (ushort)(LOCAL_ID * MASK_PER_ITEM + i);
    BARRIER();

#ifndef POSITIONS
    // Most arrays are one line, with no place to find for each element.
    bool is_line = grid->width == p->mask.shares.count && !p->source_grid.tiles;
    Address array = cell(only_matrix(&p->array), 0, base), list = list_item(p->list, listed_before);
    // Turned so that each warp's part of the list starts on a cache line.
    int turned = (LOCAL_ID - (int)listed_before) & (GROUP - 1);
    for (int first = turned; first < count && is_line; first += GROUP * IN_FLIGHT)
      move_in_line(p, array, list, selected, first, (count - 1 - first) / GROUP);
    int left = is_line ? 0 : count;
#else
    int left = count;
#endif
    ROLLED for (int entry = LOCAL_ID; entry < left; entry += GROUP) {
      long position = base + selected[entry];
      move_element(element(grid, &p->array, find_place(grid, position)),
                   listed_at(p, listed_before + entry), position);
    }
    listed_before += count;
    base += TURN;
    BARRIER();
  } while (base < share.end);
}

#else

#ifdef POSITIONS
#define HAS_ARRAY false
#else
#define HAS_ARRAY true
#endif

INLINE void move_vector(Address in_array, Address listed, long position) {
#if defined(POSITIONS)
  STORE_WHOLE(listed, WORD, (WORD)position + CONVERT(WORD, lane_numbers()));
#elif defined(SELECT)
  STORE_WHOLE(listed, WORD, LOAD_WHOLE(in_array, WORD));
#else
  STORE_WHOLE(in_array, WORD, LOAD_WHOLE(listed, WORD));
#endif
}

// One bit for each of 64 contiguous mask bytes.
INLINE ulong line_bits(Address mask) {
#ifdef PACKS_LANES
  return upsample(nonzero_bytes(load_cache_line(mask).hi), nonzero_bytes(load_cache_line(mask).lo));
#endif
  ulong8 bytes = REINTERPRET(ulong8, load_cache_line(mask));
  ulong8 high_bits =
      (((bytes & 0x7f7f7f7f7f7f7f7ful) + 0x7f7f7f7f7f7f7f7ful) | bytes) & 0x8080808080808080ul;
  return REINTERPRET(ulong, CAST(uchar8, high_bits * 0x0002040810204081ul >> 56));
}

// Fetches only the cache lines that `bits` selects from, without a branch.
INLINE void prefetch_selected(Address array, ulong bits, Address cached) {
  UNROLLED for (int i = 0; i < 64; i += CACHE_LINE / SIZE)
    PREFETCH(bits >> i << (64 - CACHE_LINE / SIZE) ? array + i * SIZE : cached);
}

INLINE int trailing_zeros(ulong bits) { return (int)popcount(~bits & (bits - 1)); }

// Each of four bits, twice.
INLINE uint doubled_bits(uint bits) {
  bits = (bits | bits << 2) & 0x33;
  return ((bits | bits << 1) & 0x55) * 3;
}

#define ELEMENTS_AHEAD 1024

KERNEL compact(const Compact *p, long group) {
  const long first = settle(&p->settling, 0, group);
  long next = first;
  if (next < 0) return;
  const Grid *grid = &p->mask.grid;
  Share share = find_share(p->mask.shares, group);
  long mask_step = p->mask.flags.layout.column, step = p->array.layout.column;
  bool contiguous = p->list.step == SIZE && (HAS_ARRAY ? step : p->list.step) == SIZE;
  for (long position = share.begin; position < share.end;) {
    Place place = find_place(grid, position);
    Address mask = element(grid, &p->mask.flags, place);
    Address array = element(grid, &p->array, place);
    long length = LESSER(grid->width - place.column, share.end - position);
    for (long i = 0; i < length; i += 64) {
      Address list = list_item(p->list, next);
      ulong bits = 0;
      if (mask_step == 1 && i + 64 <= length) {
        bits = line_bits(mask + i);
        PREFETCH(mask + i + ELEMENTS_AHEAD + BYTES_AHEAD);
        if (HAS_ARRAY && contiguous && i + ELEMENTS_AHEAD + 64 <= length)
          prefetch_selected(array + (i + ELEMENTS_AHEAD) * SIZE,
                            line_bits(mask + i + ELEMENTS_AHEAD), mask + i);
        UNROLLED for (int line = 0; line < SIZE; line++)
          PREFETCH(list + BYTES_AHEAD + line * CACHE_LINE);
      } else {
        for (int j = 0; j < LESSER(64, length - i); j++)
          bits |= (ulong)(mask[(i + j) * mask_step] != 0) << j;
      }
      // The mask may select more now than when it was counted.
      if (RARELY((long)popcount(bits) > p->settling.capacity - next)) return;
      if (bits == ULONG_MAX && contiguous) {
        UNROLLED for (long j = 0; j < 64; j += LANES)
          move_vector(array + (i + j) * SIZE, list + j * SIZE, position + i + j);
        next += 64;
        continue;
      }
#if defined(PACKS_LANES) && defined(SELECT) && (defined(U32) || defined(U64))
      long own_end = first + (long)p->settling.counts[group];
      // Each store passes what it selects, as far as later ones of this share overwrite.
      if (contiguous && popcount(bits) > 8 && i + 64 <= length && next + 72 <= own_end) {
        typedef global struct __attribute__((packed)) {
          uint8 all;
        } *Eight;
        UNROLLED for (int j = 0; j < 64; j += 32 / SIZE) {
          uint lanes = SIZE == 4 ? (uchar)(bits >> j) : doubled_bits(bits >> j & 15);
          ((Eight)list)->all = packed_lanes(((Eight)(array + (i + j) * SIZE))->all, (uchar)lanes);
          list += popcount(lanes) * 4;
        }
        next += popcount(bits);
        continue;
      }
#endif
      if (contiguous) {
        next += popcount(bits);
        for (; bits; bits &= bits - 1, list += SIZE) {
          long j = i + trailing_zeros(bits);
          move_element(array + j * SIZE, list, position + j);
        }
      }
      for (; bits; bits &= bits - 1, next++) {
        long j = i + trailing_zeros(bits);
        move_element(array + j * step, listed_at(p, next), position + j);
      }
    }
    position += length;
  }
}

#endif
