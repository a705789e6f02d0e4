// The starts and ends of one sequence's spans.

#include "shared/grid.cl"

typedef struct {
  Matrix starts, ends;
  long start_size, end_size;
} Bounds;

typedef struct {
  long start, end;
} Span;

INLINE Bounds find_bounds(const Grid *grid, const SpanLists *spans, long outer) {
  Bounds bounds = {find_matrix(grid, &spans->starts.at, outer),
                   find_matrix(grid, &spans->ends.at, outer), spans->starts.size, spans->ends.size};
  return bounds;
}

INLINE Span span_at(const Bounds *bounds, long i) {
  Span span = {load_index(cell(bounds->starts, i, 0), bounds->start_size),
               load_index(cell(bounds->ends, i, 0), bounds->end_size)};
  return span;
}

// For `count` spans that ascend.
INLINE long spans_ended_by(const Bounds *bounds, long count, long row) {
  long ended = 0;
  for (long step = count ? 1l << highest_bit(count) : 0; step > 0; step /= 2)
    if (ended + step <= count && span_at(bounds, ended + step - 1).end <= row) ended += step;
  return ended;
}

// Whoever writes [0, -1) means all but the last, so that is not taken for an empty span.
INLINE bool is_outside(Span span, long length) {
  return span.start < span.end ? span.start < 0 || span.end > length
                               : span.start >= 0 && span.end < 0;
}

// The gradient of span_reduce cuts spans into aligned blocks of 2^level rows. Numbered from left
// to right, all the blocks that fit a sequence stay below twice its length.
INLINE long block_number(int level, long row) { return ((2 * (row >> level) + 1) << level) - 1; }

// Row of the packed layout that holds the first span of `width`.
INLINE long packed_start(long length, long min_width, long width) {
  long widths = width - min_width;
  return widths * (length - min_width + 1) - widths * (widths - 1) / 2;
}
