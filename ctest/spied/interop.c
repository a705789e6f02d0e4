#define CL_TARGET_OPENCL_VERSION 120
#include <pthread.h>
#include <rowcl_cl.h>
#include <unistd.h>

#include "../arrays.h"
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

TEST(an_adopted_buffer_over_host_memory_may_start_at_any_element) {
  enum { ROWS = 16, WIDTH = 64, SPANS = 2 * ROWS - 1, ALL = (ROWS + SPANS) * WIDTH };
  static _Alignas(64) float memory[ALL + 16];
  cl_command_queue queue;
  cl_device_id id;
  OK(rowcl_context_get_cl_queue(ctx, &queue));
  EACH (shift, 8) {
    note("%d elements past a cache line", (int)shift);
    float *x = memory + shift, *sums = x + ROWS * WIDTH;
    EACH (i, ALL) x[i] = i < ROWS * WIDTH ? i : -1;
    cl_mem mem =
        clCreateBuffer(context_of(queue, &id), CL_MEM_USE_HOST_PTR, 4 * ALL, x, &(cl_int){0});
    rowcl_buffer *buffer;
    OK(rowcl_buffer_from_cl_mem(ctx, mem, &buffer));
    rowcl_array from =
        rowcl_in_buffer(rowcl_matrix(NULL, ROWCL_F32, ROWS, WIDTH, WIDTH), buffer, 0);
    rowcl_array to = rowcl_in_buffer(from, buffer, 4 * ROWS * WIDTH);
    OK(rowcl_copy_rows(ctx, &to, &from, NULL));
    EACH (i, ROWS * WIDTH) CHECK(sums[i] == i);
    to.shape[0] = SPANS;
    OK(rowcl_all_spans(ctx, &from, 2, NULL, NULL, &to, NULL));
    EACH (i, (ROWS - 1) * WIDTH) CHECK(sums[i] == i && sums[ROWS * WIDTH + i] == 2 * i + WIDTH);
    rowcl_buffer_destroy(buffer), clReleaseMemObject(mem);
  }
}

// The queue waits for a user event, which another thread sets a little later.
static void *release_later(void *event) {
  usleep(100000);
  clSetUserEventStatus(event, CL_COMPLETE);
  return NULL;
}

FRESH_TEST(host_calls_come_after_the_work_on_a_queue_that_was_handed_out,
           "ROWCL_DEVICE=", "ROWCL_PROFILE=") {
  cl_command_queue queue;
  cl_device_id id;
  int32_t sent = 7, arrived = 0, copied = 0;
  ctx = new_context();
  OK(rowcl_context_get_cl_queue(ctx, &queue));
  cl_mem mem = clCreateBuffer(context_of(queue, &id), CL_MEM_COPY_HOST_PTR, 4, &sent, &(cl_int){0});
  cl_event gate = clCreateUserEvent(context_of(queue, &id), NULL);
  CHECK(!clEnqueueReadBuffer(queue, mem, CL_FALSE, 0, 4, &arrived, 1, &gate, NULL));
  pthread_t other;
  CHECK(!pthread_create(&other, NULL, release_later, gate));
  rowcl_array dst = rowcl_vector(&copied, ROWCL_I32, 1), src = rowcl_vector(&arrived, ROWCL_I32, 1);
  OK(rowcl_copy_rows(ctx, &dst, &src, NULL));
  pthread_join(other, NULL);
  CHECK(copied == 7);
}

FRESH_TEST(an_automatic_context_works_on_data_where_it_lives, "ROWCL_DEVICE=", "ROWCL_PROFILE=") {
  ctx = new_context();
  rowcl_row_plan *plans[2];
  rowcl_sampler *samplers[2];
  EACH (made_on_device, 2) {
    home = made_on_device ? ON_DEVICE : ON_HOST;
    Array index = VALUES(ROWCL_I32, 2, 0, 1, 0, 2), p = VALUES(ROWCL_F32, 0, 0, 5);
    OK(rowcl_row_plan_create(ctx, arg(&index), (int64_t[]){3}, 1, 0, plans + made_on_device));
    OK(rowcl_sampler_create(ctx, arg(&p), samplers + made_on_device));
    CHECK(made_on_device || spy.calls == 0);
  }
  EACH (i, 4) {
    home = i / 2 ? ON_DEVICE : ON_HOST;
    Array x = VALUES(ROWCL_F32, 1, 2, 4), out = new_array(ROWCL_F32, SHAPE(5)),
          draws = new_array(ROWCL_I32, SHAPE(2));
    int64_t launches = spy.launches;
    OK(rowcl_row_plan_gather(plans[i % 2], arg(&x), 1, arg(&out), NULL));
    OK(rowcl_sampler_draw(samplers[i % 2], arg(&draws), NULL));
    CHECK(spy.launches - launches == (home == ON_DEVICE ? 2 : 0));
    EXPECT(out, 4, 1, 2, 1, 4);
    EXPECT(draws, 2, 2);
  }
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
