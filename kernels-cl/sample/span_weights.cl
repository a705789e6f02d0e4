// Weights within spans. A group takes its share of the spans one after another, and reads no weight
// outside them.

#include "sample/cumulative.cl"
#include "sample/in_spans.cl"
#include "shared/tally.cl"

KERNEL check_span_weights(const CheckSpanWeights *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->all.rows, group);
  long found = NONE_FOUND;
  for (long row = share.begin; row < share.end; row++) {
    Span span = span_of_row(&p->all.spans, row, false);
    if (is_outside(span, p->length)) continue;
    for (long i = span.start + LOCAL_ID; i < span.end; i += GROUP) {
      WORD word = *(global WORD *)list_item(p->all.weights, i);
      if (word >= INFINITE && word != SIGN) found = LESSER(found, i);
    }
  }
  if (found_first(lowest, found))
    report(p->check, group, found, *(global WORD *)list_item(p->all.weights, found), FRACTION_BITS,
           0);
}

#define MOST_BINS 1024

// Draws as draw_weighted would, from totals in local memory.
HEAVY_KERNEL draw_in_spans(const DrawWeightedInSpans *p, long group) {
  local ulong totals[MOST_BINS], room[SCAN_ROOM];
  local uint top_log;
  const Drawing *drawing = &p->drawing;
  Share share = find_share(p->all.rows, group);
  bool stopped = is_stopped(p->gate);
  long row = share.begin;
  do {
    Span span = span_of_row(&p->all.spans, row, stopped);
    Matrix weights = weights_in(p->all.weights, span);
    long n = span.end - span.start;
    if (LOCAL_ID == 0) top_log = 0;
    BARRIER();
    WORD largest = 0;
    for (long i = LOCAL_ID; i < n; i += GROUP)
      largest = GREATER(largest, (WORD)(*(global WORD *)cell(weights, 0, i) & ~SIGN));
    if (largest) atomic_max(&top_log, log_of(largest));
    BARRIER();
    Survey survey = {.top_log = top_log};
    Scale scale = scale_of(survey, n);
    long size = (n / (MOST_BINS * SMALLEST_BIN) + 1) * SMALLEST_BIN;
    int bins = survey.top_log ? (int)((uint)(n - 1) / (uint)size) + 1 : 0;
    for (int bin = LOCAL_ID; bin < bins; bin += GROUP)
      totals[bin] = sum_bin(weights, 0, bin * size, (bin + 1) * size, n, scale);
    ulong total = scan_tally(totals, bins, room);
    uint4 key = row_key(drawing->draws, row, WEIGHTED);
    for (long column = LOCAL_ID; column < drawing->grid.width && !stopped; column += GROUP) {
      uint4 fraction = block_at(key, drawing->draws.start + column, 0);
      ulong target = take_below(&fraction, total);
      long bin = count_short_of(totals, bins, target + 1), drawn = -1;
      if (total)
        drawn = span.start + search_bin(weights, 0, bin * size, (bin + 1) * size, n, scale,
                                        bin ? totals[bin - 1] : 0, target);
      store_draw(drawing, row, column, drawn);
    }
  } while (++row < share.end);
}
