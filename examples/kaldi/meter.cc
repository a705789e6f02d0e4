// Preloaded first, this counts and times the methods of cu_matrix.cc, whoever provides them. At
// exit it prints a line for each: "meter", its name, its calls, their seconds, and the library.

#include <dlfcn.h>

#include <cstdio>

#include "base/timer.h"
#include "cudamatrix/cu-array.h"
#include "cudamatrix/cu-matrix.h"

namespace kaldi {
namespace {

class Meter {
 public:
  // It is made inside a method, whose symbol it looks up in the next library.
  __attribute__((noinline)) explicit Meter(const char *name) : name_(name) {
    Dl_info caller;
    dladdr(__builtin_return_address(0), &caller);
    next_ = dlsym(RTLD_NEXT, caller.dli_sname);
  }

  ~Meter() {
    Dl_info provider;
    dladdr(next_, &provider);
    fprintf(stderr, "meter %s %d %f %s\n", name_, calls_, seconds_, provider.dli_fname);
  }

  template <typename... Arguments>
  void Call(Arguments... arguments) {
    Timer timer;
    reinterpret_cast<void (*)(Arguments...)>(next_)(arguments...);
    calls_++, seconds_ += timer.Elapsed();
  }

 private:
  const char *name_;
  void *next_;
  int calls_ = 0;
  double seconds_ = 0;
};

}  // namespace

using Matrices = CuMatrixBase<float>;
using Indexes = CuArrayBase<MatrixIndexT>;

#define METERED(name, parameters, ...) \
  template <>                          \
  void Matrices::name parameters {     \
    static Meter meter(#name);         \
    meter.Call(this, __VA_ARGS__);     \
  }

// clang-format off
METERED(CopyRows, (const Matrices &src, const Indexes &at), &src, &at)
METERED(CopyRows, (const CuArrayBase<const float *> &src), &src)
METERED(AddRows, (float alpha, const Matrices &src, const Indexes &at), alpha, &src, &at)
METERED(AddRows, (float alpha, const CuArrayBase<const float *> &src), alpha, &src)
METERED(MulRows, (const Matrices &src, const Indexes &at), &src, &at)
METERED(CopyToRows, (const CuArrayBase<float *> &dst) const, &dst)
METERED(AddToRows, (float alpha, const Indexes &at, Matrices *dst) const, alpha, &at, dst)
METERED(AddToRows, (float alpha, const CuArrayBase<float *> &dst) const, alpha, &dst)
METERED(CopyCols, (const Matrices &src, const Indexes &at), &src, &at)
METERED(AddCols, (const Matrices &src, const Indexes &at), &src, &at)
METERED(AddRowRanges, (const Matrices &src, const CuArrayBase<Int32Pair> &at), &src, &at)
METERED(SumColumnRanges, (const Matrices &src, const CuArrayBase<Int32Pair> &at), &src, &at)
// clang-format on

}  // namespace kaldi
