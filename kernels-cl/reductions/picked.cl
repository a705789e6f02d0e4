// The ops whose result is one of the terms, where there may be none: first and last, and also max
// and min if they scan, or skip. A partial is that term and its position, which is -1 for no term.
// The backward pass is that of extreme.cl.

#include "reductions/interface.cl"

#ifdef PICKED

// `op` lets a join know which of the four it is. It is 0 in the identity.
#define EACH_FIELD(VECTOR, SCALAR, POSITION) SCALAR(op, 1) POSITION(position, 0)
DEFINE_PARTIAL(ASSOCIATIVE)

INLINE void join(Partial *left, const Partial *right) {
  Longs wins = right->position >= (Longs)0;
  if (right->op == (NUMBER)OP_FIRST)
    wins &= left->position < (Longs)0;
  else if (right->op != (NUMBER)OP_LAST)
    wins &= (left->position < (Longs)0) | CONVERT(long, beats(right->value, left->value));
  left->value = CONVERT(FLAG, wins) ? right->value : left->value;
  left->position = wins ? right->position : left->position;
  left->op = GREATER(left->op, right->op);
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = oriented(x, op);
  term->op = (NUMBER)(int)op;
  term->position = (Longs)position;
}

INLINE void start_identity(Partial *none) { clear_partial(none); }

INLINE void leave_out(Partial *term, Flags is_missing) {
  term->position = CONVERT(long, is_missing) ? (Longs)(-1) : term->position;
}

INLINE Flags has_no_terms(const Partial *total) {
  return CONVERT(FLAG, total->position < (Longs)0);
}

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return oriented(total->value, op);
}

#endif
