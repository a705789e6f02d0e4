// The spans of all_spans, and where each lies in either layout. Mirrors widths.rs.

typedef struct {
  long length, min_width, max_width;
  long padded, width_stride;
  long length_size;  // of an entry in `lengths`; 0 if there is none
} Widths;

#define WIDTHS Widths widths, OPERAND(lengths)
#define SEQUENCE_LENGTH(outer) \
  (widths.length_size ? load_index(MATRIX(lengths, outer).base, widths.length_size) : widths.length)

// The spans of one width, a row for each start.
INLINE Matrix spans_of_width(const Widths *widths, Matrix all, long width) {
  all.base += widths->padded ? (width - widths->min_width) * widths->width_stride
                             : packed_start(widths->length, widths->min_width, width) * all.row;
  return all;
}
