// Stores the results of a reduction, a vector at a time, in a variant built for one storage type.
//
// Nearly all results are "plain": they overwrite a dense row of that same type, with no factor.
// Those take one instruction. All others go through the codec, in a function of their own.

#include "reductions/table.cl"
#include "shared/stored.cl"

typedef struct {
  Matrix out;
  Action action;
  Numbers empty;
  // A row with no terms gets `empty`. Otherwise it is left as it is.
  bool fills;
  bool are_plain;
  // They are added to a dense row of that type.
  bool are_added;
} Results;

INLINE Results results_in(Matrix out, Outcome outcome) {
  LANES_OF(NUMBER) alpha = {from_bits(outcome.alpha)};
  bool overwrites = !reads_destination(outcome.action) && alpha.lane[0] == 1;
  bool is_dense = outcome.stored == STORED && (LANES == 1 || out.column == ELEMENT_SIZE);
  Results results = {{out.base, out.row, out.column, outcome.stored},
                     {outcome.action, outcome.alpha},
                     from_bits(outcome.empty),
                     outcome.fills,
                     overwrites && is_dense,
                     outcome.action == OP_ADD && is_dense};
  return results;
}

// Only the lanes from `first` on are touched.
OUTLINED void apply_result(const Results *results, long row, long column, int first, Numbers x) {
  Action action = results->action;
  Address at = cell(results->out, row, column);
  bool is_whole = first == 0 && results->out.stored == STORED &&
                  (LANES == 1 || results->out.column == ELEMENT_SIZE);
  Numbers old = (Numbers)0;
  if (reads_destination(action.op))
    old = is_whole ? load_stored(at) : load_data(results->out, row, column, first, LANES);
  Numbers result = apply(action.op, from_bits(action.alpha), x, old);
  if (is_whole)
    store_stored(at, result);
  else
    store_data(results->out, row, column, first, LANES, result);
}

OUTLINED void fill_result(const Results *results, long row, long column, int first) {
  store_data(results->out, row, column, first, LANES, results->empty);
}

// The lanes before `first` overlap the row's previous vector, and have the same values as there. A
// plain store may therefore write them again.
INLINE void store_result(const Results *results, long row, long column, int first, bool has_terms,
                         Numbers x) {
  if (!has_terms && !results->fills) return;
  if (results->are_plain)
    store_stored(cell(results->out, row, column), has_terms ? x : results->empty);
  else if (has_terms)
    apply_result(results, row, column, first, x);
  else
    fill_result(results, row, column, first);
}
