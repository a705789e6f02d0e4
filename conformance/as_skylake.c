// Preloaded into Mesa, this tells its LLVM that the processor is a Skylake.
//
// On processors whose gathers are slow, such as AMD's Zen 3, LLVM turns each gather into a branch
// for every lane. llvmpipe's kernels have hundreds of gathers, and then take far longer to
// compile. Mesa still asks the real processor which vector instructions it has.

#include <stddef.h>

typedef struct {
  const char *text;
  size_t length;
} StringRef;

// The symbol is that of llvm::sys::getHostCPUName.
StringRef host_cpu_name(void) __asm__("_ZN4llvm3sys14getHostCPUNameEv");

StringRef host_cpu_name(void) { return (StringRef){"skylake", sizeof "skylake" - 1}; }
