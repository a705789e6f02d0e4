// What a node of the reduction tree knows of its terms, and how two such are joined.
//
// -D SUM, or EXTREME (max, and min through `oriented`), or
// -D WINNER   an extreme and its position
// -D ROUTED   a sum, and the one position that its terms are bound for (-1 if none)
// -D SCALED   a sum in units of exp(top), so that it neither overflows nor vanishes
// -D SCORED   the same with one top for all lanes, and the sum of the terms' weights
// -D MOMENTS  a mean, and the sum of squared deviations from it (moments.cl)
// -D CENTRED  a sum of lines, as its slope and its value at an origin near the data
// -D PRODUCT  a product; for the gradient of floats, also that of its terms that are not zero,
//             and the number of those that are
// -D FACTORED a sum that is to be divided by a term, and another for a term that is zero
#include "shared/exp.cl"
#include "shared/grid.cl"

#if defined(WINNER) || defined(ROUTED)
#define POSITIONS
#endif

// The fields besides `value`, numbered from 1: vectors, and scalars that all lanes share.
#if defined(SCALED)
#define EXTRAS 1
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR) OF_VECTOR(top, 1)
#elif defined(SCORED)
#define EXTRAS 2
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR) OF_SCALAR(top, 1) OF_SCALAR(weight, 2)
#elif defined(MOMENTS)
#define EXTRAS 3
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR) \
  OF_VECTOR(origin, 1) OF_VECTOR(offset, 2) OF_SCALAR(count, 3)
#elif defined(CENTRED)
#define EXTRAS 2
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR) OF_VECTOR(origin, 1) OF_VECTOR(slope, 2)
#elif defined(PRODUCT) && FLOATING
#define EXTRAS 2
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR) OF_VECTOR(nonzero, 1) OF_VECTOR(zeros, 2)
#elif defined(FACTORED)
#define EXTRAS 1
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR) OF_VECTOR(at_zero, 1)
#else
#define EXTRAS 0
#define EACH_EXTRA(OF_VECTOR, OF_SCALAR)
#endif
#define OMITTED(field, number)

#define VECTOR_FIELD(field, number) Numbers field;
#define SCALAR_FIELD(field, number) NUMBER field;
typedef struct {
  Numbers value;
#ifdef POSITIONS
  Longs position;
#endif
  EACH_EXTRA(VECTOR_FIELD, SCALAR_FIELD)
} Partial;

// Partials go by pointer (see prelude.cl).
#define COPY_FIELD(field, number) to->field = from->field;
INLINE void set_partial(Partial *to, const Partial *from) {
  to->value = from->value;
#ifdef POSITIONS
  to->position = from->position;
#endif
  EACH_EXTRA(COPY_FIELD, COPY_FIELD)
}

// Shows the compiler that two vectors of one row have the same scalars, so it works them out once.
INLINE void share_scalars(Partial *to, const Partial *from){EACH_EXTRA(OMITTED, COPY_FIELD)}
#ifdef CENTRED
INLINE Numbers along_line(const Partial *line, Numbers x) {
  return line->slope == (Numbers)0 ? line->value
                                   : add_scaled(line->slope, x - line->origin, line->value);
}
#endif

#include "shared/moments.cl"

INLINE void join(Partial *left, const Partial *right) {
#if defined(EXTREME)
  left->value = maximum(left->value, right->value);
#elif defined(WINNER)
  Flags wins = beats(right->value, left->value);
  left->value = wins ? right->value : left->value;
  left->position = CONVERT(long, wins) ? right->position : left->position;
#elif defined(SCALED)
  Flags rises = right->top > left->top;
  left->value = add_scaled(exp_of_between(left->top, right->top),
                           rises ? left->value : right->value, rises ? right->value : left->value);
  left->top = rises ? right->top : left->top;
#elif defined(SCORED)
  bool rises = right->top > left->top;
  NUMBER less = exp_of_one_between(left->top, right->top);
  NUMBER kept = rises ? less : 1, added = rises ? 1 : less;
  left->value = add_scaled((Numbers)kept, left->value, right->value * added);
  left->weight = left->weight * kept + right->weight * added;
  left->top = rises ? right->top : left->top;
#elif defined(MOMENTS)
  join_moments(left, right);
#elif defined(CENTRED)
  // A level line has no use for its origin, which may be anything.
  left->origin = left->slope == (Numbers)0 ? right->origin : left->origin;
  left->value += along_line(right, left->origin);
  left->slope += right->slope;
#elif defined(PRODUCT)
  left->value = times(left->value, right->value);
#if EXTRAS
  left->nonzero = times(left->nonzero, right->nonzero), left->zeros += right->zeros;
#endif
#elif defined(FACTORED)
  left->value += right->value, left->at_zero += right->at_zero;
#else
  left->value = plus(left->value, right->value);
#endif
#ifdef ROUTED
  left->position = GREATER(left->position, right->position);
#endif
}

// The rows of `Partials` that belong to one matrix of the stack.
typedef struct {
  global Numbers *values;
  global Longs *positions;
  long pieces;
} PartialRows;

INLINE PartialRows find_partials(const Grid *grid, Partials all, long outer) {
  long skipped = outer * all.rows * grid->pieces;
  PartialRows rows = {(global Numbers *)all.values + skipped * (1 + EXTRAS),
                      (global Longs *)all.positions + skipped, grid->pieces};
  return rows;
}

#define LOAD_VECTOR(field, number) partial->field = at[number];
#define LOAD_SCALAR(field, number) partial->field = *(global NUMBER *)(at + number);
INLINE void load_partial(PartialRows rows, long row, long piece, Partial *partial) {
  global Numbers *at = rows.values + (row * rows.pieces + piece) * (1 + EXTRAS);
  partial->value = *at;
#ifdef POSITIONS
  partial->position = rows.positions[row * rows.pieces + piece];
#endif
  EACH_EXTRA(LOAD_VECTOR, LOAD_SCALAR)
}

#define STORE_FIELD(field, number) at[number] = (Numbers)partial->field;
INLINE void store_partial(PartialRows rows, long row, long piece, const Partial *partial) {
  global Numbers *at = rows.values + (row * rows.pieces + piece) * (1 + EXTRAS);
  *at = partial->value;
#ifdef POSITIONS
  rows.positions[row * rows.pieces + piece] = partial->position;
#endif
  EACH_EXTRA(STORE_FIELD, STORE_FIELD)
}
