// Copies one matrix.

#include "shared/dense.cl"

KERNEL copy_dense(const CopyDense *p, long group) {
  uint first = first_piece(group), to[IN_FLIGHT];
  if (first >= p->pieces.count || is_stopped(p->gate)) return;
  Piece loaded[IN_FLIGHT];
  EACH_IN_FLIGHT (i) {
    uint row, piece = piece_in_flight(p->pieces, first, i, &row);
    loaded[i] = *piece_at(p->src, place_of(p->src, piece, row));
    to[i] = place_of(p->out, piece, row);
  }
  EACH_IN_FLIGHT (i) *piece_at(p->out, to[i]) = loaded[i];
}
