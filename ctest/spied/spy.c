#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include "spy.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Spy spy;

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

#define OWNED(type, Name)                                                \
  STATUS(clRetain##Name, (type object), (object), spy.live_references++) \
  cl_int clRelease##Name(type object) {                                  \
    return spy.live_references--, REAL(clRelease##Name)(object);         \
  }

#define INFO(name, type, effect)                                                   \
  STATUS(name, (type object, cl_uint key, size_t size, void *value, size_t *used), \
         (object, key, size, value, used), effect)

#define NOTHING (void)0
#define EVENTS cl_uint waits, const cl_event *before, cl_event *event

static void log_kernel(cl_program program, const char *name) {
  const char *path = getenv("SPY_LOG");
  if (!path) return;
  cl_device_id device;
  char options[512];
  clGetProgramInfo(program, CL_PROGRAM_DEVICES, sizeof device, &device, NULL);
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_OPTIONS, sizeof options, options, NULL);
  FILE *log = fopen(path, "a");
  fprintf(log, "%s %s\n", name, options);
  fclose(log);
}

static void edit_description(cl_uint key, size_t size, void *value) {
  bool blanked = key == CL_DEVICE_NAME || key == CL_DEVICE_GLOBAL_MEM_CACHE_SIZE;
  if (value && blanked && getenv("SPY_NO_CACHE")) memset(value, 0, size);
  if (value && spy.hides_f64 && key == CL_DEVICE_DOUBLE_FP_CONFIG) memset(value, 0, size);
  char *extension =
      value && spy.hides_f64 && key == CL_DEVICE_EXTENSIONS ? strstr(value, "cl_khr_fp64") : NULL;
  if (extension) memset(extension, ' ', strlen("cl_khr_fp64"));
}

OWNED(cl_context, Context)
OWNED(cl_command_queue, CommandQueue)
OWNED(cl_program, Program)
OWNED(cl_kernel, Kernel)
INFO(clGetPlatformInfo, cl_platform_id, NOTHING)
INFO(clGetDeviceInfo, cl_device_id, edit_description(key, size, value))
INFO(clGetCommandQueueInfo, cl_command_queue, NOTHING)
INFO(clGetMemObjectInfo, cl_mem, NOTHING)
STATUS(clGetPlatformIDs, (cl_uint room, cl_platform_id *ids, cl_uint *count), (room, ids, count),
       NOTHING)
STATUS(clGetDeviceIDs,
       (cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *ids,
        cl_uint *count),
       (platform, type, room, ids, count), NOTHING)
STATUS(clBuildProgram,
       (cl_program program, cl_uint count, const cl_device_id *ids, const char *options,
        void (*notify)(cl_program, void *), void *data),
       (program, count, ids, options, notify, data), NOTHING)
STATUS(clSetKernelArg, (cl_kernel kernel, cl_uint index, size_t size, const void *value),
       (kernel, index, size, value), NOTHING)
STATUS(clEnqueueNDRangeKernel,
       (cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
        const size_t *all, const size_t *group, EVENTS),
       (queue, kernel, rank, offset, all, group, waits, before, event), spy.launches++)
STATUS(clEnqueueReadBuffer,
       (cl_command_queue queue, cl_mem mem, cl_bool blocks, size_t offset, size_t size, void *host,
        EVENTS),
       (queue, mem, blocks, offset, size, host, waits, before, event), spy.transfers++)
STATUS(clFlush, (cl_command_queue queue), (queue), NOTHING)
STATUS(clFinish, (cl_command_queue queue), (queue), NOTHING)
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
       (context, flags, size, host, status),
       flags &CL_MEM_USE_HOST_PTR ? 0 : (spy.allocations++, spy.allocated_bytes += size))
CREATE(cl_mem, clCreateSubBuffer,
       (cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
        cl_int *status),
       (parent, flags, type, region, status), NOTHING)
CREATE(cl_kernel, clCreateKernel, (cl_program program, const char *name, cl_int *status),
       (program, name, status), log_kernel(program, name))

STATUS(clRetainMemObject, (cl_mem mem), (mem), spy.live_references++)

// Oclgrind keeps a record of which bytes are initialised. A new buffer inherits a freed one's, and
// a write cuts it to the write's length. So here nothing is freed, and buffers are written whole.
cl_int clReleaseMemObject(cl_mem mem) {
  spy.live_references--;
  return getenv("SPY_OCLGRIND") ? CL_SUCCESS : REAL(clReleaseMemObject)(mem);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem mem, cl_bool blocks, size_t offset,
                            size_t size, const void *host, EVENTS) {
  if (fails()) return CL_OUT_OF_RESOURCES;
  spy.transfers++;
  if (!getenv("SPY_OCLGRIND"))
    return REAL(clEnqueueWriteBuffer)(queue, mem, blocks, offset, size, host, waits, before, event);
  size_t whole;
  clGetMemObjectInfo(mem, CL_MEM_SIZE, sizeof whole, &whole, NULL);
  char *bytes = malloc(whole);
  clEnqueueReadBuffer(queue, mem, CL_TRUE, 0, whole, bytes, 0, NULL, NULL);
  memcpy(bytes + offset, host, size);
  cl_int status =
      REAL(clEnqueueWriteBuffer)(queue, mem, CL_TRUE, 0, whole, bytes, waits, before, event);
  free(bytes);
  return status;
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
