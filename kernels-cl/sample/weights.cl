// Reads weights as integers, so that no device's floats can change a draw.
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
