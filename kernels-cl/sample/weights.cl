// Reads weights as integers, so that no device's floats can change a draw, and checks them.
//
// -D one of F16, BF16, F32, F64

#include "shared/fault.cl"
#include "shared/grid.cl"
#include "shared/lanes.cl"

#if defined(F16)
#define FRACTION_BITS 10
#elif defined(BF16)
#define FRACTION_BITS 7
#elif defined(F32)
#define FRACTION_BITS 23
#else
#define FRACTION_BITS 52
#endif

#define SIGN ((WORD)((WORD)1 << (8 * SIZE - 1)))
#define HIDDEN_BIT ((WORD)((WORD)1 << FRACTION_BITS))
#define INFINITE ((WORD)(SIGN - HIDDEN_BIT))
#define BIAS ((int)(INFINITE >> (FRACTION_BITS + 1)))

// Makes the binary logarithm of every positive weight positive.
#define LOG_OFFSET 1100

// -0 is a zero. Any other pattern from INFINITE up is infinite, NaN or negative.
INLINE Words load_weights(Matrix weights, long row, long column, long end) {
  Words words =
      load_words(cell(weights, row, column), weights.column, 0, lanes_before(end, column));
  return words == (Words)SIGN ? (Words)0 : words;
}

// A weight is significand x 2^exponent.
typedef struct {
  Words significand;
  Ints exponent;
} Weights;

INLINE Weights split_weights(Words words) {
  // Subnormals have the exponent of the smallest normal number, and no hidden bit.
  Words field = GREATER(words, (Words)HIDDEN_BIT) & (Words)((WORD)(0 - HIDDEN_BIT));
  Weights weights = {words - field + (Words)HIDDEN_BIT,
                     CONVERT(int, field >> (Words)FRACTION_BITS) - (BIAS + FRACTION_BITS)};
  return weights;
}

INLINE uint log_of(WORD word) {
  Weights weights = split_weights((Words)word);
  return (uint)(weights.exponent.s0 + highest_bit(weights.significand.s0) + LOG_OFFSET);
}

// A group takes one share of all the rows' weights, laid end to end.
KERNEL survey_weights(const SurveyWeights *p, long group) {
  local Survey found_here;
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  Matrix weights = only_matrix(&p->weights);
  Divisor n = p->n;
  long found = NONE_FOUND, row = share.begin;
  WORD bad = 0;
  for (long begin = split_off(&row, n); row * n.value < share.end; row++, begin = 0) {
    long end = LESSER(n.value, share.end - row * n.value);
    if (SEAT == 0) found_here.top_log = found_here.positives = 0;
    BARRIER();
    LANES_OF(WORD) largest;
    LANES_OF(uint) positives;
    Words most = (Words)0;
    Uints count = (Uints)0;
    for (long column = begin + SEAT * LANES; column < end; column += GROUP * LANES) {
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
      atomic_max(&found_here.top_log, log_of(largest.lane[0]));
      atomic_add(&found_here.positives, positives.lane[0]);
    }
    // The bad weight is somewhere among this work-item's; the group's lowest is settled below.
    for (long i = 0; largest.lane[0] >= INFINITE && found == NONE_FOUND; i++) {
      long column = begin + (i / LANES * GROUP + SEAT) * LANES + i % LANES;
      bad = *(global WORD *)cell(weights, row, column);
      if (bad >= INFINITE && bad != SIGN) found = row * n.value + column;
    }
    BARRIER();
    if (SEAT == 0 && p->keep) {
      atomic_max(&p->surveys[row].top_log, found_here.top_log);
      atomic_add(&p->surveys[row].positives, found_here.positives);
    }
  }
  if (found_first(lowest, found)) report(p->check, group, found, (long)bad, FRACTION_BITS, 0);
}

KERNEL check_positives(const CheckPositives *p, long group) {
  local uint lowest[2];
  Share share = find_share(p->shares, group);
  long found = NONE_FOUND;
  EACH_OF_SHARE (row, share)
    if (p->surveys[row].positives < p->needed) found = LESSER(found, row);
  if (found_first(lowest, found))
    report(p->check, group, found, p->surveys[found].positives, p->needed, 0);
}
