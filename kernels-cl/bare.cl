// What OpenCL's own header would declare, for the kernels that Clang compiles ahead of time with no
// library. built_in.cl or cuda.cl follows. A kernel may use no type or builtin but theirs.

#ifdef __FAST_MATH__
#error "fast math would change the results"
#endif

#define BARE
#define BUILTIN static inline __attribute__((always_inline, overloadable))

#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef ulong size_t;

#define UINT_MAX 0xffffffffu
#define LONG_MAX 0x7fffffffffffffffl
#define LONG_MIN (-LONG_MAX - 1)
#define ULONG_MAX 0xfffffffffffffffful

#define VECTORS_OF(type)                                    \
  typedef type type##2 __attribute__((ext_vector_type(2))); \
  typedef type type##4 __attribute__((ext_vector_type(4))); \
  typedef type type##8 __attribute__((ext_vector_type(8))); \
  typedef type type##16 __attribute__((ext_vector_type(16)));
VECTORS_OF(uchar)
VECTORS_OF(ushort)
VECTORS_OF(int)
VECTORS_OF(uint)
VECTORS_OF(long)
VECTORS_OF(ulong)
VECTORS_OF(half)
VECTORS_OF(float)
VECTORS_OF(double)

// Clang joins the lanes into vector instructions again.
#define LANEWISE(type, expression)                                                \
  type all;                                                                       \
  _Pragma("unroll") for (int i = 0; i < vec_step(type); i++) all[i] = expression; \
  return all

BUILTIN float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
BUILTIN double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
BUILTIN ulong clz(ulong x) { return x ? __builtin_clzl(x) : 64; }
BUILTIN ulong popcount(ulong x) { return __builtin_popcountl(x); }
BUILTIN ulong upsample(uint high, uint low) { return (ulong)high << 32 | low; }

// Once there is a sqrt.
#define MATH_OF(type)                                                                 \
  BUILTIN type fma(type a, type b, type c) { LANEWISE(type, fma(a[i], b[i], c[i])); } \
  BUILTIN type sqrt(type x) { LANEWISE(type, sqrt(x[i])); }

BUILTIN float vload_half(size_t i, const half *at) { return at[i]; }
BUILTIN void vstore_half_rte(float x, size_t i, half *at) { at[i] = (half)x; }
#define HALVES_OF(lanes)                                                        \
  BUILTIN float##lanes vload_half##lanes(size_t i, const half *at) {            \
    return __builtin_convertvector(((const half##lanes *)at)[i], float##lanes); \
  }                                                                             \
  BUILTIN void vstore_half##lanes##_rte(float##lanes x, size_t i, half *at) {   \
    ((half##lanes *)at)[i] = __builtin_convertvector(x, half##lanes);           \
  }
HALVES_OF(2)
HALVES_OF(4)
HALVES_OF(8)
HALVES_OF(16)

#define ANY_OF(type) \
  BUILTIN bool any(type x) { return __builtin_reduce_or(x) < 0; }
ANY_OF(int2)
ANY_OF(int4)
ANY_OF(int8)
ANY_OF(long2)
ANY_OF(long4)
ANY_OF(int16)
ANY_OF(long8)
ANY_OF(long16)
