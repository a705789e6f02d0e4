// Partials in scratch memory, where the tree keeps its nodes. A row of nodes has one partial for
// each vector of features. Its `value` and its further fields lie side by side, and its positions
// lie in an array of their own.

#include "reductions/table.cl"

// If this fails to compile, the mode's `extras` in src/kernel/reductions.rs is less than its number
// of fields, and the host would allocate too little.
typedef char HostHasRoomForAllFields[EXTRAS <= ROOM_FOR_EXTRAS ? 1 : -1];

// Shows the compiler that two vectors of one row have the same scalars, so it works them out once.
INLINE void share_scalars(Partial *to, const Partial *from) {
  EACH_FIELD(SKIP_FIELD, COPY_FIELD, SKIP_FIELD);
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
#define LOAD_POSITION(field, number) partial->field = rows.positions[row * rows.pieces + piece];
INLINE void load_partial(PartialRows rows, long row, long piece, Partial *partial) {
  global Numbers *at = rows.values + (row * rows.pieces + piece) * (1 + EXTRAS);
  partial->value = *at;
  EACH_FIELD(LOAD_VECTOR, LOAD_SCALAR, LOAD_POSITION);
}

#define STORE_FIELD(field, number) at[number] = (Numbers)partial->field;
#define STORE_POSITION(field, number) rows.positions[row * rows.pieces + piece] = partial->field;
INLINE void store_partial(PartialRows rows, long row, long piece, const Partial *partial) {
  global Numbers *at = rows.values + (row * rows.pieces + piece) * (1 + EXTRAS);
  *at = partial->value;
  EACH_FIELD(STORE_FIELD, STORE_FIELD, STORE_POSITION);
}
