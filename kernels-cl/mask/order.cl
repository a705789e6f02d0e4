// Arrays read in row-major order, as masked_select and its kin must.

#include "shared/grid.cl"

typedef struct {
  long outer, row, column;
} Place;

INLINE Place find_place(const Grid *grid, long position) {
  Place place = {0, 0, position};
  if (position >= grid->width) {
    place.column = split_off(&position, grid->panel_width);
    place.row = split_off(&position, grid->row_tiles);
    place.outer = position;
  }
  return place;
}

INLINE Address element(const Grid *grid, const Operand *array, Place place) {
  return cell(find_matrix(grid, array, place.outer), place.row, place.column);
}

// One bit for each non-zero byte.
INLINE uint byte_bits(uint bytes) {
  uint high_bits = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & 0x80808080u;
  return high_bits * 0x00204081u >> 28;
}

// cpu: 64 mask bytes from any address.
INLINE uint16 load_cache_line(Address at) {
  return ((global struct __attribute__((packed)) { uint16 all; } *)at)->all;
}

INLINE uint vector_bits(Address at) {
  uint4 words = *(global uint4 *)at;
  return byte_bits(words.x) | byte_bits(words.y) << 4 | byte_bits(words.z) << 8 |
         byte_bits(words.w) << 12;
}

// The mask at [position, position + MASK_PER_ITEM), lowest bit first; clear from `end` on.
INLINE uint mask_bits(const Mask *mask, long position, long end) {
  const Grid *grid = &mask->grid;
  long step = mask->flags.layout.column;
  // Most masks are one line, with no place to find.
  Address in_line = cell(only_matrix(&mask->flags), 0, 0) + position;
  if (step == 1 && position + MASK_PER_ITEM <= LESSER(end, grid->width) &&
      (size_t)in_line % MASK_PER_ITEM == 0)
    return vector_bits(in_line);
  if (position >= end) return 0;
  Place place = find_place(grid, position);
  Address at = element(grid, &mask->flags, place);
  int count = (int)LESSER(MASK_PER_ITEM, end - position);
  uint bits = 0;
  if (place.column + count > grid->width) {
    ROLLED for (int i = 0; i < count; i++)
      bits |= (uint)(*element(grid, &mask->flags, find_place(grid, position + i)) != 0) << i;
  } else if (count == MASK_PER_ITEM && step == 1 && (size_t)at % MASK_PER_ITEM == 0) {
    bits = vector_bits(at);
  } else {
    for (int i = 0; i < count; i++) bits |= (uint)(at[i * step] != 0) << i;
  }
  return bits;
}
