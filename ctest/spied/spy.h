// Stands between rowcl and the OpenCL loader, when OPENCL_DYLIB_PATH names it.
//
// SPY_LOG=file            appends the build options and the name of each kernel that is made
// SPY_OLD=a  SPY_NEW=b    replaces a by b in kernel sources
// SPY_OCLGRIND=1          spares Oclgrind two causes of false reports
// SPY_NO_CACHE=1          shows a nameless device without a cache, on which all outputs stream
#ifndef SPY_H
#define SPY_H

#include <stdbool.h>
#include <stdint.h>

extern struct Spy {
  // The call with this number fails. Releases are not numbered, and never fail.
  int64_t calls, failing_call;
  const char *failed;
  int64_t live_references, allocations, allocated_bytes, launches, transfers;
  bool hides_f64;
} spy;

#endif
