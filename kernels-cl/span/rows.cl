// Reads the rows that stand at a sequence's positions.
#include "shared/grid.cl"
#include "shared/number.cl"

// Without an index, they are its own.
INLINE long row_named(List index, long position) {
  return index.size ? load_index(list_item(index, position), index.size) : position;
}

INLINE Numbers load_strided(Matrix matrix, long row, long column) {
  return decode(load_words(cell(matrix, row, column), matrix.column, 0, LANES));
}

// A row's one element, in every lane.
INLINE Numbers load_repeated(Matrix matrix, long row) {
  return decode((Words)(*(global WORD *)cell(matrix, row, 0)));
}
