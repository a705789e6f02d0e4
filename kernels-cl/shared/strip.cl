// A strip is up to STRIP neighbouring vectors of a row: what a reduction works on at once. On a GPU
// it is one vector, in registers. On a CPU it is some kilobytes, so that memory is read in long
// stretches.
//
// A grid's pieces are vectors. One that would pass the end of the row is moved back to end with it.
// Loads are then always whole, and only the final store skips the lanes that an earlier vector
// owns. The host uses LANES = 1 for rows that are shorter than a vector or not contiguous.

#include "shared/data.cl"

typedef struct {
  long piece, last_column;
  int count;
} Strip;

INLINE Strip find_strip(const Grid *grid, Tile tile, long piece) {
  Strip strip = {piece, grid->width - LANES, (int)LESSER(STRIP, tile.piece_end - piece)};
  return strip;
}

#define EACH_STRIP(first_piece, tile)                               \
  for (long first_piece = tile.piece; first_piece < tile.piece_end; \
       first_piece = ONWARD(first_piece + STRIP))

#if STRIP == 1
#define EACH_OF_STRIP_FROM(v, first, strip) EACH_VECTOR (v)
#else
#define EACH_OF_STRIP_FROM(v, first, strip) ROLLED for (int v = first; v < strip.count; v++)
#endif
#define EACH_OF_STRIP(v, strip) EACH_OF_STRIP_FROM (v, 0, strip)

// How many of the strip's vectors are not moved back.
INLINE int whole_vectors(Strip strip) {
  return (int)LESSER(strip.count, strip.last_column / LANES + 1 - strip.piece);
}

// Serves for those, and lets the compiler drop the code for the others.
INLINE Strip unbounded(Strip strip) {
  strip.last_column = LONG_MAX;
  return strip;
}

INLINE long column_of(Strip strip, int v) {
  return LESSER((strip.piece + v) * LANES, strip.last_column);
}

// The first lane that the vector owns.
INLINE int first_lane(Strip strip, int v) {
  return (int)((strip.piece + v) * LANES - column_of(strip, v));
}

// cpu: how many rows ahead to prefetch.
INLINE long rows_ahead(const Grid *grid, long tier) {
  uint bytes = (uint)LESSER(grid->tile_pieces * (long)sizeof(Words), BYTES_AHEAD);
  return tier == TIER_CACHE || GPU ? 0 : LESSER(32, 1 + BYTES_AHEAD / bytes);
}

// From the matrix whose rows the host has found to be contiguous.
INLINE Numbers load_numbers(Matrix matrix, long row, long column) {
  if (IS_FOREIGN(matrix.stored)) return load_data(matrix, row, column, 0, LANES);
  if (LANES > 1) matrix.column = SIZE;
  return decode(load_words(cell(matrix, row, column), matrix.column, 0, LANES));
}

INLINE void store_vector(Matrix out, long row, Strip strip, int v, Numbers x) {
  store_data(out, row, column_of(strip, v), first_lane(strip, v), LANES, x);
}

// out op= alpha * x
INLINE void apply_vector(Matrix out, long row, Strip strip, int v, Action action, Numbers x) {
  Numbers old = (Numbers)0;
  if (reads_destination(action.op))
    old = load_data(out, row, column_of(strip, v), first_lane(strip, v), LANES);
  store_vector(out, row, strip, v, apply(action.op, from_bits(action.alpha), x, old));
}
