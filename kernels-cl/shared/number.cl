// Arithmetic in a work type.
//
// -D F32, F64 or I64; or F16 or BF16, for elements that are worked on as floats
// For an unsigned word this file is empty.

#include "shared/halves.cl"

#if !defined(U8) && !defined(U16) && !defined(U32) && !defined(U64) && !defined(NO_ARITHMETIC)
#define ARITHMETIC

#if defined(F64)
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define NUMBER double
#elif defined(I64)
#define NUMBER long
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
typedef VECTOR(UNSIGNED) Bits;
DEFINE_ACCESS(numbers_at, NUMBER)
DEFINE_ACCESS(flags, FLAG)

#if defined(F16)
INLINE Numbers decode(Words words) { return from_f16(words); }
INLINE Words encode(Numbers x) { return to_f16(x); }
#elif defined(BF16)
INLINE Numbers decode(Words words) { return from_bf16(words); }
INLINE Words encode(Numbers x) { return to_bf16(x); }
#else
INLINE Numbers decode(Words words) { return AS(NUMBER, words); }
INLINE Words encode(Numbers x) { return AS(WORD, x); }
#endif

// A number that the host passed as its bits.
INLINE Numbers from_bits(ulong bits) { return AS(NUMBER, (Bits)((UNSIGNED)bits)); }

#ifdef I64
// Only unsigned arithmetic is defined to wrap.
INLINE Numbers plus(Numbers a, Numbers b) { return AS(NUMBER, AS(UNSIGNED, a) + AS(UNSIGNED, b)); }
INLINE Numbers times(Numbers a, Numbers b) { return AS(NUMBER, AS(UNSIGNED, a) * AS(UNSIGNED, b)); }
INLINE Numbers add_scaled(Numbers alpha, Numbers x, Numbers to) {
  return plus(times(alpha, x), to);
}
// The host computes every mean in floats, so this is never used.
INLINE Numbers mean_of(Numbers sum, long count) { return sum; }
INLINE Numbers passed_on(Numbers gradient, Numbers factor) { return times(gradient, factor); }
INLINE Flags is_nan(Numbers x) { return (Flags)0; }
#define FLOATING 0
#define NO_TERMS ((Numbers)0)
#define LOWEST ((Numbers)LONG_MIN)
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
INLINE Flags is_nan(Numbers x) { return x != x; }
#define FLOATING 1
// Adding -0 changes nothing, not even the sign of a zero.
#define NO_TERMS ((Numbers)((NUMBER)-0.0f))
#define LOWEST ((Numbers)((NUMBER)REINTERPRET(float, 0xff800000u)))
#endif

// 0 + x, which Mesa would fold into x.
INLINE Numbers added_to_zero(Numbers x) {
  return AS(UNSIGNED, x) == AS(UNSIGNED, NO_TERMS) ? (Numbers)0 : x;
}

// Makes every zero a -0. A sum of such weights is then -0 only if all of them are zero, since
// weights that cancel give +0.
INLINE Numbers with_negative_zeros(Numbers x) { return AS(UNSIGNED, x) == (Bits)0 ? NO_TERMS : x; }

INLINE bool is_weightless(NUMBER total) {
  return REINTERPRET(UNSIGNED, total) == (UNSIGNED)1 << (8 * sizeof(UNSIGNED) - 1);
}

// Changes the order, losslessly, so that the code for max serves min and unsigned numbers too.
INLINE Numbers oriented(Numbers x, long op) {
#ifdef SUM
  return x;
#endif
  UNSIGNED sign = (UNSIGNED)1 << (8 * sizeof(UNSIGNED) - 1);
  UNSIGNED flipped = op != OP_MIN ? 0 : FLOATING ? sign : ~(UNSIGNED)0;
  if (!FLOATING && op >= OP_UNSIGNED_MIN) flipped = op == OP_UNSIGNED_MIN ? ~sign : sign;
  return AS(NUMBER, AS(UNSIGNED, x) ^ flipped);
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
  if (op == OP_MIN || op == OP_MAX || op >= OP_UNSIGNED_MIN)
    return oriented(maximum(oriented(dst, op), oriented(x, op)), op);
  if (RARELY(op == OP_NEGATIVE_ZEROS)) return with_negative_zeros(x);
  return times(alpha, x);
}

INLINE bool reads_destination(long op) {
  return (op >= OP_ADD && op <= OP_MAX) || op >= OP_PASS_ON;
}

#endif
