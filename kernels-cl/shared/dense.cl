// The gpu profile's tight way through one matrix, with 32-bit arithmetic. A work-item loads
// IN_FLIGHT pieces, then stores them.
//
// A piece is 16 bytes of rows that are dense and aligned. Other rows go by words:
// -D FLAT    a work-item's lie a group's width apart, as pieces do
// -D IN_ROW  they lie in one row, which it then looks up only once

#include "shared/fault.cl"
#include "shared/pieces.cl"

#define EACH_IN_FLIGHT(i) UNROLLED for (int i = 0; i < IN_FLIGHT; i++)

#if defined(FLAT) || defined(IN_ROW)
typedef WORD Piece;
#define STEP(rows) (rows).step
#else
typedef uint4 Piece;
#define STEP(rows) 1
#endif

// Past the end a work-item takes one of its pieces again, so no access needs a branch.
#ifdef IN_ROW
INLINE uint first_piece(long group) { return (uint)group * GROUP + LOCAL_ID; }

// Pieces are numbered within their row.
#define BEFORE_ROW(pieces, row) 0
INLINE uint piece_in_flight(Pieces pieces, uint first, int i, uint *row) {
  *row = row_of(pieces, first);
  uint own = first - *row * pieces.apart, column = own + i * pieces.apart;
  return i < IN_FLIGHT - 1 || column < pieces.per_row ? column : own;
}
#else
#define BEFORE_ROW(pieces, row) ((row) * (pieces).per_row)
INLINE uint first_piece(long group) { return (uint)group * (GROUP * IN_FLIGHT) + LOCAL_ID; }

INLINE uint piece_in_flight(Pieces pieces, uint first, int i, uint *row) {
  uint piece =
      i == 0 ? first : first + min((uint)i * GROUP, (pieces.count - 1 - first) / GROUP * GROUP);
  *row = row_of(pieces, piece);
  return piece;
}
#endif

INLINE uint place_of(DenseRows rows, uint piece, uint row) {
  return rows.first + piece * STEP(rows) + row * rows.gap;
}

INLINE global Piece *piece_at(DenseRows rows, uint place) {
  return (global Piece *)rows.data + place;
}
