// The spans of all_spans, and where each lies in either layout.

#include "span/bounds.cl"

INLINE long sequence_length(const Grid *grid, const SpanWidths *widths, const Indexes *lengths,
                            long outer) {
  if (lengths->size == 0) return widths->length;
  long length = load_index(find_matrix(grid, &lengths->at, outer).base, lengths->size);
  return bounded(length, widths->length + 1);
}

// The spans of one width, a row for each start.
INLINE Matrix spans_of_width(const SpanWidths *widths, Matrix all, long width) {
  all.base += widths->padded ? (width - widths->min_width) * widths->width_stride
                             : packed_start(widths->length, widths->min_width, width) * all.row;
  return all;
}
