// What the parts of the stand-in's driver share. stand_in.h says how it is stricter than NVIDIA's.
#ifndef DRIVER_H
#define DRIVER_H

#include <cuda.h>

#include <functional>
#include <memory>

#include "machine.h"
#include "stand_in.h"

struct CUctx_st {
  int card, references;
};

inline void require(bool holds, CUresult code) {
  if (!holds) throw code;
}

// ---- driver.cc

CUcontext current();
CUcontext primary_context(int card);

enum Kind { PLAIN, GIVES_BACK, NEEDS_NO_INIT };

// Runs the body of a driver function under the one lock. The body throws its error code.
CUresult entry(const char *name, Kind kind, const std::function<void()> &body);

#define ENTRY(kind, name, parameters, ...)           \
  CUresult name parameters {                         \
    return entry(#name, kind, [&] { __VA_ARGS__; }); \
  }

// ---- streams.cc

// An allocation or a free takes a card no time, so it is not counted as pending.
enum Effort { WORK, ALLOCATION, FREE };

// Puts `work` on the stream, or into the graph that the stream captures.
void enqueue(CUstream stream, Effort effort, std::function<void()> work);
bool is_capturing(CUstream stream);

// For a call that cuda.h names "potentially unsafe". If a capture forbids it to this thread, it
// fails, and so does that capture.
void expect_no_capture();

#endif
