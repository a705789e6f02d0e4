// Sums and means, with or without weights. Each term's gradient is that of its span times a
// constant, so one mode serves both passes.

#include "reductions/interface.cl"

#ifdef SUM

#define EACH_FIELD(VECTOR, SCALAR, POSITION)
DEFINE_PARTIAL(ADDS_TERMS | LOADS_FOUR | (FLOATING ? WEIGHTED : ASSOCIATIVE))

INLINE void join(Partial *left, const Partial *right) {
  left->value = plus(left->value, right->value);
}

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  term->value = RARELY(factors.stored) ? times(x, load_repeated(factors, position)) : x;
}

INLINE void start_identity(Partial *none) { none->value = NO_TERMS; }

// This is +0, so that terms which are all missing add up to that.
INLINE void leave_out(Partial *term, Flags is_missing) {
  term->value = is_missing ? (Numbers)0 : term->value;
}

INLINE Flags has_no_terms(const Partial *total) { return (Flags)0; }

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  return finish(total->value, op, count);
}

// For a sum, `saved->rows` may have the weight of each term. For a mean it may have the total
// weight of each span.
INLINE void start_gradient(Partial *term, Numbers grad, const Saved *saved) {
  bool has_weights = saved->rows.stored;
  term->value = grad;
  if (saved->op != OP_MEAN) {
    if (has_weights) term->value = passed_on(grad, load_repeated(saved->rows, saved->term));
  } else if (!has_weights) {
    term->value = mean_of(grad, saved_count(saved));
  } else if (HAS(WEIGHTED)) {
    NUMBER weight = *(global NUMBER *)cell(saved->rows, saved->span, 0);
    if (is_weightless(weight)) grad = (Numbers)0;
    term->value = grad == (Numbers)0 ? (Numbers)0 : grad / weight;
  }
}

INLINE void start_no_gradient(Partial *term) { clear_partial(term); }

INLINE Numbers gradient_at(const Partial *sum, Matrix x, long row, long column) {
  return sum->value;
}

#endif
