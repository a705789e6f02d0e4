// The stand-in's side of NVIDIA's cuda.h. stand_in.h says how it is stricter.

#include <cuda.h>
#include <dlfcn.h>

#include <cstring>
#include <functional>
#include <memory>
#include <mutex>
#include <set>

#include "machine.h"
#include "stand_in.h"

StandIn stand_in = [] {
  StandIn all = {};
  all.failing_code = CUDA_ERROR_UNKNOWN, all.memory_bytes = 1ll << 30;
  all.capability = 90, all.newest_ptx = 80;
  return all;
}();

struct Command {
  std::vector<std::shared_ptr<Command>> after;
  std::function<void()> work;
};

struct CUctx_st {
  int card, references;
};

struct CUstream_st {
  CUcontext context;
  // It keeps in order with the legacy stream.
  bool blocks;
  std::shared_ptr<Command> last;
};

struct CUevent_st {
  CUcontext context;
  std::shared_ptr<Command> last;
};

struct CUfunc_st {
  CUcontext context;
  std::shared_ptr<Kernel> kernel;
};

struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};

namespace {

struct Allocation {
  int card;
  Window window;
};

// Never destroyed, since other exit handlers may still call.
struct Everything {
  std::mutex mutex;
  CUctx_st contexts[2] = {{0, 0}, {1, 0}};
  CUstream_st legacy[2] = {{contexts, true, nullptr}, {contexts + 1, true, nullptr}};
  std::set<CUstream> streams{legacy, legacy + 1};
  // The last commands of destroyed streams.
  std::vector<std::shared_ptr<Command>> orphans;
  std::map<uint64_t, Allocation> allocations;
  // No address is the host's, and none comes twice.
  uint64_t next_address = 1ull << 50;
  int64_t used_bytes = 0;
} &all = *new Everything;

thread_local CUcontext stack[16];
thread_local int depth;

void require(bool holds, CUresult code) {
  if (!holds) throw code;
}

CUcontext current() {
  require(depth && stack[depth - 1] && stack[depth - 1]->references, CUDA_ERROR_INVALID_CONTEXT);
  return stack[depth - 1];
}

CUstream resolve(CUstream stream) {
  thread_local CUstream own[2];
  if (!stream || stream == CU_STREAM_LEGACY) return all.legacy + current()->card;
  if (stream == CU_STREAM_PER_THREAD) {
    CUstream &mine = own[current()->card];
    if (!mine) all.streams.insert(mine = new CUstream_st{current(), true, nullptr});
    return mine;
  }
  require(all.streams.count(stream), CUDA_ERROR_INVALID_HANDLE);
  return stream;
}

std::shared_ptr<Command> enqueue(CUstream handle, std::function<void()> work = nullptr) {
  CUstream stream = resolve(handle), legacy = all.legacy + stream->context->card;
  require(stream->context == current(), CUDA_ERROR_INVALID_CONTEXT);
  auto command = std::make_shared<Command>(Command{{}, work});
  for (CUstream other : all.streams)
    if (other == stream || (other->context == stream->context && other->blocks && stream->blocks &&
                            (other == legacy || stream == legacy)))
      command->after.push_back(other->last);
  stand_in.pending += bool(work);
  return stream->last = command;
}

void wait_for(std::shared_ptr<Command> goal) {
  for (std::vector<std::shared_ptr<Command>> path{goal}; !path.empty();) {
    const auto command = path.back();
    if (command && !command->after.empty()) {
      path.push_back(command->after.back()), command->after.pop_back();
      continue;
    }
    path.pop_back();
    if (!command || !command->work) continue;
    try {
      if (!*stand_in.fault) command->work();
    } catch (const Fault &fault) {
      snprintf(stand_in.fault, sizeof stand_in.fault, "%s", fault.what());
      fprintf(stderr, "libcuda's stand-in: %s\n", fault.what());
    }
    command->work = nullptr, stand_in.pending--;
  }
}

void expect_no_fault() { require(!*stand_in.fault, CUDA_ERROR_ILLEGAL_ADDRESS); }

uint8_t *bytes_at(int card, CUdeviceptr address, size_t size) {
  const Window window = find_allocation(card, address, size);
  return window.bytes + (address - window.first);
}

void copy(CUDA_MEMCPY2D sides, CUstream stream) {
  require(std::max(sides.srcPitch, sides.dstPitch) <= INT32_MAX, CUDA_ERROR_INVALID_VALUE);
  enqueue(stream, [sides, card = current()->card] {
    for (size_t row = 0, width = sides.WidthInBytes; row < sides.Height; row++) {
      const size_t from = row * sides.srcPitch, to = row * sides.dstPitch;
      if (sides.srcMemoryType == CU_MEMORYTYPE_HOST)
        memcpy(bytes_at(card, sides.dstDevice + to, width), (char *)sides.srcHost + from, width);
      else
        memcpy((char *)sides.dstHost + to, bytes_at(card, sides.srcDevice + from, width), width);
    }
  });
}

void copy(CUmemorytype from, const void *host, CUdeviceptr device, size_t size, CUstream stream) {
  CUDA_MEMCPY2D sides = {};
  sides.srcMemoryType = from, sides.WidthInBytes = size, sides.Height = 1;
  sides.srcHost = sides.dstHost = (void *)host, sides.srcDevice = sides.dstDevice = device;
  copy(sides, stream);
}

enum Kind { PLAIN, GIVES_BACK };

template <class Body>
CUresult entry(const char *name, Kind kind, Body body) {
  std::lock_guard lock(all.mutex);
  const bool fails = ++stand_in.calls == stand_in.failing_call;
  try {
    if (!fails || kind == GIVES_BACK) body();
  } catch (CUresult code) {
    return code;
  }
  if (fails) snprintf(stand_in.failed, sizeof stand_in.failed, "%s", name);
  return fails ? CUresult(stand_in.failing_code) : CUDA_SUCCESS;
}

}  // namespace

Window find_allocation(int card, uint64_t address, uint64_t size) {
  auto place = all.allocations.upper_bound(address);
  if (place == all.allocations.begin() || (--place)->second.card != card ||
      address - place->first + size > place->second.window.size)
    throw Fault("an access is outside every allocation of its card");
  return place->second.window;
}

#define ENTRY(kind, name, parameters, ...)           \
  CUresult name parameters {                         \
    return entry(#name, kind, [&] { __VA_ARGS__; }); \
  }

ENTRY(PLAIN, cuInit, (unsigned flags), require(!flags, CUDA_ERROR_INVALID_VALUE))
ENTRY(PLAIN, cuDriverGetVersion, (int *version), *version = CUDA_VERSION)
ENTRY(PLAIN, cuDeviceGetCount, (int *count), *count = 2)
ENTRY(PLAIN, cuDeviceGet, (CUdevice * device, int card), {
  require(card == 0 || card == 1, CUDA_ERROR_INVALID_DEVICE);
  *device = card;
})
ENTRY(PLAIN, cuDeviceGetName, (char *name, int size, CUdevice), snprintf(name, size, "Stand-in"))
ENTRY(PLAIN, cuDeviceTotalMem, (size_t * bytes, CUdevice), *bytes = 1ull << 30)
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
      (*context = all.contexts + card)->references++, stand_in.live++)
ENTRY(GIVES_BACK, cuDevicePrimaryCtxRelease, (CUdevice card), all.contexts[card].references--,
      stand_in.live--)
ENTRY(PLAIN, cuCtxPushCurrent, (CUcontext context), stack[depth++] = context)
ENTRY(GIVES_BACK, cuCtxPopCurrent, (CUcontext * context), *context = current(), depth--)
ENTRY(PLAIN, cuCtxGetCurrent, (CUcontext * context), *context = depth ? stack[depth - 1] : nullptr)
ENTRY(PLAIN, cuCtxSynchronize, (), {
  for (auto stream = all.streams.rbegin(); stream != all.streams.rend(); stream++)
    if ((*stream)->context == current()) wait_for((*stream)->last);
  for (; !all.orphans.empty(); all.orphans.pop_back()) wait_for(all.orphans.back());
  expect_no_fault();
})

ENTRY(PLAIN, cuMemAlloc, (CUdeviceptr * address, size_t size), {
  require(size, CUDA_ERROR_INVALID_VALUE);
  require(all.used_bytes + int64_t(size) <= stand_in.memory_bytes, CUDA_ERROR_OUT_OF_MEMORY);
  all.allocations[all.next_address] = {current()->card, {all.next_address, size, nullptr}};
  uint8_t *bytes = all.allocations[all.next_address].window.bytes = new uint8_t[size];
  memset(bytes, 0xa5, std::min<size_t>(size, 1 << 24));
  *address = all.next_address, all.next_address += (size + 511) / 256 * 256;
  all.used_bytes += size, stand_in.live++, stand_in.allocations++;
})
ENTRY(GIVES_BACK, cuMemFree, (CUdeviceptr address), {
  require(all.allocations.count(address), CUDA_ERROR_INVALID_VALUE);
  require(all.allocations[address].card == current()->card, CUDA_ERROR_INVALID_CONTEXT);
  const Window window = all.allocations.extract(address).mapped().window;
  delete[] window.bytes;
  all.used_bytes -= window.size, stand_in.live--;
})
ENTRY(PLAIN, cuPointerGetAttribute, (void *card, CUpointer_attribute attribute, CUdeviceptr at), {
  auto place = all.allocations.upper_bound(at);
  require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && place-- != all.allocations.begin() &&
              at - place->first < place->second.window.size,
          CUDA_ERROR_INVALID_VALUE);
  *(int *)card = place->second.card;
})
ENTRY(PLAIN, cuMemcpyHtoDAsync, (CUdeviceptr to, const void *from, size_t size, CUstream stream),
      copy(CU_MEMORYTYPE_HOST, from, to, size, stream))
ENTRY(PLAIN, cuMemcpyDtoHAsync, (void *to, CUdeviceptr from, size_t size, CUstream stream),
      copy(CU_MEMORYTYPE_DEVICE, to, from, size, stream))
ENTRY(PLAIN, cuMemcpy2DAsync, (const CUDA_MEMCPY2D *sides, CUstream stream), copy(*sides, stream))

ENTRY(PLAIN, cuModuleLoadDataEx,
      (CUmodule * module, const void *text, unsigned count, CUjit_option *options, void **values), {
        const char *version = strstr((const char *)text, ".version ");
        require(10 * atof(version + 9) <= stand_in.newest_ptx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        auto made = std::make_unique<CUmod_st>();
        try {
          for (auto &[name, kernel] : parse((const char *)text))
            made->functions[name] = {current(), std::make_shared<Kernel>(std::move(kernel))};
        } catch (const Fault &fault) {
          if (count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER)
            snprintf((char *)values[0], (size_t)values[1], "%s", fault.what());
          throw CUDA_ERROR_INVALID_PTX;
        }
        *module = made.release(), stand_in.live++;
      })
ENTRY(GIVES_BACK, cuModuleUnload, (CUmodule module), delete module, stand_in.live--)
ENTRY(PLAIN, cuModuleGetFunction, (CUfunction * function, CUmodule module, const char *name), {
  require(module->functions.count(name), CUDA_ERROR_NOT_FOUND);
  *function = &module->functions[name];
})
ENTRY(PLAIN, cuLaunchKernel,
      (CUfunction function, unsigned groups, unsigned y, unsigned z, unsigned threads,
       unsigned rows, unsigned planes, unsigned shared, CUstream stream, void **listed,
       void **extra),
      {
        require(function->context == current(), CUDA_ERROR_INVALID_CONTEXT);
        require(groups - 1 < INT32_MAX && y * z * rows * planes == 1 && !shared && !listed &&
                    extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
                    extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END &&
                    *(size_t *)extra[3] == function->kernel->parameter_bytes,
                CUDA_ERROR_INVALID_VALUE);
        std::vector parameters((uint8_t *)extra[1], (uint8_t *)extra[1] + *(size_t *)extra[3]);
        const std::weak_ptr<Kernel> loaded = function->kernel;
        enqueue(stream, [=, card = current()->card]() mutable {
          const auto kernel = loaded.lock();
          if (!kernel) throw Fault("a module was unloaded under pending work");
          try {
            const StandIn before = stand_in;
            run(*kernel, card, groups, threads, parameters);
            if (stand_in.counts_sectors && getenv("STAND_IN_TRACE"))
              printf("  %s: %u groups, %ld instructions, a path of %ld, %ld sectors\n",
                     kernel->name.c_str(), groups, stand_in.instructions - before.instructions,
                     stand_in.serial_path - before.serial_path, stand_in.sectors - before.sectors),
                  fflush(stdout);
          } catch (const Fault &fault) {
            throw Fault(kernel->name + ": " + fault.what());
          }
        });
        stand_in.launches++;
      })

ENTRY(PLAIN, cuStreamCreate, (CUstream * stream, unsigned flags), {
  all.streams.insert(*stream =
                         new CUstream_st{current(), flags != CU_STREAM_NON_BLOCKING, nullptr});
  stand_in.live++;
})
ENTRY(GIVES_BACK, cuStreamDestroy, (CUstream stream), {
  all.orphans.push_back(resolve(stream)->last), all.streams.erase(stream), stand_in.live--;
  delete stream;
})
ENTRY(PLAIN, cuStreamGetCtx, (CUstream stream, CUcontext *context),
      *context = resolve(stream)->context)
ENTRY(PLAIN, cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
      *status = CUstreamCaptureStatus(resolve(stream) == stand_in.capturing))
ENTRY(PLAIN, cuStreamSynchronize, (CUstream stream), wait_for(enqueue(stream)), expect_no_fault())
ENTRY(PLAIN, cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned),
      enqueue(stream)->after.push_back(event->last))

ENTRY(PLAIN, cuEventCreate, (CUevent * event, unsigned),
      *event = new CUevent_st{current(), nullptr}, stand_in.live++)
ENTRY(GIVES_BACK, cuEventDestroy, (CUevent event), delete event, stand_in.live--)
ENTRY(PLAIN, cuEventRecord, (CUevent event, CUstream stream), {
  require(event->context == resolve(stream)->context, CUDA_ERROR_INVALID_HANDLE);
  event->last = enqueue(stream);
})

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
