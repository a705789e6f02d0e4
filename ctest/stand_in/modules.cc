// The stand-in's modules and launches, within the limits that every card from sm_75 on has.

#include <cstring>

#include "driver.h"

struct CUfunc_st {
  CUcontext context;
  std::shared_ptr<Kernel> kernel;
};

struct CUmod_st {
  std::map<std::string, CUfunc_st> functions;
};

namespace {

constexpr unsigned MOST_THREADS = 1024, MOST_SHARED_BYTES = 48 << 10, MOST_PARAMETER_BYTES = 4096;

std::unique_ptr<CUmod_st> load(const char *text) {
  auto module = std::make_unique<CUmod_st>();
  for (auto &[name, kernel] : parse(text)) {
    if (kernel.shared_bytes > MOST_SHARED_BYTES) throw Fault(name + " has too much shared memory");
    if (kernel.parameter_bytes > MOST_PARAMETER_BYTES)
      throw Fault(name + " has too many parameters");
    module->functions[name] = {current(), std::make_shared<Kernel>(std::move(kernel))};
  }
  return module;
}

void run_and_trace(const Kernel &kernel, int card, unsigned groups, unsigned threads,
                   std::vector<uint8_t> &parameters) {
  if (stand_in.runs_only_checks && kernel.name.rfind("check", 0) != 0) return;
  const StandIn before = stand_in;
  try {
    run(kernel, card, groups, threads, parameters);
  } catch (const Fault &fault) {
    throw Fault(kernel.name + ": " + fault.what());
  }
  if (!stand_in.counts_sectors || !getenv("STAND_IN_TRACE")) return;
  printf("  %s: %u groups, %ld instructions, a path of %ld, a chain of %ld, %ld sectors\n",
         kernel.name.c_str(), groups, stand_in.instructions - before.instructions,
         stand_in.serial_path - before.serial_path, stand_in.chain - before.chain,
         stand_in.sectors - before.sectors);
  fflush(stdout);
}

}  // namespace

ENTRY(PLAIN, cuModuleLoadDataEx,
      (CUmodule * module, const void *text, unsigned count, CUjit_option *options, void **values), {
        expect_no_capture();
        const char *version = strstr((const char *)text, ".version ");
        require(10 * atof(version + 9) <= stand_in.newest_ptx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        try {
          *module = load((const char *)text).release();
        } catch (const Fault &fault) {
          if (count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER)
            snprintf((char *)values[0], (size_t)values[1], "%s", fault.what());
          throw CUDA_ERROR_INVALID_PTX;
        }
        stand_in.live++;
      })
ENTRY(GIVES_BACK, cuModuleUnload, (CUmodule module), {
  expect_no_capture();
  delete module;
  stand_in.live--;
})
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
        require(groups - 1 < INT32_MAX && threads - 1 < MOST_THREADS, CUDA_ERROR_INVALID_VALUE);
        // A card takes more than this, which is all that the interpreter does.
        require(threads % LANES == 0 && y * z * rows * planes == 1 && !shared && !listed &&
                    extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER &&
                    extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END &&
                    *(size_t *)extra[3] == function->kernel->parameter_bytes,
                CUDA_ERROR_INVALID_VALUE);
        std::vector parameters((uint8_t *)extra[1], (uint8_t *)extra[1] + *(size_t *)extra[3]);
        const std::weak_ptr<Kernel> loaded = function->kernel;
        enqueue(stream, WORK, [=, card = current()->card]() mutable {
          const auto kernel = loaded.lock();
          if (!kernel) throw Fault("a module was unloaded under pending work");
          run_and_trace(*kernel, card, groups, threads, parameters);
        });
        stand_in.launches++;
      })
