// The controls of the stand-in for libcuda.so.1. It has two cards.
//
// It is stricter than NVIDIA's driver. No work runs until something waits, and then only what must.
// A kernel or a copy fails on an access outside an allocation of its card or off its alignment,
// and a call on a wrong current context.
#ifndef STAND_IN_H
#define STAND_IN_H

#include <stdint.h>

struct StandIn {
  // The call with that number fails with that code. A call that gives something back still does so.
  int64_t calls, failing_call, failing_code;
  // Contexts, streams, events, modules and allocations.
  int64_t live;
  // Commands that have not run.
  int64_t pending;
  int64_t allocations, launches;
  // An instruction counts for each warp that issues it, but for reading a parameter, which
  // on a card is an operand. The serial path adds up those of each
  // launch's busiest group. Sectors are the 32-byte pieces that each warp's accesses touch. While
  // they are counted, STAND_IN_TRACE in the environment prints each launch.
  int64_t instructions, serial_path, sectors, counts_sectors;
  int64_t memory_bytes, capability, newest_ptx;
  // The stream that captures a graph.
  void *capturing;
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
