// Logsumexp. A partial stands for `value * exp(top)`, where `top` is the largest term, so the sum
// neither overflows nor vanishes.
//
// A term x gets `grad * exp(x - top) / value` of its span. That is a multiple of exp(x), so the
// same partial serves the backward pass.

#include "reductions/interface.cl"

#ifdef LOG_SUM_EXP

#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(top, 1)
DEFINE_PARTIAL(SAVES_FIELDS | (SIZE == 4 ? LOADS_FOUR : 0))

INLINE void join(Partial *left, const Partial *right) {
  Flags rises = right->top > left->top;
  Numbers lower = rises ? left->value : right->value;
  Numbers higher = rises ? right->value : left->value;
  left->value = add_scaled(exp_of_between(left->top, right->top), lower, higher);
  left->top = rises ? right->top : left->top;
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = (Numbers)1;
  term->top = x;
}

INLINE void start_identity(Partial *none) {
  none->value = (Numbers)0;
  none->top = LOWEST;
}

INLINE void leave_out(Partial *term, Flags is_missing) {
  term->value = is_missing ? (Numbers)0 : term->value;
  term->top = is_missing ? LOWEST : term->top;
}

INLINE Flags has_no_terms(const Partial *total) { return total->value == (Numbers)0; }

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return total->top + log_of_sum(total->value);
}

INLINE void start_gradient(Partial *term, Numbers grad, const Saved *saved) {
  Numbers sum = saved_field(saved, 0);
  Numbers top = saved_field(saved, 1);
  Flags is_idle = (grad == (Numbers)0) | IS_ALL_MASKED(top, sum);
  term->value = is_idle ? (Numbers)0 : grad / sum;
  term->top = is_idle ? -INFINITE : -top;
}

INLINE void start_no_gradient(Partial *term) { start_identity(term); }

INLINE Numbers gradient_at(const Partial *sum, Matrix x, long row, long column) {
  return passed_on(sum->value, exp_of(load_data(x, row, column, 0, LANES) + sum->top));
}

#endif
