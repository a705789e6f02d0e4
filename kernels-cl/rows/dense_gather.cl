// Gathers the rows of one matrix. The indexes have passed check_indexes, and each names a row, so
// their low halves are enough.

#include "shared/dense.cl"

KERNEL gather_dense(const GatherDense *p, long group) {
  uint first = first_piece(group), to[IN_FLIGHT], from[IN_FLIGHT];
  if (first >= p->pieces.count) return;
  global const int *index = (global const int *)p->index.data;
  int named[IN_FLIGHT];
  EACH_IN_FLIGHT (i) {
    uint row, piece = piece_in_flight(p->pieces, first, i, &row);
    named[i] = index[p->index.first + row * p->index.step];
    from[i] = p->src.first + (piece - BEFORE_ROW(p->pieces, row)) * STEP(p->src);
    to[i] = place_of(p->out, piece, row);
  }
  // Only now, so that the gate and the indexes are loaded together.
  if (is_stopped(p->gate)) return;
  Piece loaded[IN_FLIGHT];
  EACH_IN_FLIGHT (i) {
    // Of an index and its sum with the height, the one that is a row is the lesser.
    uint row = min((uint)named[i], (uint)named[i] + p->index.height);
    row = min(row, p->index.height - 1);
    loaded[i] =
        *piece_at(p->src, from[i] + row * (BEFORE_ROW(p->pieces, 1) * STEP(p->src) + p->src.gap));
  }
  EACH_IN_FLIGHT (i) *piece_at(p->out, to[i]) = loaded[i];
}
