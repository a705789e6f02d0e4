#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include "spy.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Spy spy;

void spy_behaves(void) {
  size_t first = offsetof(struct Spy, hides_f64);
  memset((char *)&spy + first, 0, sizeof spy - first);
}

void spy_counts(int64_t counts[5]) {
  counts[0] = spy.launches, counts[1] = spy.allocations, counts[2] = spy.waits;
  counts[3] = spy.bus_bytes, counts[4] = (int64_t)spy.most_items;
  spy.launches = spy.allocations = spy.waits = spy.bus_bytes = spy.most_items = 0;
}

void spy_sets_dry(bool is_dry) { spy.is_dry = is_dry; }

static void note_transfer(size_t bytes, cl_bool blocks) {
  spy.transfers++, spy.bus_bytes += bytes, spy.waits += blocks;
}

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

#define fails() (++spy.calls == spy.failing_call && (spy.failed = __func__))

#define STATUS(name, parameters, arguments, effect)                       \
  cl_int name parameters {                                                \
    cl_int status = fails() ? CL_OUT_OF_RESOURCES : REAL(name) arguments; \
    if (status == CL_SUCCESS) effect;                                     \
    return status;                                                        \
  }

#define CREATE(type, name, parameters, arguments, effect)    \
  type name parameters {                                     \
    if (fails()) return *status = CL_OUT_OF_RESOURCES, NULL; \
    type object = REAL(name) arguments;                      \
    if (object) spy.live_references++, effect;               \
    return object;                                           \
  }

#define OWNED(type, Name, is_compiled)                                   \
  STATUS(clRetain##Name, (type object), (object), spy.live_references++) \
  cl_int clRelease##Name(type object) {                                  \
    if (is_compiled && spy.builds_running) spy.overlaps_with_builds++;   \
    return spy.live_references--, REAL(clRelease##Name)(object);         \
  }

#define INFO(name, type, effect)                                                   \
  STATUS(name, (type object, cl_uint key, size_t size, void *value, size_t *used), \
         (object, key, size, value, used), effect)

#define NOTHING (void)0
#define EVENTS cl_uint waits, const cl_event *before, cl_event *event

static void log_launch(cl_kernel kernel) {
  const char *path = getenv("SPY_LOG");
  if (!path) return;
  cl_program program;
  cl_device_id device;
  char name[64], options[512];
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof program, &program, NULL);
  clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof device, &device, NULL);
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL);
  FILE *log = fopen(path, "a");
  fprintf(log, "%s %s\n", name, options);
  fclose(log);
}

static size_t largest_group(cl_kernel kernel) {
  cl_ulong local_bytes = 0;
  if (!getenv("SPY_KERNEL_GROUP")) return SIZE_MAX;
  REAL(clGetKernelWorkGroupInfo)
  (kernel, NULL, CL_KERNEL_LOCAL_MEM_SIZE, sizeof local_bytes, &local_bytes, NULL);
  return local_bytes > 1024 ? (size_t)atoi(getenv("SPY_KERNEL_GROUP")) : SIZE_MAX;
}

static void note_allocation(size_t size) {
  spy.allocations++, spy.allocated_bytes += size, spy.live_bytes += size;
  int64_t held = spy.live_bytes + spy.released_bytes;
  if (held > spy.most_held_bytes) spy.most_held_bytes = held;
}

#define BROKEN_DEVICE ((cl_device_id)&spy)

static void pose_as_a_gpu(cl_uint key, void *value, int units) {
  if (key == CL_DEVICE_TYPE) *(cl_device_type *)value = CL_DEVICE_TYPE_GPU;
  if (key == CL_DEVICE_MAX_COMPUTE_UNITS) *(cl_uint *)value = units;
  if (key == CL_DEVICE_HOST_UNIFIED_MEMORY) *(cl_bool *)value = CL_FALSE;
  if (key == CL_DEVICE_GLOBAL_MEM_SIZE) *(cl_ulong *)value = 80ul << 30;
}

static void edit_description(cl_uint key, size_t size, void *value) {
  if (value && getenv("SPY_UNITS")) pose_as_a_gpu(key, value, atoi(getenv("SPY_UNITS")));
  bool blanked = key == CL_DEVICE_NAME || key == CL_DEVICE_GLOBAL_MEM_CACHE_SIZE;
  if (value && blanked && getenv("SPY_NO_CACHE")) memset(value, 0, size);
  if (value && spy.hides_f64 && key == CL_DEVICE_DOUBLE_FP_CONFIG) memset(value, 0, size);
  char *extension =
      value && spy.hides_f64 && key == CL_DEVICE_EXTENSIONS ? strstr(value, "cl_khr_fp64") : NULL;
  if (extension) memset(extension, ' ', strlen("cl_khr_fp64"));
}

OWNED(cl_context, Context, false)
OWNED(cl_command_queue, CommandQueue, false)
OWNED(cl_program, Program, true)
OWNED(cl_kernel, Kernel, true)
OWNED(cl_event, Event, false)
INFO(clGetPlatformInfo, cl_platform_id, NOTHING)
INFO(clGetEventInfo, cl_event,
     spy.kills_kernels ? (void)(*(cl_int *)value = CL_OUT_OF_RESOURCES) : NOTHING)
INFO(clGetCommandQueueInfo, cl_command_queue, NOTHING)
INFO(clGetMemObjectInfo, cl_mem, NOTHING)
STATUS(clGetPlatformIDs, (cl_uint room, cl_platform_id *ids, cl_uint *count), (room, ids, count),
       NOTHING)
STATUS(clGetKernelWorkGroupInfo,
       (cl_kernel kernel, cl_device_id id, cl_uint key, size_t size, void *value, size_t *used),
       (kernel, id, key, size, value, used),
       *(size_t *)value > largest_group(kernel) ? *(size_t *)value = largest_group(kernel) : 0)
STATUS(clEnqueueCopyBuffer,
       (cl_command_queue queue, cl_mem from, cl_mem to, size_t at, size_t to_at, size_t size,
        EVENTS),
       (queue, from, to, at, to_at, size, waits, before, event), NOTHING)
STATUS(clEnqueueReadBuffer,
       (cl_command_queue queue, cl_mem mem, cl_bool blocks, size_t offset, size_t size, void *host,
        EVENTS),
       (queue, mem, blocks, offset, size, host, waits, before, event), note_transfer(size, blocks))
#define RECTANGLE                                                                            \
  const size_t *at, const size_t *host_at, const size_t *region, size_t pitch, size_t slice, \
      size_t host_pitch, size_t host_slice
#define PASS_RECTANGLE at, host_at, region, pitch, slice, host_pitch, host_slice
STATUS(clEnqueueReadBufferRect,
       (cl_command_queue queue, cl_mem mem, cl_bool blocks, RECTANGLE, void *host, EVENTS),
       (queue, mem, blocks, PASS_RECTANGLE, host, waits, before, event),
       note_transfer(region[0] * region[1], blocks))
STATUS(clFlush, (cl_command_queue queue), (queue), NOTHING)
STATUS(clFinish, (cl_command_queue queue), (queue), (spy.released_bytes = 0, spy.waits++))
CREATE(cl_context, clCreateContext,
       (const cl_context_properties *properties, cl_uint count, const cl_device_id *ids,
        void (*notify)(const char *, const void *, size_t, void *), void *data, cl_int *status),
       (properties, count, ids, notify, data, status), NOTHING)
CREATE(cl_command_queue, clCreateCommandQueue,
       (cl_context context, cl_device_id device, cl_command_queue_properties properties,
        cl_int *status),
       (context, device, properties, status), NOTHING)
CREATE(cl_mem, clCreateBuffer,
       (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status),
       (context, host &&spy.caches_host_memory ? CL_MEM_COPY_HOST_PTR : flags, size, host, status),
       flags &CL_MEM_USE_HOST_PTR ? NOTHING : note_allocation(size))
CREATE(cl_mem, clCreateSubBuffer,
       (cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
        cl_int *status),
       (parent, flags, type, region, status), NOTHING)
CREATE(cl_kernel, clCreateKernel, (cl_program program, const char *name, cl_int *status),
       (program, name, status), NOTHING)

STATUS(clRetainMemObject, (cl_mem mem), (mem), spy.live_references++)

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
                      cl_uint *count) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  int added = spy.adds_a_broken_device;
  if (added && ids) *ids++ = BROKEN_DEVICE, room--;
  cl_int status = REAL(clGetDeviceIDs)(platform, type, room, ids, count);
  if (count) *count += added;
  return status;
}

cl_int clGetDeviceInfo(cl_device_id id, cl_uint key, size_t size, void *value, size_t *used) {
  if (id == BROKEN_DEVICE || fails()) return CL_OUT_OF_RESOURCES;
  for (int i = 0; i < 2; i++) {
    if (spy.claims[i].key != key) continue;
    if (value) memcpy(value, spy.claims[i].value, spy.claims[i].size);
    if (used) *used = spy.claims[i].size;
    return CL_SUCCESS;
  }
  cl_int status = REAL(clGetDeviceInfo)(id, key, size, value, used);
  if (status == CL_SUCCESS) edit_description(key, size, value);
  return status;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *ids,
                      const char *options, void (*notify)(cl_program, void *), void *data) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  if (spy.builds_running++) spy.overlaps_with_builds++;
  if (spy.during_build) spy.during_build();
  char with_names[1024];
  snprintf(with_names, sizeof with_names, "%s%s", options,
           spy.refuses_null_buffers ? " -cl-kernel-arg-info" : "");
  cl_int status = REAL(clBuildProgram)(program, count, ids, with_names, notify, data);
  spy.builds_running--;
  return status && spy.build_failure ? spy.build_failure : status;
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  if (spy.refuses_null_buffers && size == sizeof(cl_mem) && !*(const cl_mem *)value) {
    cl_kernel_arg_address_qualifier space;
    if (clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space, &space,
                           NULL) ||
        space == CL_KERNEL_ARG_ADDRESS_GLOBAL)
      return CL_INVALID_MEM_OBJECT;
  }
  return REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *all, const size_t *group,
                              EVENTS) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  if (*group > largest_group(kernel)) return CL_INVALID_WORK_GROUP_SIZE;
  if (spy.room_at_launch && spy.live_bytes > spy.room_at_launch)
    return CL_MEM_OBJECT_ALLOCATION_FAILURE;
  cl_int status = spy.is_dry || spy.kills_kernels
                      ? clEnqueueMarkerWithWaitList(queue, 0, NULL, event)
                      : REAL(clEnqueueNDRangeKernel)(queue, kernel, rank, offset, all, group, waits,
                                                     before, event);
  if (status != CL_SUCCESS) return status;
  log_launch(kernel);
  spy.launches++, spy.live_references += event != NULL, spy.items += *all;
  if (*all > spy.most_items) spy.most_items = *all;
  return status;
}

// Oclgrind keeps a record of which bytes are initialised. A new buffer inherits a freed one's, and
// a write cuts it to the write's length. So here nothing is freed, and buffers are written whole.
cl_int clReleaseMemObject(cl_mem mem) {
  size_t size = 0;
  cl_mem_flags flags = 0;
  REAL(clGetMemObjectInfo)(mem, CL_MEM_SIZE, sizeof size, &size, NULL);
  REAL(clGetMemObjectInfo)(mem, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
  if (!(flags & CL_MEM_USE_HOST_PTR)) spy.live_bytes -= size, spy.released_bytes += size;
  spy.live_references--;
  return getenv("SPY_OCLGRIND") ? CL_SUCCESS : REAL(clReleaseMemObject)(mem);
}

static cl_int write_whole(cl_command_queue queue, cl_mem mem, size_t offset, const char *host,
                          size_t length, size_t count, size_t pitch) {
  size_t whole;
  REAL(clGetMemObjectInfo)(mem, CL_MEM_SIZE, sizeof whole, &whole, NULL);
  char *bytes = malloc(whole);
  REAL(clEnqueueReadBuffer)(queue, mem, CL_TRUE, 0, whole, bytes, 0, NULL, NULL);
  for (size_t i = 0; i < count; i++) memcpy(bytes + offset + i * length, host + i * pitch, length);
  cl_int status = REAL(clEnqueueWriteBuffer)(queue, mem, CL_TRUE, 0, whole, bytes, 0, NULL, NULL);
  free(bytes);
  return status;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocks, size_t offset,
                            size_t size, const void *host, EVENTS) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  note_transfer(size, blocks);
  if (getenv("SPY_OCLGRIND")) return write_whole(queue, mem, offset, host, size, 1, 0);
  return REAL(clEnqueueWriteBuffer)(queue, mem, blocks, offset, size, host, waits, before, event);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem mem, cl_bool blocks, RECTANGLE,
                                const void *host, EVENTS) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  note_transfer(region[0] * region[1], blocks);
  if (getenv("SPY_OCLGRIND"))
    return write_whole(queue, mem, at[0], host, region[0], region[1], host_pitch);
  return REAL(clEnqueueWriteBufferRect)(queue, mem, blocks, PASS_RECTANGLE, host, waits, before,
                                        event);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **texts,
                                     const size_t *sizes, cl_int *status) {
  if (count != 1 || fails()) return *status = CL_OUT_OF_RESOURCES, NULL;
  const char *old = getenv("SPY_OLD");
  char *source = strndup(texts[0], sizes[0]), *found = old ? strstr(source, old) : NULL;
  if (found) *found = 0;
  const char *parts[] = {source, getenv("SPY_NEW"), found ? found + strlen(old) : NULL};
  cl_program program = REAL(clCreateProgramWithSource)(context, found ? 3 : 1, parts, NULL, status);
  free(source);
  spy.live_references += program != NULL;
  return program;
}
