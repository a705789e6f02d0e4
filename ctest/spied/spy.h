// Stands between rowcl and the OpenCL loader, when OPENCL_DYLIB_PATH names it.
//
// SPY_LOG=file            appends the name and the build options of each kernel that is launched
// SPY_OLD=a  SPY_NEW=b    replaces a by b in kernel sources
// SPY_OCLGRIND=1          spares Oclgrind two causes of false reports
// SPY_KERNEL_GROUP=32     lets kernels that use local memory take groups of at most that size
// SPY_UNITS=132           shows a GPU with memory of its own, and that many compute units
// SPY_NO_CACHE=1          shows a nameless device without a cache, on which all outputs stream
#ifndef SPY_H
#define SPY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

extern struct Spy {
  // The call with this number fails. Releases are not numbered, and never fail.
  int64_t calls, failing_call;
  const char *failed;
  int64_t live_references, allocations, allocated_bytes, launches, transfers, waits, bus_bytes;
  // Of buffers that have not been released, and of those released since the last wait.
  int64_t live_bytes, released_bytes, most_held_bytes;
  uint64_t most_items, items;
  // An overlap is a build, or the release of a program or a kernel, while a build is running.
  _Atomic int builds_running, overlaps_with_builds;

  // Faults of drivers that no runtime here has.
  bool hides_f64, refuses_null_buffers, kills_kernels, caches_host_memory, adds_a_broken_device;
  // Launches are counted and not run.
  bool is_dry;
  // What a failed build returns, if not the usual code.
  int32_t build_failure;
  // A launch fails for lack of memory while more than this is allocated.
  int64_t room_at_launch;
  // Answers that replace the device's own.
  struct {
    uint32_t key;
    const void *value;
    size_t size;
  } claims[2];
  void (*during_build)(void);
} spy;

// For ctypes: launches, allocations, waits, bytes over the bus, and the largest launch since the
// last call.
void spy_counts(int64_t counts[5]);
void spy_sets_dry(bool is_dry);
// Ends all of those faults.
void spy_behaves(void);

#endif
