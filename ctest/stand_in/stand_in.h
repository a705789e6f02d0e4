// The controls of the stand-in for libcuda.so.1. It has two cards.
//
// It is stricter than NVIDIA's driver. No work runs until something waits, and then only what must.
// Memory from a stream is usable as late as the stream allows, and is gone as early. A kernel or a
// copy fails on an access outside an allocation of its card or off its alignment. A call fails
// before cuInit, on a wrong current context, past a card's limits, and where a capture forbids it.
#ifndef STAND_IN_H
#define STAND_IN_H

#include <stdint.h>

struct StandIn {
  // The call with that number fails with that code. A call that gives something back still does so.
  int64_t calls, failing_call, failing_code;
  // Contexts, streams, events, modules, graphs and allocations.
  int64_t live;
  // Kernels, copies and fills that have not run.
  int64_t pending;
  int64_t allocations, launches;
  // An instruction counts for each warp that issues it, but for reading a parameter, which
  // on a card is an operand. The serial path adds up those of each
  // launch's busiest group, and the chain each launch's longest `Chain`. Sectors are the 32-byte
  // pieces that each warp's accesses touch. While they and the chain are counted, STAND_IN_TRACE in
  // the environment prints each launch.
  int64_t instructions, serial_path, chain, sectors, counts_sectors;
  int64_t memory_bytes, capability, newest_ptx;
  // The host's waits, and those of them that are for the whole device.
  int64_t waits, device_waits;
  int64_t used_bytes, peak_bytes, bytes_to_host;
  // With 1 or -1, each lane runs alone from one barrier to the next, from the first lane up or from
  // the last one down. It starts as STAND_IN_LANES in the environment, or else as 0.
  int64_t lane_order;
  // Only kernels whose names start with "check" run. This is for jobs too large to interpret.
  int64_t runs_only_checks;
  // Host memory counts as card 0's, and work runs at once. A CPU's tensors can then pose as CUDA's.
  int64_t takes_host_memory;
  // Until this is cleared, every wait fails.
  char fault[256];
  char failed[64];
};

#ifdef __cplusplus
extern "C" {
#endif
extern struct StandIn stand_in;
#ifdef __cplusplus
}
#endif

#endif
