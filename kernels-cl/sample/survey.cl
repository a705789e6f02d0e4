// Checks weights, and finds the scale of each row and how many of them are positive.

#include "sample/weights.cl"

// A group takes one share of all the rows' weights, laid end to end.
INLINE void survey_share(const SurveyWeights *p, long group, local Survey *found_here,
                         local uint *lowest) {
  Share share = find_share(p->shares, group);
  Matrix weights = only_matrix(&p->weights);
  Divisor n = p->n;
  long found = NONE_FOUND, row = share.begin;
  WORD bad = 0;
  for (long begin = split_off(&row, n); row * n.value < share.end; row++, begin = 0) {
    long end = LESSER(n.value, share.end - row * n.value);
    if (LOCAL_ID == 0) found_here->top_log = found_here->positives = 0;
    BARRIER();
    LANES_OF(WORD) largest;
    LANES_OF(uint) positives;
    Words most = (Words)0;
    Uints count = (Uints)0;
    for (long column = begin + LOCAL_ID * LANES; column < end; column += GROUP * LANES) {
      prefetch_pages(cell(weights, row, column), sizeof(Words));
      Words words = load_weights(weights, row, column, end);
      most = GREATER(most, words);
      count -= CONVERT(uint, words != (Words)0);
    }
    largest.vector = most;
    positives.vector = count;
    UNROLLED for (int i = 1; i < LANES; i++) {
      largest.lane[0] = GREATER(largest.lane[0], largest.lane[i]);
      positives.lane[0] += positives.lane[i];
    }
    if (positives.lane[0]) {
      atomic_max(&found_here->top_log, log_of(largest.lane[0]));
      atomic_add(&found_here->positives, positives.lane[0]);
    }
    // The bad weight is somewhere among this work-item's; the group's lowest is settled below.
    for (long i = 0; largest.lane[0] >= INFINITE && found == NONE_FOUND; i++) {
      long column = begin + (i / LANES * GROUP + LOCAL_ID) * LANES + i % LANES;
      if (column >= end) break;
      bad = *(global WORD *)cell(weights, row, column);
      if (bad >= INFINITE && bad != SIGN) found = row * n.value + column;
    }
    BARRIER();
    if (LOCAL_ID == 0 && p->keep) {
      atomic_max(&REGION(Survey, p->surveys)[row].top_log, found_here->top_log);
      atomic_add(&REGION(Survey, p->surveys)[row].positives, found_here->positives);
    }
  }
  if (found_first(lowest, found)) report(p->check, group, found, (long)bad, FRACTION_BITS, 0);
}

KERNEL survey_weights(const SurveyWeights *p, long group) {
  local Survey found_here;
  local uint lowest[2];
  survey_share(p, group, &found_here, lowest);
}
