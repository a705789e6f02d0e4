// rowcl as a guest of CUDA, and the stand-in's own strictness. ROWCL_DEVICE is cuda.

#include <cuda.h>
#include <pthread.h>
#include <rowcl_cuda.h>
#include <unistd.h>

#include "../arrays.h"
#include "stand_in.h"

#define CU(call) CHECK((call) == CUDA_SUCCESS)

static void enter(int card) {
  CUcontext context;
  CU(cuDevicePrimaryCtxRetain(&context, card));
  CU(cuCtxPushCurrent(context));
}

void tidy_up(void) {
  for (CUcontext context; !cuCtxPopCurrent(&context);) continue;
  stand_in.failing_call = *stand_in.fault = 0, stand_in.failing_code = CUDA_ERROR_UNKNOWN;
}

static CUstream new_stream(void) {
  CUstream stream;
  CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

static rowcl_context *on_stream(int card, CUstream stream) {
  rowcl_context_options options;
  OK(rowcl_context_options_init(&options, sizeof options));
  options.asynchronous = 1;
  rowcl_context *made;
  OK(rowcl_context_from_cuda_stream(card, stream, &options, &made));
  return made;
}

static rowcl_array over(rowcl_context *own, CUdeviceptr address, int64_t count) {
  rowcl_buffer *buffer;
  OK(rowcl_buffer_from_cuda_pointer(own, (void *)address, 4 * count, &buffer));
  return rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I32, count), buffer, 0);
}

static CUdeviceptr upload(const int32_t *values, int count, CUstream stream) {
  CUdeviceptr address;
  CU(cuMemAlloc(&address, 4 * count));
  CU(cuMemcpyHtoDAsync(address, values, 4 * count, stream));
  return address;
}

static const int32_t TURNED[] = {1, 2, 3, 0};

TEST(work_on_the_callers_stream_needs_no_wait_and_leaves_its_context_current) {
  CUstream streams[] = {(enter(1), new_stream()), NULL, CU_STREAM_PER_THREAD};
  EACH (i, 3) {
    CUcontext before, after;
    CUdeviceptr address = upload(TURNED, 4, streams[i]);
    enter(0), cuCtxGetCurrent(&before);
    rowcl_context *own = on_stream(1, streams[i]);
    // Two buffers over one address overlap.
    rowcl_array x = over(own, address, 4), out = over(own, address, 4);
    OK(rowcl_gather_rows(own, &x, &x, &out, NULL));
    cuCtxPopCurrent(&after);
    CHECK(before == after && stand_in.pending > 0);
    int32_t got[4], card;
    CU(cuMemcpyDtoHAsync(got, address, sizeof got, streams[i]));
    CU(cuStreamSynchronize(streams[i]));
    CHECK(!memcmp(got, (int32_t[]){2, 3, 0, 1}, sizeof got));
    CUstream stream;
    void *pointer;
    OK(rowcl_context_get_cuda_stream(own, &card, &stream));
    OK(rowcl_buffer_get_cuda_pointer(x.buffer, &pointer));
    CHECK(card == 1 && stream == streams[i] && pointer == (void *)address);
  }
}

TEST(a_blocking_context_on_a_stream_waits_for_its_check_alone) {
  CUstream stream = (enter(0), new_stream());
  rowcl_context *own;
  OK(rowcl_context_from_cuda_stream(0, stream, NULL, &own));
  rowcl_array x = over(own, upload(TURNED, 4, stream), 4), few = x;
  rowcl_array out = over(own, upload(TURNED, 4, stream), 4);
  few.shape[0] = 3;
  REFUSED(INDEX, "index[2]", rowcl_gather_rows(own, &few, &x, &out, NULL));
  OK(rowcl_gather_rows(own, &x, &x, &out, NULL));
  CHECK(stand_in.pending == 1);
}

TEST(a_pointer_may_start_anywhere_that_its_elements_may) {
  enum { COUNT = 4096 };
  static int32_t values[COUNT + 4], got[COUNT];
  EACH (i, COUNT + 4) values[i] = i;
  enter(0);
  CUdeviceptr from = upload(values, COUNT + 4, NULL), to = upload(values, COUNT + 4, NULL);
  EACH (shift, 16) {
    rowcl_array src = over(ctx, from + shift % 4 * 4, COUNT),
                dst = over(ctx, to + shift / 4 * 4, COUNT);
    OK(rowcl_copy_rows(ctx, &dst, &src, NULL));
    OK(rowcl_buffer_read(dst.buffer, 0, got, sizeof got));
    CHECK(!memcmp(got, values + shift % 4, sizeof got));
  }
}

static void *turn_once_more(void *own) {
  rowcl_array *x = own;
  return (void *)(intptr_t)rowcl_gather_rows(ctx, x, x + 1, x, NULL);
}

TEST(threads_with_streams_of_their_own_keep_in_order) {
  enter(0);
  ctx = on_stream(0, CU_STREAM_PER_THREAD);
  rowcl_array both[2];
  EACH (i, 2) both[i] = over(ctx, upload(TURNED, 4, CU_STREAM_PER_THREAD), 4);
  OK(rowcl_context_sync(ctx));
  EACH (i, 2) {
    pthread_t thread;
    void *status;
    pthread_create(&thread, NULL, turn_once_more, both), pthread_join(thread, &status);
    CHECK(!status);
  }
  int32_t got[4];
  OK(rowcl_buffer_read(both[0].buffer, 0, got, sizeof got));
  CHECK(!memcmp(got, (int32_t[]){3, 0, 1, 2}, sizeof got));
}

FRESH_TEST(an_automatic_context_goes_to_either_card_but_not_to_both, "ROWCL_DEVICE=") {
  rowcl_context *own = new_context();
  rowcl_array x[2];
  rowcl_row_plan *plan;
  rowcl_array index = rowcl_vector(TURNED, ROWCL_I32, 4);
  OK(rowcl_row_plan_create(own, &index, (int64_t[]){4}, 1, 0, &plan));
  EACH (card, 2) {
    int32_t got[4];
    rowcl_array out = rowcl_vector(got, ROWCL_I32, 4);
    enter(card), x[card] = over(own, upload(TURNED, 4, NULL), 4);
    OK(rowcl_row_plan_gather(plan, x + card, 1, &out, NULL));
    CHECK(!memcmp(got, (int32_t[]){2, 3, 0, 1}, sizeof got));
  }
  REFUSED(VALUE, "dst is on cuda, and src is on cuda:1", rowcl_copy_rows(own, x, x + 1, NULL));
}

TEST(what_cannot_work_is_refused_with_its_cause) {
  rowcl_context *own;
  rowcl_buffer *buffer;
  CUstream stream = (enter(1), new_stream());
  void *address = (void *)upload(TURNED, 4, NULL);
  REFUSED(VALUE, "keeps to cuda", rowcl_buffer_from_cuda_pointer(ctx, address, 16, &buffer));
  REFUSED(VALUE, "not in CUDA's", rowcl_buffer_from_cuda_pointer(ctx, TURNED, 16, &buffer));
  REFUSED(VALUE, "last byte", rowcl_buffer_from_cuda_pointer(ctx, address, 17, &buffer));
  REFUSED(VALUE, "card 0", rowcl_context_from_cuda_stream(0, stream, NULL, &own));
  REFUSED(NO_DEVICE, "no card 2", rowcl_context_from_cuda_stream(2, NULL, NULL, &own));
  own = on_stream(1, stream);
  rowcl_array x = over(own, (CUdeviceptr)address, 4);
  stand_in.capturing = stream;
  REFUSED(UNSUPPORTED, "capturing", rowcl_permutation(own, 4, &x, NULL));
  stand_in.capturing = NULL, stand_in.newest_ptx = 62;
  REFUSED(UNSUPPORTED, "driver is too old", rowcl_permutation(own, 4, &x, NULL));
  stand_in.newest_ptx = 63, stand_in.capability = 70;
  REFUSED(UNSUPPORTED, "sm_70, older than sm_75", rowcl_context_create(NULL, &own));
  stand_in.capability = 75;
  pid_t child = fork();
  if (!child) _exit(rowcl_buffer_create(ctx, 4, &buffer) != ROWCL_ERROR_FORKED);
  expect_clean_exit(child);
}

TEST(memory_that_others_have_taken_is_an_error_until_it_is_back) {
  rowcl_buffer *buffer;
  int64_t before = stand_in.memory_bytes;
  stand_in.memory_bytes = 0;
  REFUSED(MEMORY, "out of memory", rowcl_buffer_create(ctx, 1 << 20, &buffer));
  stand_in.memory_bytes = before;
  OK(rowcl_buffer_create(ctx, 1 << 20, &buffer));
}

// From finding a card to the last release. Stops at the first failure.
static rowcl_status live_once(void) {
  rowcl_context *own = NULL;
  rowcl_buffer *buffer = NULL;
  rowcl_context_options options;
  OK(rowcl_context_options_init(&options, sizeof options));
  options.asynchronous = 1;
  int32_t order[] = {1, 0, 5}, table[2][32] = {{7}, {8}}, got[2][32] = {{0}};
  rowcl_array src = rowcl_matrix(table, ROWCL_I32, 2, 16, 32), out = src;
  out.host = got;
  rowcl_status status = rowcl_context_create(&options, &own);
  if (!status) status = rowcl_buffer_create(own, sizeof order, &buffer);
  if (!status) status = rowcl_buffer_write(buffer, 0, order, sizeof order);
  rowcl_array index = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I32, 2), buffer, 0);
  rowcl_array bad = rowcl_in_buffer(index, buffer, 4);
  if (!status) status = rowcl_gather_rows(own, &src, &bad, &out, NULL);
  if (status == ROWCL_ERROR_INDEX) status = rowcl_gather_rows(own, &src, &index, &out, NULL);
  if (!status) status = rowcl_gather_rows(own, &index, &index, &index, NULL);
  if (!status) status = rowcl_buffer_read(buffer, 0, order, sizeof order);
  if (!status) CHECK(got[0][0] == 8 && got[1][0] == 7 && order[0] == 0 && order[1] == 1);
  rowcl_context_destroy(own), rowcl_buffer_destroy(buffer);
  return status;
}

FRESH_TEST(each_driver_call_may_fail_and_leaks_nothing) {
  OK(live_once());
  const int64_t calls = stand_in.calls, codes[] = {CUDA_ERROR_UNKNOWN, CUDA_ERROR_OUT_OF_MEMORY};
  int64_t reported = 0;
  EACH (i, 2 * calls) {
    stand_in.calls = 0, stand_in.failing_call = i / 2 + 1, stand_in.failing_code = codes[i % 2];
    rowcl_status status = live_once();
    note("call %d of %d, %s, gives %s", (int)i / 2 + 1, (int)calls, stand_in.failed,
         rowcl_last_error());
    CHECK(status == ROWCL_OK || status == (i % 2 ? ROWCL_ERROR_MEMORY : ROWCL_ERROR_RUNTIME));
    CHECK(!status || strstr(rowcl_last_error(), stand_in.failed));
    CUcontext left;
    CU(cuCtxGetCurrent(&left));
    CHECK(!stand_in.live && !stand_in.pending && !*stand_in.fault && !left);
    reported += i % 2 == 0 && status;
  }
  // The others are made as something is given back, with nobody to tell.
  CHECK(reported > calls / 2);
}

// ---- The stand-in finds each kind of planted fault.

static void store_at(CUdeviceptr address, CUstream stream) {
  static const char TEXT[] =
      ".version 6.3\n.visible .entry store(.param .u64 at) {\n"
      "ld.param.u64 %rd1, [at]; st.global.u32 [%rd1], 7; ret; }";
  CUmodule module;
  CUfunction store;
  CU(cuModuleLoadDataEx(&module, TEXT, 0, NULL, NULL));
  CU(cuModuleGetFunction(&store, module, "store"));
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &address, CU_LAUNCH_PARAM_BUFFER_SIZE,
                   &(size_t){8}, CU_LAUNCH_PARAM_END};
  CU(cuLaunchKernel(store, 3, 1, 1, 64, 1, 1, 0, stream, NULL, extra));
}

static void expect_fault(const char *text) {
  CHECK(cuCtxSynchronize() == CUDA_ERROR_ILLEGAL_ADDRESS && strstr(stand_in.fault, text));
  *stand_in.fault = 0;
}

TEST(the_stand_in_finds_bad_accesses_and_wrong_contexts) {
  CUdeviceptr elsewhere = (enter(1), upload(TURNED, 4, NULL));
  CUstream other = new_stream();
  CUdeviceptr address = (enter(0), upload(TURNED, 4, NULL));
  store_at(address + 16, NULL), expect_fault("outside");
  store_at(elsewhere, NULL), expect_fault("outside");
  store_at(address + 2, NULL), expect_fault("alignment");
  store_at(address, NULL), cuMemFree(address), expect_fault("outside");
  CHECK(cuMemcpyHtoDAsync(elsewhere, TURNED, 4, other) == CUDA_ERROR_INVALID_CONTEXT);
}

TEST(the_stand_in_runs_a_stream_only_if_it_must_and_counts_as_by_hand) {
  enter(0);
  CUstream writer = new_stream(), reader = new_stream();
  CUdeviceptr address = upload(TURNED, 4, writer);
  CUevent written;
  int32_t got;
  CU(cuEventCreate(&written, 0));
  CU(cuCtxSynchronize());
  stand_in.instructions = stand_in.serial_path = stand_in.sectors = 0, stand_in.counts_sectors = 1;
  store_at(address, writer), cuEventRecord(written, writer);
  EACH (waits, 2) {
    if (waits) cuStreamWaitEvent(reader, written, 0);
    cuMemcpyDtoHAsync(&got, address, 4, reader), cuStreamSynchronize(reader);
    CHECK(got == (waits ? 7 : 1));
  }
  // Three groups of two warps issue two instructions besides their parameter, and each warp touches
  // one sector.
  CHECK(stand_in.instructions == 12 && stand_in.serial_path == 4 && stand_in.sectors == 6);
}
