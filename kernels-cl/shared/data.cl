// The numbers in a matrix of any storage type. Only lanes [first, last) are touched.

#include "shared/codec.cl"
#include "shared/grid.cl"

INLINE Numbers load_data(Matrix matrix, long row, long column, int first, int last) {
  Address at = cell(matrix, row, column);
  return decode(unpack(load_as(matrix.stored, at, matrix.column, first, last)));
}

INLINE void store_data(Matrix matrix, long row, long column, int first, int last, Numbers x) {
  store_as(matrix.stored, cell(matrix, row, column), matrix.column, first, last, pack(encode(x)));
}

// A row's one element, in every lane.
INLINE Numbers load_repeated(Matrix matrix, long row) {
  Address at = cell(matrix, row, 0);
  if (IS_FOREIGN(matrix.stored)) {
    LANES_OF(WORD) one = {unpack(load_as(matrix.stored, at, 0, 0, 1))};
    return decode((Words)one.lane[0]);
  }
  return decode((Words)(*(global WORD *)at));
}
