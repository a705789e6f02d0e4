// Three things that AVX2 does in one instruction, and that Clang would not find.
#if defined(BUILT_IN) && defined(__AVX2__)
#define PACKS_LANES
typedef char char32 __attribute__((vector_size(32)));
typedef int whole8 __attribute__((vector_size(32)));

// A bit for each of 32 bytes that is not zero.
BUILTIN uint nonzero_bytes(uint8 bytes) {
  return ~(uint)__builtin_ia32_pmovmskb256(__builtin_astype(bytes, char32) == (char32){});
}

// A bit for each lane that is true.
BUILTIN uint sign_bits(int8 flags) {
  return __builtin_ia32_movmskps256(__builtin_astype(flags, float8));
}

#define LANE_AT(bits, i) \
  ((bits) >> i & 1 ? (ulong)i << 8 * __builtin_popcount((bits) & ((1 << i) - 1)) : 0)
#define LANES_1(b)                                                                                \
  LANE_AT(b, 1) | LANE_AT(b, 2) | LANE_AT(b, 3) | LANE_AT(b, 4) | LANE_AT(b, 5) | LANE_AT(b, 6) | \
      LANE_AT(b, 7)
#define LANES_4(b) LANES_1(b), LANES_1(b + 1), LANES_1(b + 2), LANES_1(b + 3)
#define LANES_16(b) LANES_4(b), LANES_4(b + 4), LANES_4(b + 8), LANES_4(b + 12)
#define LANES_64(b) LANES_16(b), LANES_16(b + 16), LANES_16(b + 32), LANES_16(b + 48)

// The lanes that these bits select come first.
BUILTIN uint8 packed_lanes(uint8 x, uchar bits) {
  const ulong orders[256] = {LANES_64(0), LANES_64(64), LANES_64(128), LANES_64(192)};
  uint8 order = __builtin_convertvector(__builtin_astype(orders[bits], uchar8), uint8);
  return __builtin_astype(
      __builtin_ia32_permvarsi256(__builtin_astype(x, whole8), __builtin_astype(order, whole8)),
      uint8);
}
#endif
