// 16-bit floats, as their bits, to and from floats. They round to nearest, ties to even.

#include "shared/lanes.cl"

#if CONVERTS_HALVES
// No float here is denormal: a denormal half is a whole number of 2^-24.
INLINE Floats from_f16(Ushorts halves) {
  Uints bits = CONVERT(uint, halves), size = bits & 0x7fffu;
  Uints wide = (size << 13) + (size >= 0x7c00u ? (Uints)0x70000000u : (Uints)0x38000000u);
  Uints tiny = AS(uint, CONVERT(float, size) * 0x1p-24f);
  return AS(float, (size < 0x400u ? tiny : wide) | (bits ^ size) << 16);
}

INLINE Ushorts to_f16(Floats x) {
  Uints bits = AS(uint, x), size = bits & 0x7fffffffu;
  Uints nearest_even = (size - 0x38000000u + 0xfffu + ((size >> 13) & 1u)) >> 13;
  // Beside 0.5, floats are 2^-24 apart.
  Uints tiny = AS(uint, AS(float, size) + 0.5f) - 0x3f000000u;
  Uints narrow = size < 0x38800000u ? tiny : LESSER(nearest_even, (Uints)0x7c00u);
  return CONVERT(ushort, (size > 0x7f800000u ? (Uints)0x7e00u : narrow) | (bits ^ size) >> 16);
}
#else
#if LANES == 1
#define LOAD_HALVES vload_half
#define STORE_HALVES vstore_half_rte
#else
#define LOAD_HALVES JOIN(vload_half, LANES)
#define STORE_HALVES JOIN(JOIN(vstore_half, LANES), _rte)
#endif

INLINE Floats from_f16(Ushorts halves) { return LOAD_HALVES(0, (const half *)&halves); }

INLINE Ushorts to_f16(Floats x) {
  Ushorts halves = (Ushorts)0;
  STORE_HALVES(x, 0, (half *)&halves);
  // AMD's compiler fuses a product and this rounding into an instruction that turns -0 into +0.
  return GPU ? halves | CONVERT(ushort, AS(uint, x) >> 16 & 0x8000u) : halves;
}
#endif

INLINE Floats from_bf16(Ushorts halves) { return AS(float, CONVERT(uint, halves) << 16); }

INLINE Ushorts to_bf16(Floats x) {
  Uints bits = AS(uint, x);
  Uints nearest_even = (bits + 0x7fffu + ((bits >> 16) & 1u)) >> 16;
  // Rounding could carry a NaN into an infinity.
  return CONVERT(ushort, x == x ? nearest_even : (bits >> 16) | 0x40u);
}
