// Bad data found on the device. A check kernel reports it in the fault record, and the later
// kernels of the same call then write nothing.

#include "shared/group.cl"

INLINE bool is_stopped(Gate gate) { return gate.call != 0 && *gate.failed_call == (uint)gate.call; }

// At most one work-item of a group may report. Groups take their shares in order, so the lowest
// group holds the lowest position, and 32-bit atomics are enough to find it.
INLINE void report(Check check, long group, long position, long a, long b, long c) {
#ifdef TRAP
  if (check.id == 0) TRAP();
#endif
  global FaultSummary *summary = &check.record->summary;
  atomic_xchg(check.failed_call, check.call);
  uint first = atomic_cmpxchg(&summary->first_check, 0u, check.id);
  if (first != 0 && first != check.id) return;
  global Fault *fault = check.record->by_group + group;
  fault->topic.wording = check.topic.wording;
  fault->topic.row_length = check.topic.row_length;
  fault->position = position;
  fault->facts[0] = a;
  fault->facts[1] = b;
  fault->facts[2] = c;
  atomic_min(&summary->first_group, (uint)group);
}

#define NONE_FOUND LONG_MAX

// Whether this work-item found the lowest bad position of its group. `lowest` has two words.
INLINE bool found_first(local uint *lowest, long found) {
  bool first = found != NONE_FOUND;
#if GROUP > 1
  if (LOCAL_ID == 0) lowest[0] = lowest[1] = UINT_MAX;
  BARRIER();
  if (first) atomic_min(lowest, (uint)(found >> 32));
  BARRIER();
  first = first && lowest[0] == (uint)(found >> 32);
  if (first) atomic_min(lowest + 1, (uint)found);
  BARRIER();
  first = first && lowest[1] == (uint)found;
#endif
  return first;
}
