// Max and min. `oriented` reverses the order for a min, so that all of this looks for a maximum.
// The first of equal terms wins, and so does the first NaN.
//
// -D EXTREME       the value alone
// -D ARG_EXTREME   the value and its position, which is what the backward pass needs
// -D EXTREME_GRAD  a sum of gradients, and the position that they all go to, or -1

#include "reductions/interface.cl"

#if defined(EXTREME)

#define EACH_FIELD(VECTOR, SCALAR, POSITION)
DEFINE_PARTIAL(LOADS_FOUR | ASSOCIATIVE)

INLINE void join(Partial *left, const Partial *right) {
  left->value = maximum(left->value, right->value);
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = oriented(x, op);
}

INLINE void start_identity(Partial *none) { none->value = LOWEST; }

INLINE void leave_out(Partial *term, Flags is_missing) {
  term->value = is_missing ? LOWEST : term->value;
}

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return oriented(total->value, op);
}

#elif defined(ARG_EXTREME)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) POSITION(position, 0)
DEFINE_PARTIAL(0)

INLINE void join(Partial *left, const Partial *right) {
  Flags wins = beats(right->value, left->value);
  left->value = wins ? right->value : left->value;
  left->position = CONVERT(long, wins) ? right->position : left->position;
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = oriented(x, op);
  term->position = (Longs)position;
}

// picked.cl serves terms with gaps.
INLINE void leave_out(Partial *term, Flags is_missing) {}

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return oriented(total->value, op);
}

#elif defined(EXTREME_GRAD)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) POSITION(position, 0)
DEFINE_PARTIAL(0)

INLINE void join(Partial *left, const Partial *right) {
  left->value = plus(left->value, right->value);
  left->position = GREATER(left->position, right->position);
}

// A block takes only the spans whose winner lies in it. Such a winner is also the block's own, so
// all the spans that a block takes agree on the position.
INLINE void start_gradient(Partial *term, Numbers grad, const Saved *saved) {
  int level = lowest_bit(saved->block + 1);
  Longs winner = load_longs(cell(saved->rows, saved->span, saved->column), 8, 0, LANES);
  Longs is_inside = winner >> level == (Longs)(saved->block >> (level + 1));
  term->value = CONVERT(FLAG, is_inside) ? grad : NO_TERMS;
  term->position = is_inside ? winner : (Longs)(-1);
}

INLINE void start_no_gradient(Partial *term) { clear_partial(term); }

// The caller has made sure that the row is the one at `position`.
INLINE Numbers gradient_at(const Partial *sum, Matrix x, long row, long column) {
  return sum->value;
}

#endif
