// Arithmetic on an element type. Halves widen to float, and round once on the way out.
//
// -D one of F16, BF16, F32, F64, I32, I64; for any other type this file is empty

#include "shared/lanes.cl"

#if !defined(U8) && !defined(U16) && !defined(U32) && !defined(U64) && !defined(NO_ARITHMETIC)
#define ARITHMETIC

#if defined(F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define NUMBER double
#elif defined(I64)
#define NUMBER long
#elif defined(I32)
#define NUMBER int
#else
#define NUMBER float
#endif

#if defined(F64) || defined(I64)
#define FLAG long
#define UNSIGNED ulong
#else
#define FLAG int
#define UNSIGNED uint
#endif

typedef VECTOR(NUMBER) Numbers;
typedef VECTOR(FLAG) Flags;
DEFINE_ACCESS(numbers_at, NUMBER)
DEFINE_ACCESS(flags, FLAG)

#if defined(F16) && CONVERTS_HALVES
// No float here is denormal: a denormal half is a whole number of 2^-24.
INLINE Numbers decode(Words words) {
  Uints bits = CONVERT(uint, words), size = bits & 0x7fffu;
  Uints wide = (size << 13) + (size >= 0x7c00u ? (Uints)0x70000000u : (Uints)0x38000000u);
  Uints tiny = AS(uint, CONVERT(float, size) * 0x1p-24f);
  return AS(float, (size < 0x400u ? tiny : wide) | (bits ^ size) << 16);
}
INLINE Words encode(Numbers x) {
  Uints bits = AS(uint, x), size = bits & 0x7fffffffu;
  Uints nearest_even = (size - 0x38000000u + 0xfffu + ((size >> 13) & 1u)) >> 13;
  // Beside 0.5, floats are 2^-24 apart.
  Uints tiny = AS(uint, AS(float, size) + 0.5f) - 0x3f000000u;
  Uints narrow = size < 0x38800000u ? tiny : LESSER(nearest_even, (Uints)0x7c00u);
  return CONVERT(ushort, (size > 0x7f800000u ? (Uints)0x7e00u : narrow) | (bits ^ size) >> 16);
}
#elif defined(F16)
#if LANES == 1
#define LOAD_HALVES vload_half
#define STORE_HALVES vstore_half_rte
#else
#define LOAD_HALVES JOIN(vload_half, LANES)
#define STORE_HALVES JOIN(JOIN(vstore_half, LANES), _rte)
#endif
INLINE Numbers decode(Words words) { return LOAD_HALVES(0, (const half *)&words); }
INLINE Words encode(Numbers x) {
  Words words = (Words)0;
  STORE_HALVES(x, 0, (half *)&words);
  // AMD's compiler fuses a product and this rounding into an instruction that turns -0 into +0.
  return GPU ? words | CONVERT(ushort, AS(uint, x) >> 16 & 0x8000u) : words;
}
#elif defined(BF16)
INLINE Numbers decode(Words words) { return AS(float, CONVERT(uint, words) << 16); }
INLINE Words encode(Numbers x) {
  Uints bits = AS(uint, x);
  Uints nearest_even = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
  // Rounding could carry a NaN into an infinity.
  return CONVERT(ushort, x == x ? nearest_even : (bits >> 16) | 0x40u);
}
#else
INLINE Numbers decode(Words words) { return AS(NUMBER, words); }
INLINE Words encode(Numbers x) { return AS(WORD, x); }
#endif

// A number that the host passed as its bits.
INLINE Numbers from_bits(ulong bits) { return AS(NUMBER, (VECTOR(UNSIGNED))((UNSIGNED)bits)); }

#if defined(I32) || defined(I64)
// Only unsigned arithmetic is defined to wrap.
INLINE Numbers plus(Numbers a, Numbers b) { return AS(NUMBER, AS(UNSIGNED, a) + AS(UNSIGNED, b)); }
INLINE Numbers times(Numbers a, Numbers b) { return AS(NUMBER, AS(UNSIGNED, a) * AS(UNSIGNED, b)); }
INLINE Numbers add_scaled(Numbers alpha, Numbers x, Numbers to) {
  return plus(times(alpha, x), to);
}
// The host refuses a mean of integers.
INLINE Numbers mean_of(Numbers sum, long count) { return sum; }
INLINE Numbers passed_on(Numbers gradient, Numbers factor) { return times(gradient, factor); }
#define FLOATING 0
#define NO_TERMS ((Numbers)0)
#define ORDER_BITS ((UNSIGNED)-1)
#else
INLINE Numbers plus(Numbers a, Numbers b) { return a + b; }
INLINE Numbers times(Numbers a, Numbers b) { return a * b; }
INLINE Numbers add_scaled(Numbers alpha, Numbers x, Numbers to) {
  Numbers fused = fma(alpha, x, to);
#if MENDS_FMA
  // Where the result is exactly zero the product is exact too, so two steps give the right sign.
  fused = (fused == (Numbers)0) & (to != (Numbers)0) ? (Numbers)0 : fused;
  fused = (to == (Numbers)0) & ((x == (Numbers)0) | (alpha == (Numbers)0)) ? alpha * x + to : fused;
#endif
  return fused;
}
INLINE Numbers mean_of(Numbers sum, long count) { return sum / (Numbers)((NUMBER)count); }
// A gradient of zero passes on zeros, whatever it meets: padding is often NaN.
INLINE Numbers passed_on(Numbers gradient, Numbers factor) {
  return gradient == (Numbers)0 ? (Numbers)0 : gradient * factor;
}
#define FLOATING 1
// Adding -0 changes nothing, not even the sign of a zero.
#define NO_TERMS ((Numbers)((NUMBER)-0.0f))
#define ORDER_BITS ((UNSIGNED)1 << (8 * sizeof(UNSIGNED) - 1))
#endif

// Reverses the order for OP_MIN, losslessly, so that the code for max serves both.
INLINE Numbers oriented(Numbers x, long op) {
#ifdef SUM
  return x;
#endif
  return AS(NUMBER, AS(UNSIGNED, x) ^ (UNSIGNED)(op == OP_MIN ? ORDER_BITS : 0));
}

// Whether a later term replaces the maximum so far: ties keep the earlier, the first NaN stays.
INLINE Flags beats(Numbers later, Numbers best) {
#if FLOATING
  return (!(later <= best)) & (best == best);
#else
  return later > best;
#endif
}

INLINE Numbers maximum(Numbers best, Numbers later) { return beats(later, best) ? later : best; }

// The result of op, from the join of `count` oriented terms.
INLINE Numbers finish(Numbers joined, long op, long count) {
  if (RARELY(op == OP_MEAN)) return mean_of(joined, count);
  return oriented(joined, op);
}

// dst op= alpha * x. Any op that does not involve dst overwrites it.
INLINE Numbers apply(long op, Numbers alpha, Numbers x, Numbers dst) {
  if (op == OP_ADD) return add_scaled(alpha, x, dst);
  if (op == OP_MUL) return times(dst, x);
  if (op == OP_PASS_ON) return passed_on(dst, x);
  if (op == OP_MIN || op == OP_MAX)
    return oriented(maximum(oriented(dst, op), oriented(x, op)), op);
  return times(alpha, x);
}

INLINE bool reads_destination(long op) {
  return (op >= OP_ADD && op <= OP_MAX) || op == OP_PASS_ON;
}

#endif
