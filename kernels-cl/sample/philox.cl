// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the streams built on it.
// docs/sampling.md specifies everything in this folder; none of it may ever change a result.

#include "shared/grid.cl"
#include "shared/lanes.cl"

#define PHILOX_ROUNDS 10
#define PHILOX_M0 0xD2511F53u
#define PHILOX_M1 0xCD9E8D57u
#define PHILOX_W0 0x9E3779B9u
#define PHILOX_W1 0xBB67AE85u

#if GPU
#define HIGH_PRODUCT(a, b) mul_hi(a, (Uints)(b))
#elif LANES == 16
// A CPU multiplies the even lanes of a vector into wide ones, with no shuffle.
INLINE Uints high_product(Uints a, ulong b) {
  ulong8 pairs = REINTERPRET(ulong8, a);
  return AS(uint, (pairs & UINT_MAX) * b >> 32 | ((pairs >> 32) * b & ~(ulong)UINT_MAX));
}
#define HIGH_PRODUCT high_product
#else
// CPU runtimes take mul_hi apart into scalars.
#define HIGH_PRODUCT(a, b) CONVERT(uint, CONVERT(ulong, a) * (ulong)(b) >> 32)
#endif

INLINE uint4 philox(uint4 c, uint2 key) {
  UNROLLED for (int round = 0; round < PHILOX_ROUNDS; round++) {
    ulong first = (ulong)c.x * PHILOX_M0, second = (ulong)c.z * PHILOX_M1;
    c = (uint4)((uint)(second >> 32) ^ c.y ^ key.x, (uint)second, (uint)(first >> 32) ^ c.w ^ key.y,
                (uint)first);
    key += (uint2)(PHILOX_W0, PHILOX_W1);
  }
  return c;
}

// A block in each lane.
typedef struct {
  Uints x, y, z, w;
} Blocks;

INLINE Blocks philox_lanes(Blocks c, Uints key_x, Uints key_y) {
  UNROLLED for (int round = 0; round < PHILOX_ROUNDS; round++) {
    Uints x = HIGH_PRODUCT(c.z, PHILOX_M1) ^ c.y ^ key_x,
          z = HIGH_PRODUCT(c.x, PHILOX_M0) ^ c.w ^ key_y;
    c.y = c.z * PHILOX_M1;
    c.w = c.x * PHILOX_M0;
    c.x = x;
    c.z = z;
    key_x += PHILOX_W0;
    key_y += PHILOX_W1;
  }
  return c;
}

enum { UNIFORM = 1, SHUFFLE, FEISTEL, WEIGHTED, RACE, LOGITS };

INLINE ulong seed_of(Draws draws) {
  return draws.seed + (draws.added.size ? *(global ulong *)list_item(draws.added, 0) : 0);
}

INLINE uint4 row_key(Draws draws, long row, uint algorithm) {
  ulong seed = seed_of(draws);
  ulong number = draws.first_row + (ulong)row;
  uint4 counter =
      (uint4)((uint)draws.stream, (uint)(draws.stream >> 32), (uint)number, (uint)(number >> 32));
  uint4 key = philox(counter, (uint2)((uint)seed, (uint)(seed >> 32)));
  key.w ^= algorithm << 24;
  return key;
}

INLINE uint4 block_at(uint4 key, ulong position, uint part) {
  return philox((uint4)((uint)position, (uint)(position >> 32), key.z, key.w ^ part), key.xy);
}

INLINE Ulongs positions_from(ulong first) { return first + CONVERT(ulong, lane_numbers()); }

// row_key for `first_row` and the rows after it.
INLINE Blocks row_keys(Draws draws, long first_row, uint algorithm) {
  ulong seed = seed_of(draws);
  Ulongs numbers = positions_from(draws.first_row + (ulong)first_row);
  Blocks counters = {(Uints)((uint)draws.stream), (Uints)((uint)(draws.stream >> 32)),
                     CONVERT(uint, numbers), CONVERT(uint, numbers >> 32)};
  Blocks keys = philox_lanes(counters, (Uints)((uint)seed), (Uints)((uint)(seed >> 32)));
  keys.w ^= algorithm << 24;
  return keys;
}

// Part 0 of the blocks at `first` and the positions after it.
INLINE Blocks blocks_from(uint4 key, ulong first) {
  Uints low = (uint)first + AS(uint, lane_numbers());
  Uints high = (Uints)((uint)(first >> 32)) + (low < (Uints)((uint)first) ? (Uints)1 : (Uints)0);
  Blocks counters = {low, high, (Uints)key.z, (Uints)key.w};
  return philox_lanes(counters, (Uints)key.x, (Uints)key.y);
}

// Reads *block as a fraction of 2^128 (x lowest) and multiplies it by n. Returns the whole part,
// which is uniform to within n / 2^128, and leaves the rest in *block.
INLINE ulong take_below(uint4 *block, ulong n) {
  ulong low = upsample(block->y, block->x), high = upsample(block->w, block->z);
  ulong carry = mul_hi(low, n), middle = high * n + carry;
  low *= n;
  *block = (uint4)((uint)low, (uint)(low >> 32), (uint)middle, (uint)(middle >> 32));
  return mul_hi(high, n) + (middle < carry);
}
