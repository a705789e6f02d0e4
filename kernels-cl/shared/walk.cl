// The loop of every operation that turns rows into rows. The file that includes this one says first
// what a Route is and what happens along it, as transfer.cl does. The kernel's file then defines
// `locate`, which gives each row's Route.

#include "shared/fault.cl"

typedef struct Job Job;
INLINE Route locate(const Job *job, long row);

INLINE void store_outcome(const Loaded *loaded, Action action, Address at, long step, int first,
                          int last) {
#ifdef ARITHMETIC
  store_as(action.to, at, step, first, last, outcome(loaded, action));
#else
  store_packed(at, step, first, last, outcome(loaded, action));
#endif
}

// Arithmetic on doubles fills the registers at the sub-group size that Intel's compiler picks.
#ifdef F64
#define WALKING_KERNEL HEAVY_KERNEL
#else
#define WALKING_KERNEL KERNEL
#endif

#include "shared/walk_cpu.cl"
#include "shared/walk_gpu.cl"
