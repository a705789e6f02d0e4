// The stand-in's cards and contexts, and what every function of its driver does first.

#include "driver.h"

#include <dlfcn.h>

#include <cstring>
#include <mutex>

StandIn stand_in = [] {
  StandIn all = {};
  all.failing_code = CUDA_ERROR_UNKNOWN, all.memory_bytes = 1ll << 30;
  all.capability = 90, all.newest_ptx = 80;
  all.lane_order = atoi(getenv("STAND_IN_LANES") ?: "0");
  return all;
}();

namespace {

// Never destroyed, since other exit handlers may still call.
std::mutex &mutex = *new std::mutex;
CUctx_st contexts[2] = {{0, 0}, {1, 0}};
bool is_initialised;

thread_local CUcontext stack[16];
thread_local int depth;

}  // namespace

CUcontext current() {
  require(depth && stack[depth - 1] && stack[depth - 1]->references, CUDA_ERROR_INVALID_CONTEXT);
  return stack[depth - 1];
}

CUcontext primary_context(int card) { return contexts + card; }

CUresult entry(const char *name, Kind kind, const std::function<void()> &body) {
  std::lock_guard lock(mutex);
  if (!is_initialised && kind != NEEDS_NO_INIT) return CUDA_ERROR_NOT_INITIALIZED;
  const bool fails = ++stand_in.calls == stand_in.failing_call;
  try {
    if (!fails || kind == GIVES_BACK) body();
  } catch (CUresult code) {
    return code;
  }
  if (fails) snprintf(stand_in.failed, sizeof stand_in.failed, "%s", name);
  return fails ? CUresult(stand_in.failing_code) : CUDA_SUCCESS;
}

ENTRY(NEEDS_NO_INIT, cuInit, (unsigned flags), {
  require(!flags, CUDA_ERROR_INVALID_VALUE);
  is_initialised = true;
})
ENTRY(NEEDS_NO_INIT, cuDriverGetVersion, (int *version), *version = CUDA_VERSION)
ENTRY(PLAIN, cuDeviceGetCount, (int *count), *count = 2)
ENTRY(PLAIN, cuDeviceGet, (CUdevice * device, int card), {
  require(card == 0 || card == 1, CUDA_ERROR_INVALID_DEVICE);
  *device = card;
})
ENTRY(PLAIN, cuDeviceGetName, (char *name, int size, CUdevice), snprintf(name, size, "Stand-in"))
ENTRY(PLAIN, cuDeviceTotalMem, (size_t * bytes, CUdevice), *bytes = stand_in.memory_bytes)
ENTRY(PLAIN, cuDeviceGetAttribute, (int *value, CUdevice_attribute attribute, CUdevice), {
  *value =
      std::map<int, int>{
          {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, atoi(getenv("STAND_IN_UNITS") ?: "4")},
          {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, stand_in.capability / 10},
          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, stand_in.capability % 10},
      }
          .at(attribute);
})

ENTRY(PLAIN, cuDevicePrimaryCtxRetain, (CUcontext * context, CUdevice card),
      (*context = contexts + card)->references++, stand_in.live++)
ENTRY(GIVES_BACK, cuDevicePrimaryCtxRelease, (CUdevice card), contexts[card].references--,
      stand_in.live--)
ENTRY(PLAIN, cuCtxPushCurrent, (CUcontext context), stack[depth++] = context)
ENTRY(GIVES_BACK, cuCtxPopCurrent, (CUcontext * context), *context = current(), depth--)
ENTRY(PLAIN, cuCtxGetCurrent, (CUcontext * context), *context = depth ? stack[depth - 1] : nullptr)

CUresult cuGetErrorName(CUresult code, const char **name) {
#define NAMED(each) code == each ? #each:
  *name = NAMED(CUDA_ERROR_OUT_OF_MEMORY) NAMED(CUDA_ERROR_ILLEGAL_ADDRESS)
      NAMED(CUDA_ERROR_INVALID_CONTEXT) NAMED(CUDA_ERROR_INVALID_HANDLE) nullptr;
  return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// NVIDIA's own bindings find every function this way.
CUresult cuGetProcAddress(const char *name, void **function, int, cuuint64_t,
                          CUdriverProcAddressQueryResult *) {
  static void *self = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  *function = dlsym(self, (std::string(name) + "_v2").c_str()) ?: dlsym(self, name);
  return CUDA_SUCCESS;
}
