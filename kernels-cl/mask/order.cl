// Arrays read in row-major order, as masked_select and its kin must. The grid is one of single
// elements, so its divisors split a flat position into column, row and matrix.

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

INLINE Address element(const Grid *grid, Address data, const Layout *layout, Place place) {
  return cell(find_matrix(grid, data, layout, place.outer), place.row, place.column);
}

// One bit for each non-zero byte.
INLINE uint byte_bits(uint bytes) {
  uint high_bits = (((bytes & 0x7f7f7f7fu) + 0x7f7f7f7fu) | bytes) & 0x80808080u;
  return high_bits * 0x00204081u >> 28;
}

// cpu: 64 mask bytes from any address.
INLINE uint16 load_line(Address at) {
  return ((global struct __attribute__((packed)) { uint16 all; } *)at)->all;
}

#define MASK_RUN 16

// The mask at [position, position + MASK_RUN), lowest bit first; clear from `end` on.
INLINE uint mask_bits(const Grid *grid, Address data, const Layout *layout, long position,
                      long end) {
  if (position >= end) return 0;
  Place place = find_place(grid, position);
  Address at = element(grid, data, layout, place);
  int count = (int)LESSER(MASK_RUN, end - position);
  uint bits = 0;
  if (place.column + count > grid->width) {
    ROLLED for (int i = 0; i < count; i++)
      bits |= (uint)(*element(grid, data, layout, find_place(grid, position + i)) != 0) << i;
  } else if (count == MASK_RUN && layout->column == 1 && (size_t)at % MASK_RUN == 0) {
    uint4 words = *(global uint4 *)at;
    bits = byte_bits(words.x) | byte_bits(words.y) << 4 | byte_bits(words.z) << 8 |
           byte_bits(words.w) << 12;
  } else {
    for (int i = 0; i < count; i++) bits |= (uint)(at[i * layout->column] != 0) << i;
  }
  return bits;
}
