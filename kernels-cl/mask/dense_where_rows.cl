// `where` on one matrix, by rows. a and b are laid out alike.

#include "shared/dense.cl"

KERNEL where_dense_rows(const WhereDenseRows *p, long group) {
  uint first = first_piece(group), piece[IN_FLIGHT], row[IN_FLIGHT];
  if (first >= p->pieces.count) return;
  uchar cond[IN_FLIGHT];
  EACH_IN_FLIGHT (i) {
    piece[i] = piece_in_flight(p->pieces, first, i, row + i);
    cond[i] = p->cond[row[i] + (ulong)p->cond_offset];
  }
  Piece loaded[IN_FLIGHT];
  global Piece *a = piece_at(p->a, p->a.first), *b = piece_at(p->b, p->b.first);
  EACH_IN_FLIGHT (i) loaded[i] = (cond[i] ? a : b)[piece[i] * STEP(p->a) + row[i] * p->a.gap];
  EACH_IN_FLIGHT (i) *piece_at(p->out, place_of(p->out, piece[i], row[i])) = loaded[i];
}
