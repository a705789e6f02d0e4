// gpu: the pieces of one matrix, numbered row after row in 32 bits.

INLINE uint row_of(Pieces pieces, uint piece) {
  return mul_hi(piece << 1, pieces.multiplier) >> pieces.shift;
}
