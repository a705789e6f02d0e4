// What a reduction must provide. Each other file in this folder is one entry of the table, and
// src/kernel/reductions.rs has the host's side of it. A variant is built with the name of one mode
// defined, and only that entry is compiled.
//
// An entry defines a `Partial`: the state of a reduction over some terms. It always has a vector
// `value`, with a lane for each feature. `EACH_FIELD` lists its further fields, and
// `DEFINE_PARTIAL` then declares it. The tree joins partials, in the order of tree_order.cl, with
//
//   void join(Partial *left, const Partial *right)
//
// The forward pass of an op needs four more functions:
//
//   void start_partial(Partial *term, Numbers x, Matrix factors, long position, long op)
//       The partial of the one term `x`. Its weight or score is row `position` of `factors`.
//   void leave_out(Partial *term, Flags is_missing)
//       Makes those lanes of a term the op's identity, for `nan="skip"`.
//   bool counts_as_empty(const Partial *total)
//       Whether a span that has terms should still give what an empty one gives.
//   Numbers result_of(const Partial *total, long op, long count, long ddof)
//
// A mode that scans or a CPU's faster kernels are built for needs one more:
//
//   void start_identity(Partial *none)
//       The partial of no terms. A partial that is joined to it stays as it is.
//
// For scans it also says in which lanes every term has been left out, if the result is then
// `empty`:
//
//   Flags has_no_terms(const Partial *total)
//
// The backward pass is a reduction too. A row of x lies in several spans, and gets from each a
// function of its own value. Those functions are summed as partials, for a whole block of rows, and
// each row then evaluates the few sums that concern it:
//
//   void start_gradient(Partial *term, Numbers grad, const Saved *saved)
//       The function that one span gives to its terms, where `grad` is that of its result.
//   void start_no_gradient(Partial *term)
//       The function that is zero everywhere.
//   Numbers gradient_at(const Partial *sum, Matrix x, long row, long column)
//       The value of a sum of such functions, at one row of x. If it needs that row's vector,
//       `load_data(x, row, column, 0, LANES)` gives it.
//
// A gradient of zero must give zero even where x is NaN, so multiply with `passed_on`. Integers
// must wrap, so an entry that takes them uses `plus` and `times`. All three are in number.cl.
//
// Partials go by pointer, for the reason that prelude.cl gives.

#include "shared/data.cl"
#include "shared/exp.cl"
#include "span/bounds.cl"

// An entry passes some of these traits to `DEFINE_PARTIAL`.
enum {
  // Four partials fit a GPU's registers, so it loads four terms before it joins any.
  LOADS_FOUR = 1,
  // A term may have a weight, and a mean is then divided by the sum of the weights.
  WEIGHTED = 2,
  // The backward pass needs `value` and the vector fields of each span's total.
  SAVES_FIELDS = 4,
  // A term with no weight is its own partial, and `join` is `plus`.
  ADDS_TERMS = 8,
  // `join` gives the same bits however the terms are bracketed, so they need no tree.
  ASSOCIATIVE = 16,
};
#define HAS(trait) ((TRAITS & (trait)) != 0)

// `EACH_FIELD(VECTOR, SCALAR, POSITION)` applies one of its arguments to the name and the number of
// each field. A scalar is shared by all lanes, and a position is a `Longs`. Vectors and scalars are
// numbered from 1, and the host's `Mode` says how many there are.
#define SKIP_FIELD(field, number)
#define COUNT_FIELD(field, number) +1
#define VECTOR_FIELD(field, number) Numbers field;
#define SCALAR_FIELD(field, number) NUMBER field;
#define POSITION_FIELD(field, number) Longs field;
#define COPY_FIELD(field, number) to->field = from->field;
#define CLEAR_FIELD(field, number) to->field = 0;
#define CLEAR_POSITION(field, number) to->field = -1;

#define EXTRAS (0 EACH_FIELD(COUNT_FIELD, COUNT_FIELD, SKIP_FIELD))
#define POSITIONS (0 EACH_FIELD(SKIP_FIELD, SKIP_FIELD, COUNT_FIELD))

#define DEFINE_PARTIAL(traits)                                \
  enum { TRAITS = traits };                                   \
  typedef struct {                                            \
    Numbers value;                                            \
    EACH_FIELD(VECTOR_FIELD, SCALAR_FIELD, POSITION_FIELD)    \
  } Partial;                                                  \
  INLINE void set_partial(Partial *to, const Partial *from) { \
    COPY_FIELD(value, 0);                                     \
    EACH_FIELD(COPY_FIELD, COPY_FIELD, COPY_FIELD);           \
  }                                                           \
  INLINE void clear_partial(Partial *to) {                    \
    CLEAR_FIELD(value, 0);                                    \
    EACH_FIELD(CLEAR_FIELD, CLEAR_FIELD, CLEAR_POSITION);     \
  }

// What the backward pass knows of one span, for one vector of features.
typedef struct {
  // What the forward pass saved, with a row for each span and `plane` bytes from field to field.
  Matrix rows;
  long plane;
  Bounds bounds;
  long span, column;
  // Where each term is in one span at most, its number.
  long term;
  // The aligned block of rows that this gradient is summed for, as `block_number` numbers them.
  long block;
  long op, ddof;
} Saved;

// `value` is field 0.
INLINE Numbers saved_field(const Saved *saved, int number) {
  Address at = cell(saved->rows, saved->span, saved->column) + number * saved->plane;
  return load_numbers_at(at, saved->rows.column, 0, LANES);
}

// The number of terms in the span.
INLINE long saved_count(const Saved *saved) {
  Span span = span_at(&saved->bounds, saved->span);
  return span.end - span.start;
}
