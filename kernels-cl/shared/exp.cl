// exp and log from add, multiply and fma alone, which every device rounds alike. They are within
// two units in the last place, of the result and of 1 respectively.
#include "shared/number.cl"

#if FLOATING
#ifdef F64
#define EXP_DEGREE 13
#define LOG_STEPS 4
#define EXPONENT_SHIFT 52
#define LEAST_EXPONENT (-708.396418532264)
#define ROUNDER 0x1.8p52
#define LOG2_E 0x1.71547652b82fep0
#define LN2_HIGH 0x1.62e42fefa39efp-1
#define LN2_LOW 0x1.abc9e3b39803fp-56
#define ROOT_HALF_BITS 0x3fe6a09e667f3bcdl
#define ONE_BITS 0x3ff0000000000000ul
#define TAYLOR                                                                   \
  {                                                                              \
    1, 1, 0.5, 0x1.5555555555555p-3, 0x1.5555555555555p-5, 0x1.1111111111111p-7, \
        0x1.6c16c16c16c17p-10, 0x1.a01a01a01a01ap-13, 0x1.a01a01a01a01ap-16,     \
        0x1.71de3a556c734p-19, 0x1.27e4fb7789f5cp-22, 0x1.ae64567f544e4p-26,     \
        0x1.1eed8eff8d898p-29, 0x1.6124613a86d09p-33                             \
  }
#else
#define EXP_DEGREE 7
#define LOG_STEPS 2
#define EXPONENT_SHIFT 23
#define LEAST_EXPONENT (-87.33654f)
#define ROUNDER 0x1.8p23f
#define LOG2_E 0x1.715476p0f
#define LN2_HIGH 0x1.62e43p-1f
#define LN2_LOW (-0x1.05c61p-29f)
#define ROOT_HALF_BITS 0x3f3504f3
#define ONE_BITS 0x3f800000u
#define TAYLOR \
  { 1, 1, 0.5f, 0x1.555556p-3f, 0x1.555556p-5f, 0x1.111112p-7f, 0x1.6c16c2p-10f, 0x1.a01a02p-13f }
#endif

#define INFINITE ((Numbers)((NUMBER)REINTERPRET(float, 0x7f800000u)))

// Whether a sum in units of exp(top) is of terms that are all -inf. A NaN among them spoils the
// sum.
#define IS_ALL_MASKED(top, sum) \
  (((top) == -(NUMBER)REINTERPRET(float, 0x7f800000u)) & ((sum) == (sum)))

// NAME(x) is for x up to 1/2, and gives 0 for what would be denormal.
// NAME_between(a, b) is exp(-|a - b|), and 1 for equal infinities too.
#define DEFINE_EXP(name, type, bits_type)                                             \
  INLINE type name(type x) {                                                          \
    const NUMBER taylor[] = TAYLOR;                                                   \
    type shifted = fma(x, (type)LOG2_E, (type)ROUNDER), power = shifted - ROUNDER;    \
    type rest = fma(power, (type)(-LN2_LOW), fma(power, (type)(-LN2_HIGH), x));       \
    type sum = (type)taylor[EXP_DEGREE];                                              \
    UNROLLED for (int i = EXP_DEGREE - 1; i >= 0; i--)                                \
      sum = fma(sum, rest, (type)taylor[i]);                                          \
    bits_type scale = (REINTERPRET(bits_type, shifted) << EXPONENT_SHIFT) + ONE_BITS; \
    return x < (type)LEAST_EXPONENT ? (type)0 : sum * REINTERPRET(type, scale);       \
  }                                                                                   \
  INLINE type name##_between(type a, type b) {                                        \
    return name(a == b ? (type)0 : a < b ? a - b : b - a);                            \
  }

DEFINE_EXP(exp_of, VECTOR(NUMBER), VECTOR(UNSIGNED))
DEFINE_EXP(exp_of_one, NUMBER, UNSIGNED)

// For x from 1 up, by Newton's method.
INLINE Numbers log_of_sum(Numbers x) {
  Flags power = (AS(FLAG, x) - ROOT_HALF_BITS) >> EXPONENT_SHIFT;
  Numbers m = AS(NUMBER, AS(UNSIGNED, x) - (AS(UNSIGNED, power) << EXPONENT_SHIFT));
  Numbers f = m - (NUMBER)1, log = f - f * f * (NUMBER)0.5f;
  UNROLLED for (int i = 0; i < LOG_STEPS; i++)
    log += m * exp_of(-log) - (NUMBER)1;
  return x == x ? CONVERT(NUMBER, CONVERT(int, power)) * LN2_HIGH + log : x;
}
#endif
