// The mean under the softmax of scores, as in attention. `top` is the largest score. `value` is the
// weighted sum of the terms and `weight` the sum of their weights, both in units of exp(top).
//
// It has no backward pass of its own: the host uses that of the scores' logsumexp.

#include "reductions/interface.cl"

#ifdef SOFTMAX_MEAN

#define EACH_FIELD(VECTOR, SCALAR, POSITION) SCALAR(top, 1) SCALAR(weight, 2)
DEFINE_PARTIAL(SIZE == 4 ? LOADS_FOUR : 0)

// What the two values of a join are multiplied by. They cost more than the join of a vector does,
// so leaves_cpu.cl works them out once for a whole row.
typedef struct {
  NUMBER left, right;
} Scales;

INLINE Numbers join_scaled(Numbers left, Numbers right, Scales scales) {
  return add_scaled((Numbers)scales.left, left, right * scales.right);
}

INLINE Scales join_scalars(Partial *left, const Partial *right) {
  bool rises = right->top > left->top;
  NUMBER less = exp_of_one_between(left->top, right->top);
  Scales scales = {rises ? less : 1, rises ? 1 : less};
  left->weight = left->weight * scales.left + right->weight * scales.right;
  left->top = rises ? right->top : left->top;
  return scales;
}

INLINE void join(Partial *left, const Partial *right) {
  left->value = join_scaled(left->value, right->value, join_scalars(left, right));
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  LANES_OF(NUMBER) score = {load_repeated(factors, position)};
  term->value = x;
  term->top = score.lane[0];
  term->weight = 1;
}

// The lanes share their weights, so the host refuses to skip any.
INLINE void leave_out(Partial *term, Flags is_missing) {}

INLINE bool counts_as_empty(const Partial *total) {
  return IS_ALL_MASKED(total->top, total->weight);
}

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  // A softmax has no value where the top score is +inf. The subtraction then gives NaN.
  return total->value * (1 / (total->weight + (total->top - total->top)));
}

#endif
