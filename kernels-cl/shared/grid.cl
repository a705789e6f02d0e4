// Shares out a stack of matrices. Each work-item gets one tile of one matrix: in the gpu profile
// a single piece of one row, next to its neighbour's; in the cpu profile a long stretch.

typedef struct {
  long outer, row, row_end, piece, piece_end;
} Tile;

typedef struct {
  Address base;
  long row, column;
  uint stored;  // only for Data
} Matrix;

// Empty for the surplus work-items of the last group.
INLINE Tile find_tile(const Grid *grid, long id) {
  Tile tile = {0, 0, 0, 0, 0};
  if (id >= grid->tiles) return tile;
  long across = split_off(&id, grid->panel_width);
  long down = id;
  if (id >= grid->row_tiles.value) {
    down = split_off(&id, grid->row_tiles);
    across += split_off(&id, grid->panels) * grid->panel_width.value;
    tile.outer = id;
  }
  tile.row = down * grid->tile_rows;
  tile.row_end = LESSER(tile.row + grid->tile_rows, grid->rows);
  tile.piece = across * grid->tile_pieces;
  tile.piece_end = LESSER(tile.piece + grid->tile_pieces, grid->pieces);
  return tile;
}

INLINE long matrix_offset(const Grid *grid, const Layout *layout, long outer) {
  // Both are read before the branch: a choice between their addresses would move the layout from
  // registers to scratch memory.
  long offset = layout->offset, only = layout->outer[0], slowest = layout->outer[OUTER_AXES - 1];
  if (grid->outer_rank <= 1) return offset + outer * only;
  UNROLLED for (int axis = 0; axis < OUTER_AXES - 1; axis++) {
    if (axis < grid->outer_rank)
      offset += split_off(&outer, grid->outer[axis]) * layout->outer[axis];
  }
  return offset + outer * slowest;
}

INLINE Matrix find_matrix(const Grid *grid, const Operand *operand, long outer) {
  const Layout *layout = &operand->layout;
  Matrix matrix = {operand->data + matrix_offset(grid, layout, outer), layout->row, layout->column};
  return matrix;
}

INLINE Matrix find_data(const Grid *grid, const Data *data, long outer) {
  const Layout *layout = &data->at.layout;
  Matrix matrix = {data->at.data + matrix_offset(grid, layout, outer), layout->row, layout->column,
                   (uint)data->stored};
  return matrix;
}

// For an operand that is a single matrix.
INLINE Matrix only_matrix(const Operand *operand) {
  Matrix matrix = {operand->data + operand->layout.offset, operand->layout.row,
                   operand->layout.column};
  return matrix;
}

INLINE Address cell(Matrix matrix, long row, long column) {
  return matrix.base + row * matrix.row + column * matrix.column;
}

// Field by field: a choice between whole structs becomes one between their addresses, and moves
// both from registers to scratch memory.
INLINE Matrix either(bool first, Matrix a, Matrix b) {
  Matrix matrix = {first ? a.base : b.base, first ? a.row : b.row, first ? a.column : b.column};
  return matrix;
}

// On a GPU these loops run once at most. Told so, the compiler keeps nothing for a second turn.
#define ONWARD(next) (GPU ? LONG_MAX : (next))
#define EACH_ROW(index, tile) \
  for (long index = tile.row; index < tile.row_end; index = ONWARD(index + 1))
#define EACH_PIECE(index, tile) \
  for (long index = tile.piece; index < tile.piece_end; index = ONWARD(index + 1))
