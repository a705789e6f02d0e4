// Bad data found on the device. A check kernel reports it here, and the later kernels of the same
// call then write nothing. The structs mirror fault.rs.

#define FAULT_GROUPS 1024

// What the host knows of a check beforehand, and needs again to word its fault.
typedef struct {
  long wording, row_length;
} Topic;

typedef struct {
  Topic topic;
  long facts[4];
} Fault;

typedef struct {
  uint failed_call;  // the latest call to fail
  uint first_check;  // the earliest check to fail since the host last looked, or 0
  uint first_group;  // of that check
  uint unused;
  Fault by_group[FAULT_GROUPS];
} Faults;

typedef struct {
  uint call, id;
  Topic topic;
} Check;

#define CHECK global Faults *faults, Check check

// `call` is 0 if the call has checked nothing.
#define GATE global const Faults *faults, ulong call
#define STOPPED (call != 0 && faults->failed_call == (uint)call)

// At most one work-item of a group may report. Groups take their shares in order, so the lowest
// group holds the lowest position, and 32-bit atomics are enough to find it.
INLINE void report(CHECK, long a, long b, long c, long d) {
  atomic_xchg(&faults->failed_call, check.call);
  uint first = atomic_cmpxchg(&faults->first_check, 0u, check.id);
  if (first != 0 && first != check.id) return;
  global Fault *fault = faults->by_group + GROUP_ID;
  fault->topic = check.topic;
  fault->facts[0] = a;
  fault->facts[1] = b;
  fault->facts[2] = c;
  fault->facts[3] = d;
  atomic_min(&faults->first_group, (uint)GROUP_ID);
}

#define NONE_FOUND LONG_MAX

// Whether this work-item found the lowest bad position of its group's share.
INLINE bool found_first(local uint *lowest, Share share, long found) {
#if GROUP == 1
  return found != NONE_FOUND;
#else
  if (SEAT == 0) *lowest = UINT_MAX;
  BARRIER();
  if (found != NONE_FOUND) atomic_min(lowest, (uint)(found - share.begin));
  BARRIER();
  return found != NONE_FOUND && *lowest == (uint)(found - share.begin);
#endif
}
