// Var and std. A partial is a count, a mean, and in `value` the sum of squared deviations from that
// mean. Two are joined by Chan, Golub and LeVeque's update (1979). The mean is kept as an offset
// from an origin among the data, so that data far from zero lose nothing.
//
// A sum of squares can overflow or vanish where the deviation itself is an ordinary number. `value`
// then holds the population's standard deviation in its place, negated to tell the two apart.
//
// -D MOMENTS         the forward pass
// -D GAPPED_MOMENTS  the same where terms are skipped, so that each lane has a count of its own
// -D MOMENTS_GRAD    a sum of straight lines in x, as its slope and its value at an origin

#include "reductions/interface.cl"

#if defined(MOMENTS) || defined(GAPPED_MOMENTS) || defined(MOMENTS_GRAD)

#ifdef F64
#define LEAST_NORMAL 0x1p-1022
#define RESCALE 0x1p768
#define LARGEST_OFFSET 0x1p1020
#else
#define LEAST_NORMAL 0x1p-126f
#define RESCALE 0x1p96f
#define LARGEST_OFFSET 0x1p124f
#endif

#define NO_FREEDOM ((Numbers)(NUMBER)REINTERPRET(float, 0x7fc00000u))

// The count less ddof, or NaN if that is not positive.
INLINE Numbers freedom_of(long count, long ddof) {
  return count > ddof ? (Numbers)(NUMBER)(count - ddof) : NO_FREEDOM;
}

INLINE Numbers freedom_of_lanes(Numbers counts, long ddof) {
  return counts > (Numbers)(NUMBER)ddof ? counts - (NUMBER)ddof : NO_FREEDOM;
}

INLINE Numbers variance_of(Numbers value, Numbers count, Numbers freedom) {
  Numbers variance = value / freedom;
  if (RARELY(ANY(value < (Numbers)0)))
    variance = value < (Numbers)0 ? value * (count / freedom) * value : variance;
  return variance;
}

INLINE Numbers deviation_of(Numbers value, Numbers count, Numbers freedom) {
  Numbers variance = value / freedom;
  Numbers deviation = sqrt(variance);
  Flags is_out_of_range = (variance < (Numbers)LEAST_NORMAL) & (value != (Numbers)0);
  if (RARELY(ANY(is_out_of_range))) {
    Numbers root = value < (Numbers)0 ? -value : sqrt(value);
    Numbers factor = value < (Numbers)0 ? count : (Numbers)1;
    deviation = is_out_of_range ? root * sqrt(factor / freedom) : deviation;
  }
  return deviation;
}

#endif

#if defined(MOMENTS) || defined(GAPPED_MOMENTS)

#ifdef MOMENTS
#define HAS_GAPS 0
typedef NUMBER Count;
#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(origin, 1) VECTOR(offset, 2) SCALAR(count, 3)
#else
#define HAS_GAPS 1
typedef Numbers Count;
#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(origin, 1) VECTOR(offset, 2) VECTOR(count, 3)
#endif
DEFINE_PARTIAL(SAVES_FIELDS | (SIZE == 4 ? LOADS_FOUR : 0))

INLINE Count joint_count(const Partial *left, const Partial *right) {
  Count count = left->count + right->count;
  return HAS_GAPS ? GREATER(count, (Count)1) : count;
}

// The sum of squares that the deviations would have if each were multiplied by `scale`.
INLINE Numbers scaled_squares(const Partial *partial, Numbers scale) {
  Numbers scaled = partial->value * scale;
  return partial->value < (Numbers)0 ? scaled * scaled * partial->count : scaled * scale;
}

// The join where some lane is out of range. Every other lane gets the bits of the usual one.
OUTLINED void join_far_moments(Partial *left, const Partial *right) {
  Count count = joint_count(left, right);
  Count share = right->count / count;
  Numbers apart = (right->origin - left->origin) + (right->offset - left->offset);
  Numbers squares =
      scaled_squares(left, (Numbers)1) +
      add_scaled(apart * left->count, apart * share, scaled_squares(right, (Numbers)1));
  Flags differ = (apart != (Numbers)0) | (left->value < (Numbers)0) | (right->value < (Numbers)0);
  Flags vanishes = (squares < (Numbers)LEAST_NORMAL) & differ;
  Flags overflows = squares == INFINITE;

  // The same update, on deviations that a power of two has brought into range.
  Numbers scale = overflows ? (Numbers)(1 / RESCALE) : (Numbers)RESCALE;
  Numbers unscale = overflows ? (Numbers)RESCALE : (Numbers)(1 / RESCALE);
  Numbers scaled_apart = overflows ? (right->origin * scale - left->origin * scale) +
                                         (right->offset - left->offset) * scale
                                   : apart * scale;
  Numbers scaled = scaled_squares(left, scale) + scaled_squares(right, scale) +
                   scaled_apart * left->count * (scaled_apart * share);
  left->value = (overflows | vanishes) ? -sqrt(scaled / count) * unscale : squares;

  // Where the offset itself could overflow, the mean becomes the origin.
  Numbers scaled_offset = left->offset * scale + scaled_apart * share;
  Numbers offset = overflows ? scaled_offset * unscale : left->offset + apart * share;
  Flags moves = overflows & (GREATER(offset, -offset) > (Numbers)LARGEST_OFFSET);
  left->origin = moves ? (left->origin * scale + scaled_offset) * unscale : left->origin;
  left->offset = moves ? (Numbers)0 : offset;
}

INLINE void join_moments(Partial *left, const Partial *right) {
  Numbers apart = (right->origin - left->origin) + (right->offset - left->offset);
  Numbers moved = apart * (right->count / joint_count(left, right));
  Numbers squares = left->value + add_scaled(apart * left->count, moved, right->value);
  // A sum may be tiny only where the means are equal.
  Numbers least = apart == (Numbers)0 ? (Numbers)0 : (Numbers)LEAST_NORMAL;
  Flags is_far =
      (LESSER(left->value, right->value) < (Numbers)0) | (squares < least) | (squares == INFINITE);
  if (RARELY(ANY(is_far))) {
    // The call takes copies, so that the usual path can keep its partials in registers.
    Partial joined, other;
    set_partial(&joined, left);
    set_partial(&other, right);
    join_far_moments(&joined, &other);
    left->value = joined.value;
    left->origin = joined.origin;
    left->offset = joined.offset;
  } else {
    left->value = squares;
    left->offset += moved;
  }
  left->count += right->count;
}

#if HAS_GAPS

// A side with no terms takes the other's mean, and then changes nothing.
INLINE void join(Partial *left, const Partial *right) {
  Partial other;
  set_partial(&other, right);
  left->origin = left->count == (Numbers)0 ? right->origin : left->origin;
  left->offset = left->count == (Numbers)0 ? right->offset : left->offset;
  other.origin = right->count == (Numbers)0 ? left->origin : right->origin;
  other.offset = right->count == (Numbers)0 ? left->offset : right->offset;
  join_moments(left, &other);
}

INLINE void start_identity(Partial *none) { clear_partial(none); }

INLINE void leave_out(Partial *term, Flags is_missing) {
  term->value = is_missing ? (Numbers)0 : term->value;
  term->origin = is_missing ? (Numbers)0 : term->origin;
  term->count = is_missing ? (Numbers)0 : term->count;
}

#else

INLINE void join(Partial *left, const Partial *right) { join_moments(left, right); }

INLINE void leave_out(Partial *term, Flags is_missing) {}

#endif

INLINE void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op) {
  // An infinite term has no variance. The subtraction then gives NaN.
  term->value = x - x;
  term->origin = x;
  term->offset = (Numbers)0;
  term->count = 1;
}

INLINE bool counts_as_empty(const Partial *total) { return false; }

INLINE Numbers result_of(const Partial *total, long op, long count, long ddof) {
  Numbers counts = HAS_GAPS ? (Numbers)total->count : (Numbers)(NUMBER)count;
  Numbers freedom = HAS_GAPS ? freedom_of_lanes(counts, ddof) : freedom_of(count, ddof);
  return op == OP_STD ? deviation_of(total->value, counts, freedom)
                      : variance_of(total->value, counts, freedom);
}

#elif defined(MOMENTS_GRAD)

#define EACH_FIELD(VECTOR, SCALAR, POSITION) VECTOR(origin, 1) VECTOR(slope, 2)
DEFINE_PARTIAL(0)

INLINE Numbers along_line(const Partial *line, Numbers x) {
  return line->slope == (Numbers)0 ? line->value
                                   : add_scaled(line->slope, x - line->origin, line->value);
}

INLINE void join(Partial *left, const Partial *right) {
  // A level line has no use for its origin, which may be anything.
  left->origin = left->slope == (Numbers)0 ? right->origin : left->origin;
  left->value += along_line(right, left->origin);
  left->slope += right->slope;
}

// The line crosses zero at the span's mean.
INLINE void start_gradient(Partial *term, Numbers grad, const Saved *saved) {
  bool has_gaps = saved->rows.stored & STORED_GAPS;
  Numbers count = has_gaps ? saved_field(saved, 3) : (Numbers)(NUMBER)saved_count(saved);
  Numbers freedom =
      has_gaps ? freedom_of_lanes(count, saved->ddof) : freedom_of(saved_count(saved), saved->ddof);
  Numbers slope = grad == (Numbers)0 ? (Numbers)0 : grad / freedom;
  Numbers std = deviation_of(saved_field(saved, 0), count, freedom);
  Flags is_flat = (std == (Numbers)0) | (slope == (Numbers)0);
  term->slope = saved->op == OP_STD ? (is_flat ? (Numbers)0 : slope / std) : slope + slope;
  term->origin = saved_field(saved, 1);
  term->value = passed_on(-term->slope, saved_field(saved, 2));
}

INLINE void start_no_gradient(Partial *term) { clear_partial(term); }

INLINE Numbers gradient_at(const Partial *sum, Matrix x, long row, long column) {
  return along_line(sum, load_data(x, row, column, 0, LANES));
}

#endif
