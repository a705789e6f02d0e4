// Follows bare.cl on the built-in device, where a kernel is a plain function.

#define BUILT_IN
#define local
#define get_local_id(axis) 0

BUILTIN float sqrt(float x) { return __builtin_sqrtf(x); }
BUILTIN double sqrt(double x) { return __builtin_sqrt(x); }
MATH_OF(float2)
MATH_OF(float4)
MATH_OF(float8)
MATH_OF(float16)
MATH_OF(double2)
MATH_OF(double8)
MATH_OF(double16)
BUILTIN ulong16 clz(ulong16 x) { LANEWISE(ulong16, clz(x[i])); }
BUILTIN ulong mul_hi(ulong a, ulong b) { return (ulong)((unsigned __int128)a * b >> 64); }

// A launch ends before the next begins, so these need no order.
#define atomic_add(at, x) __atomic_fetch_add(at, x, __ATOMIC_RELAXED)
#define atomic_or(at, x) __atomic_fetch_or(at, x, __ATOMIC_RELAXED)
#define atomic_min(at, x) __atomic_fetch_min(at, x, __ATOMIC_RELAXED)
#define atomic_max(at, x) __atomic_fetch_max(at, x, __ATOMIC_RELAXED)
#define atomic_xchg(at, x) __atomic_exchange_n(at, x, __ATOMIC_RELAXED)
#define atomic_cmpxchg(at, old, x) __sync_val_compare_and_swap(at, old, x)
