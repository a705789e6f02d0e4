// Products. The gradient of a term is the product of all the others, which is the whole product
// divided by that term unless some are zero. So the backward pass first finds the product of the
// terms that are not zero, and the number of those that are.
//
// That product may overflow or vanish where the quotient does not. It is therefore kept as a
// significand and an exponent of its own. Those round as the plain number would, while that fits.
//
// -D PRODUCT        the forward pass
// -D PRODUCT_PARTS  what the backward pass needs of each span
// -D PRODUCT_GRAD   a sum that is to be divided by a term, and another for a term that is zero

#include "reductions/interface.cl"

#if defined(PRODUCT_PARTS) || defined(PRODUCT_GRAD)

#define BIAS (SIZE == 8 ? 1023 : 127)

// Gives a significand from 1 to 2, with its sign. A zero, an infinity or a NaN stays as it is.
INLINE Numbers split(Numbers x, Numbers *exponent) {
  UNSIGNED field_mask = (UNSIGNED)(2 * BIAS + 1) << EXPONENT_SHIFT;
  Flags is_denormal = (AS(UNSIGNED, x) & field_mask) == (Bits)0;
  Bits bits = AS(UNSIGNED, is_denormal ? x * (NUMBER)0x1p64f : x);
  Bits field = bits & field_mask;
  Flags is_ordinary = (field != (Bits)0) & (field != (Bits)field_mask);
  Numbers own = CONVERT(NUMBER, CONVERT(int, field >> EXPONENT_SHIFT) - BIAS) -
                (is_denormal ? (Numbers)64 : (Numbers)0);
  *exponent = is_ordinary ? own : (Numbers)0;
  return is_ordinary ? AS(NUMBER, (bits ^ field) | ONE_BITS) : x;
}

#endif

#if defined(PRODUCT)

#define EACH_FIELD(VECTOR, SCALAR, POSITION)
DEFINE_PARTIAL(FLOATING ? LOADS_FOUR : LOADS_FOUR | ASSOCIATIVE)

INLINE void join(Partial *left, const Partial *right) {
  left->value = times(left->value, right->value);
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = x;
}

INLINE void start_identity(Partial *none) { none->value = (Numbers)1; }

INLINE void leave_out(Partial *term, Flags is_missing) {
  term->value = is_missing ? (Numbers)1 : term->value;
}

INLINE Flags has_no_terms(const Partial *total) { return (Flags)0; }

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return total->value;
}

#elif defined(PRODUCT_PARTS)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(exponent, 1) VECTOR(zeros, 2)
DEFINE_PARTIAL(SAVES_FIELDS)

INLINE void join(Partial *left, const Partial *right) {
  Numbers product = left->value * right->value;
  Flags carries = GREATER(product, -product) >= (Numbers)2;
  left->value = carries ? product * (NUMBER)0.5f : product;
  left->exponent += right->exponent + (carries ? (Numbers)1 : (Numbers)0);
  left->zeros += right->zeros;
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  Numbers exponent;
  term->value = split(x == (Numbers)0 ? (Numbers)1 : x, &exponent);
  term->exponent = exponent;
  term->zeros = x == (Numbers)0 ? (Numbers)1 : (Numbers)0;
}

INLINE void leave_out(Partial *term, Flags is_missing) {
  term->value = is_missing ? (Numbers)1 : term->value;
}

INLINE bool counts_as_empty(const Partial *total) { return false; }

// Only its fields are ever wanted.
INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return total->value;
}

#elif defined(PRODUCT_GRAD)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(exponent, 1) VECTOR(at_zero, 2)
DEFINE_PARTIAL(0)

// The exponent of a sum of nothing, which is below any other.
#define NO_EXPONENT ((Numbers)(NUMBER)(-0x1p100f))

INLINE Numbers within_range(Numbers exponent) {
  return LESSER(GREATER(exponent, (Numbers)(1 - BIAS)), (Numbers)BIAS);
}

INLINE Numbers power_of_two(Numbers exponent) {
  return AS(NUMBER, (AS(UNSIGNED, exponent + ROUNDER) << EXPONENT_SHIFT) + ONE_BITS);
}

// x times 2^exponent. Only the second of the two steps can round.
INLINE Numbers scaled(Numbers x, Numbers exponent) {
  Numbers most = within_range(exponent);
  return x * power_of_two(within_range(exponent - most)) * power_of_two(most);
}

INLINE void join(Partial *left, const Partial *right) {
  Numbers larger = GREATER(left->exponent, right->exponent);
  left->value =
      scaled(left->value, left->exponent - larger) + scaled(right->value, right->exponent - larger);
  left->exponent = larger;
  left->at_zero += right->at_zero;
}

INLINE void start_gradient(Partial *term, Numbers grad, const Saved *saved) {
  Numbers exponent;
  Numbers product = passed_on(split(grad, &exponent), saved_field(saved, 0));
  exponent += saved_field(saved, 1);
  Numbers zeros = saved_field(saved, 2);
  term->value = zeros == (Numbers)0 ? product : (Numbers)0;
  term->exponent = term->value == (Numbers)0 ? NO_EXPONENT : exponent;
  term->at_zero = zeros == (Numbers)1 ? scaled(product, exponent) : (Numbers)0;
}

INLINE void start_no_gradient(Partial *term) {
  clear_partial(term);
  term->exponent = NO_EXPONENT;
}

INLINE Numbers gradient_at(const Partial *sum, Matrix x, long row, long column) {
  Numbers exponent;
  Numbers own = split(load_data(x, row, column, 0, LANES), &exponent);
  Numbers quotient =
      sum->value == (Numbers)0 ? (Numbers)0 : scaled(sum->value / own, sum->exponent - exponent);
  return own == (Numbers)0 ? sum->at_zero : quotient;
}

#endif
