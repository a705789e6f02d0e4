#define CL_TARGET_OPENCL_VERSION 120
#include <rowcl_cl.h>

#include "../harness.h"
#include "spy.h"

static cl_context context_of(cl_command_queue queue, cl_device_id *id) {
  cl_context context;
  CHECK(!clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL));
  CHECK(!clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof *id, id, NULL));
  return context;
}

static cl_command_queue new_queue(cl_command_queue_properties properties, cl_context *context) {
  cl_command_queue ours;
  cl_device_id id;
  cl_int status;
  OK(rowcl_context_get_cl_queue(ctx, &ours));
  context_of(ours, &id);
  *context = clCreateContext(NULL, 1, &id, NULL, NULL, &status);
  cl_command_queue queue = clCreateCommandQueue(*context, id, properties, &status);
  CHECK(status == CL_SUCCESS);
  return queue;
}

TEST(an_adopted_queue_and_buffer_are_retained_and_overlap_is_judged_on_the_parent) {
  enum { SIZE = 1 << 16, SHIFT = 1024 };
  static int32_t values[SIZE + SHIFT];
  EACH (i, COUNT(values)) values[i] = i;
  int64_t live = spy.live_references;
  cl_context context;
  cl_int status;
  cl_command_queue queue = new_queue(0, &context), same_queue;
  cl_mem parent = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &status),
         same_mem;
  cl_mem tail = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                  &(cl_buffer_region){4 * SHIFT, 4 * SIZE}, &status);
  rowcl_context *adopted;
  rowcl_buffer *whole, *part;
  OK(rowcl_context_from_cl_queue(queue, NULL, &adopted));
  OK(rowcl_buffer_from_cl_mem(adopted, parent, &whole));
  OK(rowcl_buffer_from_cl_mem(adopted, tail, &part));
  OK(rowcl_context_get_cl_queue(adopted, &same_queue));
  OK(rowcl_buffer_get_cl_mem(part, &same_mem));
  CHECK(same_queue == queue && same_mem == tail);
  clReleaseMemObject(tail), clReleaseMemObject(parent), clReleaseCommandQueue(queue),
      clReleaseContext(context);

  rowcl_array src = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I32, SIZE), whole, 0),
              dst = rowcl_in_buffer(src, part, 0);
  OK(rowcl_copy_rows(adopted, &dst, &src, NULL));
  OK(rowcl_buffer_read(whole, 0, values, sizeof values));
  EACH (i, COUNT(values)) CHECK(values[i] == (i < SHIFT ? i : i - SHIFT));
  rowcl_context_destroy(adopted), rowcl_buffer_destroy(whole), rowcl_buffer_destroy(part);
  CHECK(spy.live_references == live);
}

TEST(unsuitable_queues_and_buffers_are_refused) {
  int64_t live = spy.live_references;
  cl_context context;
  cl_device_id id;
  cl_int status;
  rowcl_context *adopted;
  rowcl_buffer *buffer;
  cl_command_queue unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, &context), ours;
  OK(rowcl_context_get_cl_queue(ctx, &ours));
  cl_mem foreign = clCreateBuffer(context, 0, 8, NULL, &status);
  cl_mem read_only = clCreateBuffer(context_of(ours, &id), CL_MEM_READ_ONLY, 8, NULL, &status);
  REFUSED(UNSUPPORTED, "out of order", rowcl_context_from_cl_queue(unordered, NULL, &adopted));
  REFUSED(VALUE, "queue is NULL", rowcl_context_from_cl_queue(NULL, NULL, &adopted));
  REFUSED(VALUE, "another OpenCL context", rowcl_buffer_from_cl_mem(ctx, foreign, &buffer));
  OK(rowcl_buffer_from_cl_mem(ctx, read_only, &buffer));
  rowcl_array out = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I64, 1), buffer, 0);
  REFUSED(VALUE, "read-only", rowcl_permutation(ctx, 1, &out, NULL));
  rowcl_buffer_destroy(buffer);
  clReleaseMemObject(foreign), clReleaseMemObject(read_only), clReleaseCommandQueue(unordered),
      clReleaseContext(context);
  CHECK(spy.live_references == live);
}
