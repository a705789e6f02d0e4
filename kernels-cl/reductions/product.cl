// Products. The gradient of a term is the product of all the others, which is the whole product
// divided by that term unless some are zero. So floats also keep the product of the terms that are
// not zero, and the number of those that are.
//
// -D PRODUCT       the forward pass
// -D PRODUCT_GRAD  a sum that is to be divided by a term, and another for a term that is zero

#include "reductions/interface.cl"

#if defined(PRODUCT) && !FLOATING

#define EACH_FIELD(VECTOR, SCALAR, POSITION)
DEFINE_PARTIAL(0)

INLINE void join(Partial *left, const Partial *right) {
  left->value = times(left->value, right->value);
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = x;
}

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return total->value;
}

#elif defined(PRODUCT)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(nonzero, 1) VECTOR(zeros, 2)
DEFINE_PARTIAL(SAVES_FIELDS)

INLINE void join(Partial *left, const Partial *right) {
  left->value *= right->value;
  left->nonzero *= right->nonzero;
  left->zeros += right->zeros;
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = x;
  term->nonzero = x == (Numbers)0 ? (Numbers)1 : x;
  term->zeros = x == (Numbers)0 ? (Numbers)1 : (Numbers)0;
}

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return total->value;
}

#elif defined(PRODUCT_GRAD)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(at_zero, 1)
DEFINE_PARTIAL(SIZE == 4 ? LOADS_FOUR : 0)

INLINE void join(Partial *left, const Partial *right) {
  left->value += right->value;
  left->at_zero += right->at_zero;
}

INLINE void start_gradient(Partial *term, Numbers grad, const Saved *saved) {
  Numbers scaled = passed_on(grad, saved_field(saved, 1));
  Numbers zeros = saved_field(saved, 2);
  term->value = zeros == (Numbers)0 ? scaled : (Numbers)0;
  term->at_zero = zeros == (Numbers)1 ? scaled : (Numbers)0;
}

INLINE void start_no_gradient(Partial *term) { clear_partial(term); }

INLINE Numbers gradient_at(const Partial *sum, Matrix x, long row, long column) {
  Numbers own = load_data(x, row, column, 0, LANES);
  Numbers quotient = sum->value == (Numbers)0 ? (Numbers)0 : sum->value / own;
  return own == (Numbers)0 ? sum->at_zero : quotient;
}

#endif
