// The gpu profile's tight way through rows that are dense and aligned: whole 16-byte pieces, and
// 32-bit arithmetic. A work-item loads IN_FLIGHT pieces, a group's width apart, then stores them.

#include "shared/fault.cl"

#define EACH_IN_FLIGHT(i) UNROLLED for (int i = 0; i < IN_FLIGHT; i++)

INLINE uint first_piece(long group) { return (uint)group * (GROUP * IN_FLIGHT) + SEAT; }

// Past the end a work-item takes its last piece again, so no access needs a branch.
INLINE uint piece_in_flight(Pieces pieces, uint first, int i) {
  return i == 0 ? first : first + min((uint)i * GROUP, (pieces.count - 1 - first) / GROUP * GROUP);
}

INLINE uint row_of(Pieces pieces, uint piece) {
  return mul_hi(piece << 1, pieces.multiplier) >> pieces.shift;
}

INLINE uint place_of(DenseRows rows, uint piece, uint row) {
  return rows.first + piece + row * rows.gap;
}

INLINE global uint4 *piece_at(DenseRows rows, uint place) {
  return (global uint4 *)rows.data + place;
}
