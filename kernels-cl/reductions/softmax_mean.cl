// The mean under the softmax of scores, as in attention. `top` is the largest score. `value` is the
// weighted sum of the terms and `weight` the sum of their weights, both in units of exp(top).
//
// It has no backward pass of its own: the host uses that of the scores' logsumexp.

#include "reductions/interface.cl"

#ifdef SOFTMAX_MEAN

#define EACH_FIELD(VECTOR, SCALAR, POSITION) SCALAR(top, 1) SCALAR(weight, 2)
DEFINE_PARTIAL(COSTLY_SCALARS | (SIZE == 4 ? LOADS_FOUR : 0))

INLINE void join(Partial *left, const Partial *right) {
  bool rises = right->top > left->top;
  NUMBER less = exp_of_one_between(left->top, right->top);
  NUMBER of_left = rises ? less : 1;
  NUMBER of_right = rises ? 1 : less;
  left->value = add_scaled((Numbers)of_left, left->value, right->value * of_right);
  left->weight = left->weight * of_left + right->weight * of_right;
  left->top = rises ? right->top : left->top;
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  LANES_OF(NUMBER) score = {load_repeated(factors, position)};
  term->value = x;
  term->top = score.lane[0];
  term->weight = 1;
}

INLINE bool counts_as_empty(const Partial *total) {
  return IS_ALL_MASKED(total->top, total->weight);
}

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  // A softmax has no value where the top score is +inf. The subtraction then gives NaN.
  return total->value * (1 / (total->weight + (total->top - total->top)));
}

#endif
