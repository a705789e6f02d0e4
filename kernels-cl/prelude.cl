// Opens every program, after the structs and constants that are generated from src/kernel.
//
// -D GPU              1 for the gpu profile, 0 for the cpu one
// -D GROUP            work-items in a group; always 1 in the cpu profile
// -D BUILTINS         1 where the runtime is known to take Clang's builtins
// -D NARROWEST        the fewest work-items that an Intel GPU can run in step; 0 elsewhere
// -D MENDS_FMA        1 where fma may get the sign of a zero wrong
// -D CONVERTS_HALVES  1 where the device's own conversions of f16 may flush denormals
//
// A kernel opens with `KERNEL name(const Block *p, long group) {`, on one line. For OpenCL the
// build script spreads the block over arguments.
//
// Another thread may write to the caller's arrays at any time, so a value that has passed a check
// can differ when it is read again. A kernel therefore bounds each index or count where it uses it,
// or reads a copy that the check has kept.
//
// Nothing may divide by zero: the host's SIGFPE handler stays in place on CPU runtimes.
// Mesa 25 loses a write to a struct that is then copied whole and written again, as happens in an
// unrolled loop. So no struct is assigned, and one that changes from turn to turn goes by pointer.

// Runtimes fuse x * y + z as they please, which would change results from one to the next.
#pragma OPENCL FP_CONTRACT OFF

// Many conditions are constant in one variant, on purpose: the compiler drops the dead code.
#pragma clang diagnostic ignored "-Wconstant-logical-operand"

#define INLINE static inline __attribute__((always_inline))
// For rare code. A CPU keeps one copy, which is soon compiled; a call would cost a GPU a stack.
#if GPU
#define OUTLINED INLINE
#else
#define OUTLINED static __attribute__((noinline))
#endif
#ifdef BUILT_IN
#define KERNEL INLINE void
#elif GPU
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#else
// The hint says that the code has its own vectors. Intel's runtime may crash as it tries for more.
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(uint16))) void
#endif

#ifdef BARE
#define REINTERPRET(type, x) __builtin_astype(x, type)
#else
#define REINTERPRET(type, x) JOIN(as_, type)(x)
#endif

// A work-item's number in its group, and in the launch. The mask hides it from Intel's CPU runtime,
// which trims a group to the work-items that pass a kernel's first test, and may keep the wrong
// ones.
#define LOCAL_ID ((int)get_local_id(0) & (GROUP - 1))
INLINE long work_item(long group) { return group * GROUP + LOCAL_ID; }

// For kernels that keep many 64-bit values alive. On an Intel GPU the work-items that run in step
// share one register file, and the compiler would rather spill than run fewer of them.
#if NARROWEST
#define HEAVY_KERNEL __attribute__((intel_reqd_sub_group_size(NARROWEST))) KERNEL
#else
#define HEAVY_KERNEL KERNEL
#endif

// Private arrays stay in registers only if every index into them is a constant.
#if defined(__clang__) && !GPU
// Asked only to unroll, it would do so in part before inlining has made the count known.
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("unroll")
#endif
#define ROLLED _Pragma("unroll 1")

#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)

// Unlike min and max these take mixed types, and CPU runtimes keep them in vector registers.
#define LESSER(a, b) ((a) < (b) ? (a) : (b))
#define GREATER(a, b) ((a) > (b) ? (a) : (b))

#if BUILTINS || defined(BARE)
#define CAST(type, x) __builtin_convertvector(x, type)
#else
#define CAST(type, x) JOIN(convert_, type)(x)
#endif

#if BUILTINS
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 3)
// Keeps a costly branch a branch, where the compiler would work out both sides and choose.
#define RARELY(condition) __builtin_expect(condition, 0)
#else
#define PREFETCH(address)
#define RARELY(condition) (condition)
#endif

#define CACHE_LINE 64
// A CPU's own prefetcher stops at page boundaries, and cannot see the next row coming.
#define BYTES_AHEAD 4096
#define PAGE 4096

// Arrays are addressed in bytes, so one kernel serves any strides.
typedef global uchar *Address;

// Divides *rest, which is not negative, and returns the remainder.
INLINE long split_off(long *rest, Divisor by) {
  long whole = *rest;
  *rest = (long)(mul_hi((ulong)whole << 1, by.multiplier) >> by.shift);
  return whole - *rest * by.value;
}

INLINE int highest_bit(ulong x) { return 63 - (int)clz(x); }

// 63 for zero.
INLINE int lowest_bit(ulong x) { return x ? highest_bit(x & (0 - x)) : 63; }

// `size` is 4 or 8. The branch is uniform, and saves a variant of every kernel with indexes.
INLINE long load_index(Address at, long size) {
  return size == 8 ? *(global long *)at : *(global int *)at;
}

// Leaves a number from 0 to `count` - 1 as it is, and makes any other the last of those.
INLINE long bounded(long number, long count) {
  return RARELY((ulong)number >= (ulong)count) ? count - 1 : number;
}

INLINE void store_index(Address at, long size, long value) {
  if (size == 8)
    *(global long *)at = value;
  else
    *(global int *)at = (int)value;
}

INLINE Address list_item(List list, long i) { return list.data + list.offset + i * list.step; }

#define REGION(type, region) ((global type *)((region).words + (region).first))

// For a reader that goes straight through memory, `step` bytes at a time. This asks for the lines
// of the next four pages by turns, so that the CPU's own prefetcher follows all four at once.
INLINE void prefetch_pages(Address address, int step) {
  size_t at = (size_t)address, within = at % (4 * PAGE);
  if (!BUILTINS || at % (4 * CACHE_LINE) >= step) return;
  UNROLLED for (int page = 4; page < 8; page++)
    PREFETCH(at - within + page * PAGE + within / 4);
}
