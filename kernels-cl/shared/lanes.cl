// Vectors of LANES elements, and their way to and from memory at any address and step.
//
// -D LANES  elements in a vector
// -D STRIP  vectors that a work-item holds side by side
// -D WORD   the unsigned type as wide as an element

#if LANES == 1
#define VECTOR(type) type
#define ANY(flags) (flags)
#else
#define VECTOR(type) JOIN(type, LANES)
#define ANY(flags) any(flags)
#endif

#define AS(type, x) REINTERPRET(VECTOR(type), x)
#if LANES == 1
#define CONVERT(type, x) ((type)(x))
#else
#define CONVERT(type, x) CAST(VECTOR(type), x)
#endif

typedef VECTOR(WORD) Words;
typedef VECTOR(uchar) Bytes;
typedef VECTOR(ushort) Ushorts;
typedef VECTOR(float) Floats;
typedef VECTOR(int) Ints;
typedef VECTOR(uint) Uints;
typedef VECTOR(long) Longs;
typedef VECTOR(ulong) Ulongs;

#define SIZE ((long)sizeof(WORD))
#define IS_ALIGNED(at, type) (((size_t)(at) & (sizeof(type) - 1)) == 0)

// A GPU moves a vector in one instruction only through an aligned pointer. A CPU takes any address.
#if GPU || LANES == 1
#define IS_REACHABLE(at, type) (LANES == 1 || IS_ALIGNED(at, VECTOR(type)))
#define LOAD_WHOLE(at, type) (*(global VECTOR(type) *)(at))
#define STORE_WHOLE(at, type, x) (*(global VECTOR(type) *)(at) = (x))
#define EACH_LANE(lane, first, last)                \
  UNROLLED for (int lane = 0; lane < LANES; lane++) \
    if (lane >= (first) && lane < (last))
#else
#define IS_REACHABLE(at, type) true
// PoCL cuts a vstore into 16-byte parts.
#define LOAD_WHOLE(at, type) \
  ((global struct __attribute__((packed)) { VECTOR(type) all; } *)(at))->all
#define STORE_WHOLE(at, type, x) (LOAD_WHOLE(at, type) = (x))
#define EACH_LANE(lane, first, last) ROLLED for (int lane = (first); lane < (last); lane++)
#endif

#define LANES_OF(type)   \
  union {                \
    VECTOR(type) vector; \
    type lane[LANES];    \
  }

// load_NAME and store_NAME touch lanes [first, last) only; lane i lies at `at + i * step`.
// Lanes that are not loaded are zero.
#define DEFINE_ACCESS(name, type)                                                          \
  INLINE bool is_whole_##name(Address at, long step, int first, int last) {                \
    return first <= 0 && last >= LANES && (LANES == 1 || step == (long)sizeof(type)) &&    \
           IS_REACHABLE(at, type);                                                         \
  }                                                                                        \
  INLINE VECTOR(type) load_##name(Address at, long step, int first, int last) {            \
    if (is_whole_##name(at, step, first, last)) return LOAD_WHOLE(at, type);               \
    if (step == 0 && last - first == LANES) return (VECTOR(type))(*(global type *)at);     \
    LANES_OF(type) x;                                                                      \
    x.vector = (VECTOR(type))0;                                                            \
    EACH_LANE (i, first, last) x.lane[i] = *(global type *)(at + i * step);                \
    return x.vector;                                                                       \
  }                                                                                        \
  INLINE void store_##name(Address at, long step, int first, int last, VECTOR(type) all) { \
    if (is_whole_##name(at, step, first, last)) {                                          \
      STORE_WHOLE(at, type, all);                                                          \
      return;                                                                              \
    }                                                                                      \
    LANES_OF(type) x;                                                                      \
    x.vector = all;                                                                        \
    EACH_LANE (i, first, last) *(global type *)(at + i * step) = x.lane[i];                \
  }

DEFINE_ACCESS(bytes, uchar)
DEFINE_ACCESS(ints, int)
DEFINE_ACCESS(longs, long)

// Packed is how Words travel, and wait between a load and a store.
#if GPU && LANES >= 8
// Narrow lanes share 32-bit parts: NVIDIA's vector accesses have four parts at most, and a lane on
// its own takes a whole register. Shifts do it, since the compiler would fold a cast into the
// access.
typedef uint4 Packed;
#define PER_PART (LANES / 4)

INLINE Words unpack(Packed parts) {
  LANES_OF(WORD) x;
  UNROLLED for (int i = 0; i < PER_PART; i++) {
    JOIN(WORD, 4) layer = CAST(JOIN(WORD, 4), parts >> (uint)(8 * SIZE * i));
    x.lane[i] = layer.x;
    x.lane[PER_PART + i] = layer.y;
    x.lane[2 * PER_PART + i] = layer.z;
    x.lane[3 * PER_PART + i] = layer.w;
  }
  return x.vector;
}

INLINE Packed pack(Words words) {
  Packed parts = (Packed)0;
  LANES_OF(WORD) x;
  x.vector = words;
  UNROLLED for (int i = 0; i < PER_PART; i++) {
    uint4 layer = (uint4)(x.lane[i], x.lane[PER_PART + i], x.lane[2 * PER_PART + i],
                          x.lane[3 * PER_PART + i]);
    parts |= layer << (uint)(8 * SIZE * i);
  }
  return parts;
}

INLINE bool is_whole_packed(Address at, long step, int first, int last) {
  return first <= 0 && last >= LANES && step == SIZE && IS_ALIGNED(at, Packed);
}

// Other vectors go a part at a time. Unrolled, their addresses would fill the registers.
INLINE Packed load_packed(Address at, long step, int first, int last) {
  if (is_whole_packed(at, step, first, last)) return *(global Packed *)at;
  if (step == 0 && last - first == LANES) return pack((Words)(*(global WORD *)at));
  Packed parts = (Packed)0;
  ROLLED for (int lane = 0; lane < LANES; lane += PER_PART) {
    uint part = 0;
    UNROLLED for (int i = 0; i < PER_PART; i++, at += step)
      if (lane + i >= first && lane + i < last)
        part |= (uint) * (global WORD *)at << (8 * SIZE * i);
    parts.x = parts.y;
    parts.y = parts.z;
    parts.z = parts.w;
    parts.w = part;
  }
  return parts;
}

INLINE void store_packed(Address at, long step, int first, int last, Packed parts) {
  if (is_whole_packed(at, step, first, last)) {
    *(global Packed *)at = parts;
    return;
  }
  ROLLED for (int lane = 0; lane < last; lane += PER_PART) {
    UNROLLED for (int i = 0; i < PER_PART; i++, at += step)
      if (lane + i >= first && lane + i < last)
        *(global WORD *)at = (WORD)(parts.x >> (8 * SIZE * i));
    parts.x = parts.y;
    parts.y = parts.z;
    parts.z = parts.w;
  }
}
#else
typedef Words Packed;
#define unpack(x) (x)
#define pack(x) (x)
DEFINE_ACCESS(packed, WORD)
#endif

INLINE Words load_words(Address at, long step, int first, int last) {
  return unpack(load_packed(at, step, first, last));
}

INLINE void store_words(Address at, long step, int first, int last, Words words) {
  store_packed(at, step, first, last, pack(words));
}

// Writes past the cache where the runtime can. `at` is aligned to the vector.
INLINE void stream_words(Address at, Words words) {
#if BUILTINS
  __builtin_nontemporal_store(words, (global Words *)at);
#else
  *(global Words *)at = words;
#endif
}

INLINE void store_indexes(Address at, long step, long size, int first, int last, Longs indexes) {
  if (size == 8)
    store_longs(at, step, first, last, indexes);
  else
    store_ints(at, step, first, last, CONVERT(int, indexes));
}

// 0, 1, 2 and so on.
INLINE Ints lane_numbers(void) {
  LANES_OF(int) numbers;
  UNROLLED for (int i = 0; i < LANES; i++)
    numbers.lane[i] = i;
  return numbers.vector;
}

INLINE ulong sum_lanes(Ulongs all) {
  LANES_OF(ulong) each = {all};
  ulong sum = 0;
  UNROLLED for (int i = 0; i < LANES; i++)
    sum += each.lane[i];
  return sum;
}

// A bit for each lane that is true.
INLINE uint lane_bits(Ints flags) {
  LANES_OF(int) each = {(flags != (Ints)0 ? (Ints)1 : (Ints)0) << lane_numbers()};
  uint bits = 0;
  UNROLLED for (int i = 0; i < LANES; i++)
    bits |= each.lane[i];
  return bits;
}

// How many lanes of a vector that starts at `column` lie before `end`.
INLINE int lanes_before(long end, long column) {
  return (int)GREATER(0, LESSER(end - column, LANES));
}

// Elements between `at` and the vector boundary below it.
INLINE long lanes_past_boundary(Address at) { return (long)((size_t)at % sizeof(Words)) / SIZE; }

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < STRIP; v++)
