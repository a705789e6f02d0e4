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
  CU(cuInit(0));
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

// On the calling thread's own stream, which it leaves with the work still to do.
static void *turn_in_place(void *array) {
  return (void *)(intptr_t)rowcl_gather_rows(ctx, array, array, array, NULL);
}

TEST(threads_share_a_context_and_a_sync_waits_for_all_their_streams) {
  enter(0);
  ctx = on_stream(0, CU_STREAM_PER_THREAD);
  rowcl_array each[2];
  EACH (i, 2) each[i] = over(ctx, upload(TURNED, 4, CU_STREAM_PER_THREAD), 4);
  OK(rowcl_context_sync(ctx));
  EACH (i, 2) {
    pthread_t thread;
    void *status;
    pthread_create(&thread, NULL, turn_in_place, each + i), pthread_join(thread, &status);
    CHECK(!status);
  }
  CHECK(stand_in.pending >= 4);
  EACH (i, 2) {
    int32_t got[4];
    OK(rowcl_buffer_read(each[i].buffer, 0, got, sizeof got));
    CHECK(!memcmp(got, (int32_t[]){2, 3, 0, 1}, sizeof got));
  }
}

static CUgraphExec end_capture(CUstream stream) {
  CUgraph graph;
  CUgraphExec made;
  CU(cuStreamEndCapture(stream, &graph));
  CU(cuGraphInstantiateWithFlags(&made, graph, 0));
  CU(cuGraphDestroy(graph));
  return made;
}

TEST(a_captured_scatter_replays_on_other_indexes) {
  CUstream stream = (enter(0), new_stream());
  rowcl_context *own = on_stream(0, stream);
  const CUdeviceptr at = upload(TURNED, 4, stream), totals = upload((int32_t[4]){0}, 4, stream);
  rowcl_array index = over(own, at, 4), dst = over(own, totals, 4);
  rowcl_array src = over(own, upload(TURNED, 4, stream), 4);
  rowcl_array on_host = rowcl_vector(TURNED, ROWCL_I32, 4);
  rowcl_row_options adding = row_options(ROWCL_OP_ADD, 1, ROWCL_NEGATIVE_ERROR);
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  OK(rowcl_scatter_rows(own, &dst, &index, &src, &adding));
  REFUSED(UNSUPPORTED, "host memory", rowcl_scatter_rows(own, &dst, &on_host, &src, &adding));
  REFUSED(UNSUPPORTED, "seed", rowcl_permutation(own, 4, &dst, NULL));
  REFUSED(UNSUPPORTED, "capturing", rowcl_context_sync(own));
  CUgraphExec graph = end_capture(stream);
  const int32_t indexes[][4] = {{0, 0, 0, 0}, {1, 9, 1, 1}, {3, 2, 2, 1}};
  EACH (i, 3) {
    CU(cuMemcpyHtoDAsync(at, indexes[i], sizeof *indexes, stream));
    CU(cuGraphLaunch(graph, stream));
  }
  REFUSED(INDEX, "index[1] is 9", rowcl_context_sync(own));
  int32_t got[4];
  OK(rowcl_buffer_read(dst.buffer, 0, got, sizeof got));
  CHECK(!memcmp(got, (int32_t[]){6, 0, 5, 1}, sizeof got));
}

typedef struct {
  CUstream stream;
  int64_t allowed, held_bytes;
} Budget;

static void *take(void *user, int64_t size_bytes, rowcl_cuda_stream stream) {
  Budget *budget = user;
  CUdeviceptr address;
  if (stream != budget->stream || budget->allowed-- <= 0) return NULL;
  budget->held_bytes += size_bytes;
  stand_in.allocations--;
  return cuMemAllocAsync(&address, size_bytes, stream) ? NULL : (void *)address;
}

static void give_back(void *user, void *pointer, int64_t size_bytes, rowcl_cuda_stream stream) {
  ((Budget *)user)->held_bytes -= size_bytes;
  cuMemFreeAsync((CUdeviceptr)pointer, stream);
}

TEST(scratch_comes_from_the_programs_allocator_and_a_lack_of_it_writes_nothing) {
  Budget budget = {(enter(0), new_stream()), 0, 0};
  rowcl_context *own = on_stream(0, budget.stream);
  rowcl_array x = over(own, upload(TURNED, 4, budget.stream), 4);
  OK(rowcl_gather_rows(own, &x, &x, &x, NULL));
  REFUSED(VALUE, "only one", rowcl_context_set_cuda_allocator(own, take, NULL, &budget));
  OK(rowcl_context_set_cuda_allocator(own, take, give_back, &budget));
  const int64_t allocations = stand_in.allocations;
  int32_t got[4];
  rowcl_status status = ROWCL_ERROR_MEMORY;
  for (int allowed = 0; status; allowed++) {
    budget.allowed = allowed;
    status = rowcl_gather_rows(own, &x, &x, &x, NULL);
    CHECK(status ? status == ROWCL_ERROR_MEMORY : allowed > 0);
    OK(rowcl_buffer_read(x.buffer, 0, got, sizeof got));
    CHECK(got[0] == (status ? 2 : 0) && budget.held_bytes == 0);
  }
  CHECK(stand_in.allocations == allocations);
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
  stand_in.newest_ptx = 62;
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

static const char GIVING_BACK[] =
    "cuCtxPopCurrent cuThreadExchangeStreamCaptureMode cuMemFreeAsync";
static int64_t last_call_in_use;

// From finding a card to the last release. Stops at the first failure.
static rowcl_status live_once(void) {
  rowcl_context *own = NULL;
  rowcl_buffer *buffer = NULL;
  rowcl_groups *groups = NULL;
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
  if (!status) status = rowcl_groups_create(own, &index, 2, ROWCL_NEGATIVE_ERROR, &groups);
  if (!status) status = rowcl_gather_groups(own, &index, groups, &bad, NULL);
  if (!status) status = rowcl_buffer_read(buffer, 0, order, sizeof order);
  if (!status) CHECK(got[0][0] == 8 && got[1][0] == 7 && order[0] == 0 && order[2] == 1);
  last_call_in_use = stand_in.calls;
  rowcl_context_destroy(own), rowcl_buffer_destroy(buffer), rowcl_groups_destroy(groups);
  return status;
}

FRESH_TEST(each_driver_call_may_fail_and_leaks_nothing) {
  OK(live_once());
  const int64_t calls = stand_in.calls, codes[] = {CUDA_ERROR_UNKNOWN, CUDA_ERROR_OUT_OF_MEMORY};
  const int64_t calls_before_release = last_call_in_use;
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
    // Only a call that gives something back has nobody to tell. A lack of memory may be overcome.
    if (!status && i % 2 == 0 && i / 2 < calls_before_release)
      CHECK(strstr(GIVING_BACK, stand_in.failed));
  }
}

// ---- The stand-in finds each kind of planted fault.

// The kernel's one parameter is `at`, which is in %rd1 when `body` starts.
static CUresult launch(const char *body, unsigned threads, CUdeviceptr at, CUstream stream) {
  char text[1024];
  snprintf(text, sizeof text,
           ".version 6.3\n.visible .entry planted(.param .u64 at) {\n"
           "ld.param.u64 %%rd1, [at]; %s ret; }",
           body);
  CUmodule module;
  CUfunction kernel;
  CUresult code = cuModuleLoadDataEx(&module, text, 0, NULL, NULL);
  if (code) return code;
  CU(cuModuleGetFunction(&kernel, module, "planted"));
  void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &at, CU_LAUNCH_PARAM_BUFFER_SIZE, &(size_t){8},
                   CU_LAUNCH_PARAM_END};
  return cuLaunchKernel(kernel, 3, 1, 1, threads, 1, 1, 0, stream, NULL, extra);
}

static void store_at(CUdeviceptr address, CUstream stream) {
  CU(launch("st.global.u32 [%rd1], 7;", 64, address, stream));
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

TEST(the_stand_in_counts_the_loads_and_barriers_that_wait_for_each_other) {
  enter(0);
  CUdeviceptr address = upload((int32_t[]){0, 0}, 2, NULL);
  const char *bodies[] = {
      "ld.global.u64 %rd2, [%rd1]; ld.global.u64 %rd3, [%rd1]; add.u64 %rd4, %rd2, %rd3;",
      "ld.global.u64 %rd2, [%rd1]; add.u64 %rd2, %rd2, %rd1; ld.global.u64 %rd3, [%rd2];"
      "add.u64 %rd4, %rd2, %rd3;",
      "ld.global.u64 %rd2, [%rd1]; st.global.u64 [%rd1], %rd2; bar.sync 0;"
      "ld.global.u64 %rd3, [%rd1]; st.global.u64 [%rd1], %rd3;"};
  stand_in.counts_sectors = 1;
  EACH (i, COUNT(bodies)) {
    stand_in.chain = 0;
    CU(launch(bodies[i], 64, address, NULL));
    CU(cuCtxSynchronize());
    CHECK(stand_in.chain == i + 1);
  }
}

FRESH_TEST(the_stand_in_refuses_a_call_before_init_and_a_launch_past_the_limits) {
  int count;
  CHECK(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED);
  enter(0);
  CU(launch(".shared .b8 room[49152];", 1024, 0, NULL));
  CHECK(launch(".shared .b8 room[49153];", 32, 0, NULL) == CUDA_ERROR_INVALID_PTX);
  CHECK(launch("", 1056, 0, NULL) == CUDA_ERROR_INVALID_VALUE);
  CU(launch("trap;", 32, 0, NULL));
  expect_fault("stopped itself");
}

TEST(the_stand_in_finds_memory_that_is_used_out_of_its_streams_order) {
  enter(0);
  CUstream owner = new_stream(), other = new_stream();
  CUdeviceptr address, earlier = upload(TURNED, 4, owner);
  CU(cuMemAllocAsync(&address, 5, owner));
  store_at(address, other), cuStreamSynchronize(other), expect_fault("outside");
  CU(launch("st.global.u8 [%rd1+5], 7;", 32, address, owner));
  expect_fault("outside");
  store_at(address, owner);
  CU(cuCtxSynchronize());
  store_at(address, other), cuMemFreeAsync(address, owner), expect_fault("outside");
  CU(cuMemFree(earlier));
}

// Each lane leaves a 1 in shared memory, and then writes to `at` what a neighbour has left.
static int32_t neighbours_word(int neighbour, const char *barrier, int lane_order) {
  char body[512];
  snprintf(body, sizeof body,
           ".shared .align 4 .b8 words[136]; mov.u32 %%r1, %%tid.x; mul.wide.u32 %%rd2, %%r1, 4;"
           "st.shared.u32 [%%rd2+4], 1; %s ld.shared.u32 %%r2, [%%rd2+%d];"
           "setp.ne.u32 %%p1, %%r1, 9; @%%p1 bra done; st.global.u32 [%%rd1], %%r2; done:",
           barrier, 4 + 4 * neighbour);
  int32_t got;
  CUdeviceptr address = upload(TURNED, 4, NULL);
  stand_in.lane_order = lane_order;
  CU(launch(body, 32, address, NULL));
  CU(cuMemcpyDtoHAsync(&got, address, 4, NULL));
  CU(cuStreamSynchronize(NULL));
  stand_in.lane_order = 0;
  return got;
}

TEST(the_stand_in_finds_a_missing_barrier_within_a_warp) {
  enter(0);
  for (int side = -1; side <= 1; side += 2) {
    CHECK(neighbours_word(side, "", 0) == 1 && neighbours_word(side, "", side) != 1);
    CHECK(neighbours_word(side, "bar.sync 0;", side) == 1);
  }
}

static void *allocate_elsewhere(void *mode) {
  CUdeviceptr address;
  enter(0);
  cuThreadExchangeStreamCaptureMode(mode);
  return (void *)(intptr_t)cuMemAlloc(&address, 4);
}

static CUresult on_another_thread(CUstreamCaptureMode mode) {
  pthread_t thread;
  void *code;
  pthread_create(&thread, NULL, allocate_elsewhere, &mode), pthread_join(thread, &code);
  return (intptr_t)code;
}

TEST(the_stand_in_forbids_what_a_capture_forbids) {
  enter(0);
  CUstream stream, other = new_stream();
  CUevent outside, inside;
  CUdeviceptr address = upload(TURNED, 4, other);
  CUgraph graph;
  CU(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  CU(cuEventCreate(&outside, 0) || cuEventCreate(&inside, 0) || cuEventRecord(outside, other));
#define SPOILS(call, code)                                         \
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)); \
  CHECK((call) == CUDA_ERROR_##code);                              \
  CHECK(cuStreamEndCapture(stream, &graph) == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED)
  SPOILS(cuMemFree(address), STREAM_CAPTURE_UNSUPPORTED);
  SPOILS(cuMemFreeAsync(address, other), STREAM_CAPTURE_UNSUPPORTED);
  SPOILS(cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
  SPOILS(cuStreamSynchronize(other), STREAM_CAPTURE_UNSUPPORTED);
  SPOILS(cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
  SPOILS(on_another_thread(CU_STREAM_CAPTURE_MODE_GLOBAL), STREAM_CAPTURE_UNSUPPORTED);
  SPOILS(cuStreamWaitEvent(stream, outside, 0), STREAM_CAPTURE_ISOLATION);
  SPOILS(cuEventRecord(outside, NULL), STREAM_CAPTURE_IMPLICIT);
  SPOILS((cuEventRecord(inside, stream), cuEventQuery(inside)), CAPTURED_EVENT);
  CU(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CU(on_another_thread(CU_STREAM_CAPTURE_MODE_RELAXED));
  CU(cuGraphExecDestroy(end_capture(stream)));
}
