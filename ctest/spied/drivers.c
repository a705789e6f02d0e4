// Drivers that behave as the specification allows, or as some are known to, and as none here does.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "../arrays.h"
#include "spy.h"

void tidy_up(void) { spy_behaves(), unsetenv("SPY_OLD"); }

static void claim(int slot, cl_device_info key, const void *value, size_t size) {
  spy.claims[slot].key = key, spy.claims[slot].value = value, spy.claims[slot].size = size;
}
#define CLAIM_TEXT(slot, key, text) claim(slot, key, text, sizeof text)

static void finish(void) {
  settle();
  rowcl_context_destroy(ctx);
}

static void expect_a_right_gather(void) {
  Array x = VALUES(ROWCL_F32, 1, 2), index = VALUES(ROWCL_I32, 1, 0),
        out = new_array(ROWCL_F32, SHAPE(2));
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&out), NULL));
  EXPECT(out, 2, 1);
}

static rowcl_array new_buffer(uint32_t dtype, int64_t count) {
  rowcl_buffer *buffer;
  OK(rowcl_buffer_create(ctx, count * size_of(dtype), &buffer));
  return rowcl_in_buffer(rowcl_vector(NULL, dtype, count), buffer, 0);
}

// Its scatters sort their index on a CPU too, and so take scratch.
static rowcl_context *new_sorting_context(void) {
  setenv("ROWCL_PATH", "-accumulators", 1);
  rowcl_context *made = new_context();
  unsetenv("ROWCL_PATH");
  return made;
}

// Where it sorts, it leaves about 16 bytes an index of scratch memory behind.
static void scatter_zeros(int64_t count) {
  int32_t zero = 0, sums[2] = {0};
  rowcl_array dst = rowcl_matrix(sums, ROWCL_I32, 1, 2, 2),
              zeros = rowcl_vector(&zero, ROWCL_I32, count), src = rowcl_scalar(&zero, ROWCL_I32);
  zeros.strides[0] = 0;
  rowcl_row_options adding;
  rowcl_row_options_init(&adding, sizeof adding);
  adding.op = ROWCL_OP_ADD;
  OK(rowcl_scatter_rows(ctx, &dst, &zeros, &src, &adding));
}

TEST(no_kernel_is_passed_a_null_buffer) {
  spy.refuses_null_buffers = true;
  ctx = new_context();
  expect_a_right_gather();
  Array x = VALUES(ROWCL_F32, 1, 2), out = new_array(ROWCL_F32, SHAPE(2));
  OK(rowcl_copy_rows(ctx, arg(&out), arg(&x), NULL));
  EXPECT(out, 1, 2);
  finish();
}

TEST(a_kernel_that_the_driver_kills_is_an_error_and_only_once) {
  home = ON_DEVICE;
  Array out = new_array(ROWCL_I64, SHAPE(5));
  spy.kills_kernels = true;
  REFUSED(RUNTIME, "draw_permuted failed with CL_OUT_OF_RESOURCES",
          rowcl_permutation(ctx, 99, arg(&out), NULL));
  spy.kills_kernels = false;
  expect_a_right_gather();
  settle();

  ctx = new_asynchronous_context();
  out = new_array(ROWCL_I64, SHAPE(5));
  spy.kills_kernels = true;
  EACH (i, 1000) OK(rowcl_permutation(ctx, 99, arg(&out), NULL));
  REFUSED(RUNTIME, "draw_permuted failed", rowcl_context_sync(ctx));
  spy.kills_kernels = false;
  OK(rowcl_context_sync(ctx));
  finish();
}

TEST(idle_scratch_gives_way_when_a_launch_finds_memory_short) {
  ctx = new_sorting_context();
  expect_a_right_gather();
  int64_t before = spy.live_bytes;
  scatter_zeros(1 << 20);
  spy.room_at_launch = before + (1 << 20);
  CHECK(spy.live_bytes > spy.room_at_launch);
  expect_a_right_gather();
  spy.room_at_launch = INT64_MIN;
  Array out = new_array(ROWCL_I64, SHAPE(5));
  REFUSED(MEMORY, "ALLOCATION_FAILURE", rowcl_permutation(ctx, 99, arg(&out), NULL));
  finish();
}

TEST(trimming_gives_back_scratch_and_destroyed_buffers) {
  ctx = new_sorting_context();
  int64_t before = spy.live_bytes;
  scatter_zeros(1 << 20);
  rowcl_buffer_destroy(new_buffer(ROWCL_U8, 1 << 20).buffer);
  CHECK(spy.live_bytes > before + (9 << 20));
  OK(rowcl_context_trim(ctx));
  // The record of faults stays.
  CHECK(spy.live_bytes < before + (1 << 16));
  expect_a_right_gather();
  finish();
}

TEST(idle_scratch_gives_way_to_a_plan) {
  enum { COUNT = 100000 };
  claim(0, CL_DEVICE_GLOBAL_MEM_SIZE, &(cl_ulong){128 << 20}, sizeof(cl_ulong));
  ctx = new_context();
  scatter_zeros(1 << 19);
  rowcl_array ballast = new_buffer(ROWCL_U8, 118 << 20);
  Array index = new_numbers(ROWCL_I64, SHAPE(COUNT), 0, COUNT - 1);
  rowcl_row_plan *plan;
  OK(rowcl_row_plan_create(ctx, arg(&index), (int64_t[]){COUNT}, 1, 0, &plan));
  rowcl_row_plan_destroy(plan), rowcl_buffer_destroy(ballast.buffer);
  finish();
}

TEST(dropped_results_count_against_the_limit_until_their_work_is_done) {
  claim(0, CL_DEVICE_GLOBAL_MEM_SIZE, &(cl_ulong){16 << 20}, sizeof(cl_ulong));
  ctx = new_asynchronous_context();
  spy.most_held_bytes = spy.released_bytes = 0;
  int64_t before = spy.live_bytes;
  EACH (i, 50) {
    rowcl_array out = new_buffer(ROWCL_I64, 1 << 17);
    OK(rowcl_choice(ctx, 99, 1, NULL, &out, NULL));
    rowcl_buffer_destroy(out.buffer);
  }
  CHECK(spy.most_held_bytes - before <= 16 << 20);
  finish();
}

FRESH_TEST(no_launch_has_two_to_the_32_work_items, "ROWCL_PROFILE=gpu") {
  ctx = new_context();
  float zero = 0;
  rowcl_array out = new_buffer(ROWCL_F32, 1 << 25);
  out.rank = 3;
  memcpy(out.shape, (int64_t[]){1 << 24, 2, 1}, 24), memcpy(out.strides, (int64_t[]){2, 1, 1}, 24);
  rowcl_array grad = out;
  grad.buffer = NULL, grad.host = &zero, grad.strides[0] = grad.strides[1] = 0;
  spy.is_dry = true;
  OK(rowcl_all_spans_grad(ctx, &grad, NULL, 1, NULL, &out, NULL));
  CHECK(spy.items >= UINT64_C(1) << 32 && spy.most_items <= UINT32_MAX);
}

TEST(host_memory_is_copied_for_a_driver_that_only_caches_it) {
  spy.caches_host_memory = true;
  ctx = new_context(), home = ON_HOST;
  expect_a_right_gather();
  finish();
}

TEST(a_device_that_lacks_what_the_kernels_need_is_refused_with_the_reason) {
  rowcl_context *refused;
  claim(0, CL_DEVICE_COMPILER_AVAILABLE, &(cl_bool){CL_FALSE}, sizeof(cl_bool));
  REFUSED(UNSUPPORTED, "no compiler", rowcl_context_create(NULL, &refused));
  claim(0, CL_DEVICE_SINGLE_FP_CONFIG, &(cl_ulong){CL_FP_ROUND_TO_ZERO | CL_FP_INF_NAN},
        sizeof(cl_ulong));
  REFUSED(UNSUPPORTED, "round to nearest", rowcl_context_create(NULL, &refused));
  CLAIM_TEXT(0, CL_DEVICE_OPENCL_C_VERSION, "OpenCL C 1.1 old");
  REFUSED(UNSUPPORTED, "older than 1.2", rowcl_context_create(NULL, &refused));
  CLAIM_TEXT(0, CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
  REFUSED(UNSUPPORTED, "64-bit integers", rowcl_context_create(NULL, &refused));
}

TEST(an_embedded_device_that_flushes_halves_still_rounds_each_one_right) {
  CLAIM_TEXT(0, CL_DEVICE_PROFILE, "EMBEDDED_PROFILE");
  CLAIM_TEXT(1, CL_DEVICE_EXTENSIONS, "cles_khr_int64");
  setenv("SPY_OLD", "return LOAD_HALVES(0, (const half *)&words);", 1);
  setenv("SPY_NEW",
         "Numbers x = LOAD_HALVES(0, (const half *)&words); return fabs(x) < 0x1p-14f ? 0 * x : x;",
         1);
  ctx = new_context(), style = DENSE;
  double alphas[] = {0.5, 0.3f, 3};
  EACH (turn, COUNT(alphas)) {
    Array x = new_array(ROWCL_F16, SHAPE(1 << 16)), out = new_array(ROWCL_F16, SHAPE(1 << 16));
    EACH (i, 1 << 16) set(x, i, decode(ROWCL_F16, &(uint16_t){i}));
    OK(rowcl_copy_rows(ctx, arg(&out), arg(&x),
                       (rowcl_row_options[]){row_options(ROWCL_OP_COPY, alphas[turn], 0)}));
    EACH (i, 1 << 16) expect(out, i, (float)(alphas[turn] * get(x, i)));
  }
  finish();
}

TEST(a_device_that_cannot_be_described_keeps_its_index_and_hides_no_other) {
  int32_t usual, count;
  OK(rowcl_device_count(&usual));
  spy.adds_a_broken_device = true;
  OK(rowcl_device_count(&count));
  CHECK(count > usual);
  rowcl_context_options first;
  OK(rowcl_context_options_init(&first, sizeof first));
  first.device = 0;
  REFUSED(UNSUPPORTED, "cannot be described", rowcl_context_create(&first, &ctx));
  ctx = new_context();
  expect_a_right_gather();
  finish();
}

static void ignore_signal(int number) { (void)number; }

// As another thread might.
static void install_a_handler(void) {
  signal(SIGTERM, ignore_signal);
  usleep(50000);
}

FRESH_TEST(a_signal_handler_that_comes_during_a_build_stays, "POCL_KERNEL_CACHE=0") {
  ctx = new_context();
  spy.during_build = install_a_handler;
  Array out = new_array(ROWCL_I64, SHAPE(1));
  OK(rowcl_choice(ctx, 1, 1, NULL, arg(&out), NULL));
  EXPECT(out, 0);
  CHECK(signal(SIGTERM, SIG_DFL) == ignore_signal && signal(SIGSEGV, SIG_DFL) == SIG_DFL);
}

static void build_slowly(void) { usleep(50000); }

static void *build_and_release(void *unused) {
  rowcl_context *own;
  if (rowcl_context_create(NULL, &own)) return "no context";
  int64_t drawn;
  rowcl_array out = rowcl_vector(&drawn, ROWCL_I64, 1);
  rowcl_status status = rowcl_choice(own, 1, 1, NULL, &out, NULL);
  rowcl_context_destroy(own);
  return status ? "no draw" : unused;
}

// Intel's CPU runtime can hang in its compiler if threads build and release programs at once.
FRESH_TEST(no_program_is_built_or_released_during_a_build) {
  spy.during_build = build_slowly;
  pthread_t threads[4];
  void *problems[COUNT(threads)];
  EACH (i, COUNT(threads)) CHECK(!pthread_create(threads + i, NULL, build_and_release, NULL));
  EACH (i, COUNT(threads)) pthread_join(threads[i], problems + i);
  EACH (i, COUNT(threads)) CHECK(!problems[i]);
  CHECK(spy.overlaps_with_builds == 0);
}

FRESH_TEST(a_cache_that_cannot_be_written_is_named_and_no_kernel_is_blamed) {
  char folder[] = "/tmp/rowcl-cache-XXXXXX", spoil[100];
  setenv("POCL_CACHE_DIR", mkdtemp(folder), 1);
  ctx = new_context();
  // A file in its place stops even root.
  snprintf(spoil, sizeof spoil, "rm -r %s && touch %s", folder, folder);
  CHECK(!system(spoil));
  Array out = new_array(ROWCL_I64, SHAPE(1));
  rowcl_status status = rowcl_permutation(ctx, 1, arg(&out), NULL);
  unlink(folder);
  REFUSED(RUNTIME, "cache may be unwritable", status);
}

TEST(a_kernel_that_does_not_compile_is_shown_with_its_line) {
  setenv("SPY_OLD", "PHILOX_ROUNDS 10", 1), setenv("SPY_NEW", "PHILOX_ROUNDS ten", 1);
  ctx = new_context();
  Array out = new_array(ROWCL_I64, SHAPE(1));
  REFUSED(RUNTIME, "philox.cl", rowcl_permutation(ctx, 1, arg(&out), NULL));
  CHECK(strstr(rowcl_last_error(), "rejected a kernel"));
  spy.build_failure = CL_INVALID_BINARY;
  rowcl_status status = rowcl_permutation(ctx, 1, arg(&out), NULL);
  spy.build_failure = 0;
  REFUSED(RUNTIME, "philox.cl", status);
  CHECK(strstr(rowcl_last_error(), "CL_INVALID_BINARY"));
  finish();
}

TEST(the_self_test_names_what_a_driver_gets_wrong) {
  setenv("SPY_OLD", "from += from < 0 ? job->wrap : 0;", 1), setenv("SPY_NEW", "from /= 2;", 1);
  ctx = new_context();
  // Only the gpu profile takes that plan through the spoilt kernel.
  const char *profile = getenv("ROWCL_PROFILE");
  const char *named = profile && !strcmp(profile, "gpu")
                          ? "gather_rows add on narrow rows; row_plan_gather add on narrow rows; "
                            "gather_rows from u8"
                          : "gather_rows add on narrow rows; gather_rows from u8";
  REFUSED(RUNTIME, named, rowcl_context_self_test(ctx, ROWCL_F32));
  CHECK(strstr(rowcl_last_error(), "wrong f32 results for gather_rows"));
  CHECK(strstr(rowcl_last_error(), "wide rows") && !strstr(rowcl_last_error(), "span"));
  finish();
}
