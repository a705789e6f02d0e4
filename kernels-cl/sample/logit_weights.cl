// Turns a logit into three things:
//
// - Its key is an unsigned integer with the opposite order, so the likeliest token has the
// smallest.
// - Its depth is how many times its probability must double to be the likeliest token's.
// - Its weight is 2^(40 - depth), rounded down to an integer. Sums of weights are thus exact.
//
// Every float here meets only add, multiply and fma, and no denormal can change a weight. All
// devices therefore get the same weights.
//
// -D one of F16, BF16, F32, F64

#include "shared/grid.cl"
#include "shared/lanes.cl"

#ifdef F64
#define KEY ulong
#define SIGNED_KEY long
#define PIECES 2
// The device may lack doubles.
#define NO_ARITHMETIC
#define INFINITE 0x7ff0000000000000ul
#else
#define KEY uint
#define SIGNED_KEY int
#define PIECES 4
#define INFINITE 0x7f800000u
#endif

#include "shared/best.cl"
#include "shared/number.cl"

#define SIGN ((KEY)1 << (8 * sizeof(KEY) - 1))
// The keys of -inf and of +inf. A NaN has 0.
#define NEVER (SIGN + INFINITE)
#define ALWAYS (SIGN - INFINITE)

DEFINE_ACCESS(stored_keys, KEY)

struct Source {
  Matrix logits, allowed;
  int holds;
  // The words in a row of `allowed`, if that has bits. No token past them is allowed.
  uint words;
};

INLINE Source find_source(const Logits *all, long row) {
  Source source = {find_matrix(&all->grid, &all->logits, row),
                   find_matrix(&all->grid, &all->allowed, row), (int)all->holds,
                   all->allowed_words};
  return source;
}

INLINE Keys load_keys(const Source *source, long column, long end) {
  Address at = cell(source->logits, 0, column);
  prefetch_pages(at, sizeof(Words));
  int lanes = lanes_before(end, column);
  if (GPU && source->holds == PICKED_KEYS) return load_stored_keys(at, sizeof(KEY), 0, lanes);
  Words words = load_words(at, source->logits.column, 0, lanes);
#ifdef F64
  Keys bits = words;
#else
  Keys bits = AS(uint, decode(words));
#endif
  Keys size = bits & ~SIGN;
  Keys keys = size > (Keys)INFINITE ? (Keys)0 : bits == size ? SIGN - size : SIGN + size;
  uint allowed = (1u << lanes) - 1;
  if (RARELY(source->holds == WITH_BITS && lanes))
    allowed &= column / 32 < source->words
                   ? *(global uint *)cell(source->allowed, 0, column / 32) >> (column % 32)
                   : 0;
  if (RARELY(source->holds == WITH_BOOLS)) {
    Bytes bools = load_bytes(cell(source->allowed, 0, column), source->allowed.column, 0, lanes);
    return CONVERT(KEY, bools) != (Keys)0 ? keys : (Keys)NEVER;
  }
  if (allowed == (1u << LANES) - 1) return keys;
  Keys flags = CONVERT(KEY, (Uints)allowed >> AS(uint, lane_numbers())) & (Keys)1;
  return flags != (Keys)0 ? keys : (Keys)NEVER;
}

INLINE Keys bits_of_keys(Keys keys) { return keys > (Keys)SIGN ? keys : SIGN - keys; }

#ifdef F64
// a - b for a >= b, rounded to the nearest f32, on a device that may have no f64.
INLINE Floats difference(Keys a, Keys b) {
  Keys big = GREATER(a & ~SIGN, b & ~SIGN), small = LESSER(a & ~SIGN, b & ~SIGN);
  Keys high = GREATER(big >> 52, (Keys)1), low = GREATER(small >> 52, (Keys)1);
  big = (big - ((high - 1) << 52)) << 9;
  small = (small - ((low - 1) << 52)) << 9;
  Keys aligned = small >> LESSER(high - low, (Keys)63);
  aligned |= aligned << LESSER(high - low, (Keys)63) != small ? (Keys)1 : (Keys)0;
  Keys exact = (a ^ b) >= (Keys)SIGN ? big + aligned : big - aligned;
  Keys zeros = clz(exact | 1), normal = exact << zeros;
  Keys rounded = ((normal >> 1) + ((1ul << 38) - 1) + (normal >> 40 & 1)) >> 39;
  Longs exponent = AS(long, high - zeros) - 895;
  Longs bits = LESSER(exponent * (1l << 23) + AS(long, rounded), (Longs)0x7f800000);
  return AS(float, CONVERT(int, ((exponent < (Longs)0) | (exact == (Keys)0)) ? (Longs)0 : bits));
}
#else
INLINE Floats difference(Keys a, Keys b) { return AS(float, a) - AS(float, b); }
#endif

typedef struct {
  // The bits of the largest logit.
  KEY top;
  // The depth that one unit of logit makes, at this temperature.
  float rate;
  // All weights are halved this many times, so that the sum of a very long row cannot overflow.
  int down;
} Scale;

// Keeps the sum of n weights below 2^63.
INLINE int down_of(long n) { return GREATER(0, highest_bit((n - 1) | 1) - 22); }

// log2(e) / temperature, by integer division, for the bits of a temperature.
INLINE float rate_of(uint temperature) {
  temperature = LESSER(GREATER(temperature, (127u - 60) << 23), (127u + 60) << 23);
  ulong quotient = 0xb8aa3b295c17f0bbul / ((temperature & 0x7fffffu) | 0x800000u);
  int top = highest_bit(quotient);
  uint exponent = 2 * 127 + top - 40 - (temperature >> 23);
  return REINTERPRET(float, ((exponent - 1) << 23) + (uint)(((quotient >> (top - 24)) + 1) >> 1));
}

// How many times a token's chance must double to be the likeliest's.
INLINE Floats exact_depth_of(Keys keys, Scale scale) {
  return difference((Keys)scale.top, bits_of_keys(keys)) * scale.rate;
}

// The same, up to a depth at which every weight is zero.
INLINE Floats depth_of(Keys keys, Scale scale) {
  return LESSER(exact_depth_of(keys, scale), (Floats)45.0f);
}

// 2^(40 - down - depth), rounded down.
INLINE Ulongs weight_at(Floats depth, Scale scale) {
  Floats shifted = depth + 0x1.8p23f, f = (shifted - 0x1.8p23f) - depth;
  Floats q = fma(f, (Floats)0x1.430912p-13f, (Floats)0x1.5d87fep-10f);
  q = fma(q, f, (Floats)0x1.3b2ab6p-7f);
  q = fma(q, f, (Floats)0x1.c6b08ep-5f);
  q = fma(q, f, (Floats)0x1.ebfbep-3f);
  q = fma(q, f, (Floats)0x1.62e43p-1f);
  Uints bits = AS(uint, fma(q, f, (Floats)1.0f));
  Uints down = (AS(uint, shifted) & 0xffu) + (uint)(127 + scale.down) - (bits >> 23);
  return CONVERT(ulong, (bits & 0x7fffffu) | 0x800000u) << 17 >> CONVERT(ulong, down);
}

INLINE ulong weight_of(KEY key, Scale scale) {
  return weight_at(depth_of((Keys)key, scale), scale).s0;
}

// ceil(fraction x whole), for the bits of an f32 from 0 to 1.
INLINE ulong part_of(uint fraction, ulong whole) {
  int shift = 150 - (int)GREATER(fraction >> 23, 1u);
  ulong significand = fraction - ((uint)(149 - shift) << 23);
  ulong high = mul_hi(significand, whole), low = significand * whole;
  if (shift < 64) return (high << (64 - shift) | low >> shift) + (low << (64 - shift) != 0);
  ulong above = high >> LESSER(shift - 64, 63);
  return above + (low != 0 || above << LESSER(shift - 64, 63) != high);
}

#define LOG_BITS 44

// log2(x) with LOG_BITS bits of fraction, each from one squaring. x is not zero.
INLINE long whole_log(ulong x) {
  long log = highest_bit(x);
  x <<= 63 - log;
  ROLLED for (int i = 0; i < LOG_BITS; i++) {
    x = mul_hi(x, x);
    log = 2 * log + (long)(x >> 63);
    x <<= 1 - (x >> 63);
  }
  return log;
}

// -log2(fraction), for the bits of an f32 above 0 and up to 1.
INLINE float depth_of_fraction(uint fraction) {
  int shift = 150 - (int)GREATER(fraction >> 23, 1u);
  ulong significand = fraction - ((uint)(149 - shift) << 23);
  return (float)(((long)shift << LOG_BITS) - whole_log(significand)) * (1.0f / (1l << LOG_BITS));
}

INLINE float log_of_ratio(ulong part, ulong whole) {
  return (float)(whole_log(part) - whole_log(whole)) * (0x1.62e43p-1f / (1l << LOG_BITS));
}
