// Follows bare.cl for CUDA, whose driver takes the gpu profile as PTX.

// From Clang 21 on a kernel calls its body, and would copy its parameters to a stack for that.
#define kernel kernel __attribute__((flatten))

#define get_local_id(axis) __nvvm_read_ptx_sreg_tid_x()
#define get_group_id(axis) __nvvm_read_ptx_sreg_ctaid_x()
// It orders a group's accesses to every kind of memory.
#define barrier(fences) __nvvm_bar_sync(0)

// It ends the launch with an error, as a failed assertion does. OpenCL has no such thing.
#define TRAP() __asm__ volatile("trap;")

// Clang's own may be the approximate ones.
BUILTIN float sqrt(float x) { return __nvvm_sqrt_rn_f(x); }
BUILTIN double sqrt(double x) { return __nvvm_sqrt_rn_d(x); }
MATH_OF(float2)
MATH_OF(float4)
MATH_OF(float8)
MATH_OF(double2)
MATH_OF(double4)
BUILTIN ulong2 clz(ulong2 x) { LANEWISE(ulong2, clz(x[i])); }
BUILTIN ulong4 clz(ulong4 x) { LANEWISE(ulong4, clz(x[i])); }
BUILTIN uint mul_hi(uint a, uint b) { return (uint)((ulong)a * b >> 32); }
BUILTIN uint2 mul_hi(uint2 a, uint2 b) { LANEWISE(uint2, mul_hi(a[i], b[i])); }
BUILTIN uint4 mul_hi(uint4 a, uint4 b) { LANEWISE(uint4, mul_hi(a[i], b[i])); }
// Clang 15 gets its builtin for this wrong.
BUILTIN ulong mul_hi(ulong a, ulong b) {
  __asm__("mul.hi.u64 %0, %0, %1;" : "+l"(a) : "l"(b));
  return a;
}

BUILTIN uint min(uint a, uint b) { return a < b ? a : b; }
#define bitselect(a, b, mask) (((a) & ~(mask)) | ((b) & (mask)))

// Clang would call a library for the standard atomics.
#define ATOMIC(name, space, instruction)                                                   \
  BUILTIN uint name(space uint *at, uint x) {                                              \
    __asm__ volatile("atom." instruction " %0, [%1], %0;" : "+r"(x) : "l"(at) : "memory"); \
    return x;                                                                              \
  }
#define ATOMICS_IN(space, word)              \
  ATOMIC(atomic_add, space, word ".add.u32") \
  ATOMIC(atomic_or, space, word ".or.b32")   \
  ATOMIC(atomic_min, space, word ".min.u32") \
  ATOMIC(atomic_max, space, word ".max.u32") \
  ATOMIC(atomic_xchg, space, word ".exch.b32")
ATOMICS_IN(global, "global")
ATOMICS_IN(local, "shared")
BUILTIN int atomic_add(local int *at, uint x) { return (int)atomic_add((local uint *)at, x); }
#define atomic_inc(at) atomic_add(at, 1u)

BUILTIN uint atomic_cmpxchg(global uint *at, uint old, uint x) {
  __asm__ volatile("atom.global.cas.b32 %0, [%1], %2, %0;"
                   : "+r"(x)
                   : "l"(at), "r"(old)
                   : "memory");
  return x;
}
