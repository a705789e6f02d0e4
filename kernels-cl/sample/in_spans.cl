// The span that a row of draws comes from.

#include "sample/drawing.cl"
#include "span/bounds.cl"

// An empty one starts and ends at 0, and so do all in a call that has failed its check.
INLINE Span span_of_row(const SpanLists *spans, long row, bool is_stopped) {
  Bounds bounds = {only_matrix(&spans->starts.at), only_matrix(&spans->ends.at), spans->starts.size,
                   spans->ends.size};
  Span given = span_at(&bounds, row);
  bool is_empty = is_stopped || given.start >= given.end;
  Span span = {is_empty ? 0 : given.start, is_empty ? 0 : given.end};
  return span;
}

INLINE Matrix weights_in(List weights, Span span) {
  Matrix matrix = {list_item(weights, span.start), 0, weights.step};
  return matrix;
}
