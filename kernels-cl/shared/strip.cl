// A strip is STRIP vectors of neighbouring columns: the piece that reductions work on.
//
// A vector that would pass the end of the row is moved back to end with it. Loads are then always
// whole, and only the final store skips the lanes that an earlier vector owns. The host uses
// LANES = 1 for rows that are shorter than a vector or not contiguous.

typedef struct {
  long number;
  long column[STRIP];
  int first[STRIP];  // the first lane that the vector owns
} Strip;

INLINE Strip find_strip(const Grid *grid, long number) {
  Strip strip;
  strip.number = number;
  EACH_VECTOR(v) {
    long column = (number * STRIP + v) * LANES;
    strip.column[v] = LESSER(column, grid->width - LANES);
    strip.first[v] = lanes_before(column, strip.column[v]);
  }
  return strip;
}

INLINE Numbers load_numbers(Matrix matrix, long row, long column) {
  if (LANES > 1) matrix.column = SIZE;
  return decode(load_words(cell(matrix, row, column), matrix.column, 0, LANES));
}

INLINE void prefetch_strip(Matrix matrix, long row, long column) {
  if (LANES == 1)
    PREFETCH(cell(matrix, row, column));
  else
    EACH_VECTOR(v) PREFETCH(cell(matrix, row, column) + v * sizeof(Words));
}

INLINE void store_vector(Matrix out, long row, const Strip *strip, int v, Words words) {
  store_words(cell(out, row, strip->column[v]), out.column, strip->first[v], LANES, words);
}

// out op= alpha * x
INLINE void apply_vector(Matrix out, long row, const Strip *strip, int v, long op, ulong alpha,
                         Numbers x) {
  Words old = (Words)0;
  if (reads_destination(op))
    old = load_words(cell(out, row, strip->column[v]), out.column, strip->first[v], LANES);
  store_vector(out, row, strip, v, encode(apply(op, from_bits(alpha), x, decode(old))));
}
