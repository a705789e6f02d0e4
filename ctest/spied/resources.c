// What rowcl asks of the runtime, and what it does when refused.

#define CL_TARGET_OPENCL_VERSION 120
#include <pthread.h>
#include <rowcl_cl.h>

#include "../arrays.h"
#include "spy.h"

// A whole life, from finding a device to the last release. Stops at the first failure.
static rowcl_status live_once(void) {
  rowcl_context *own = NULL;
  rowcl_buffer *buffer = NULL;
  rowcl_row_plan *plan = NULL;
  rowcl_context_options options;
  OK(rowcl_context_options_init(&options, sizeof options));
  options.asynchronous = 1;
  int32_t order[] = {1, 0, 5}, got[4] = {0};
  rowcl_array index = rowcl_vector(order, ROWCL_I32, 2), out = rowcl_vector(got, ROWCL_I32, 2);
  out.strides[0] = 2;
  rowcl_status status = rowcl_context_create(&options, &own);
  if (!status) status = rowcl_buffer_create(own, sizeof order, &buffer);
  if (!status) status = rowcl_buffer_write(buffer, 0, order, sizeof order);
  if (!status) status = rowcl_row_plan_create(own, &index, (int64_t[]){2}, 1, 0, &plan);
  rowcl_array on_device = rowcl_in_buffer(index, buffer, 0),
              bad = rowcl_in_buffer(index, buffer, 4);
  if (!status) status = rowcl_gather_rows(own, &index, &bad, &out, NULL);
  if (status == ROWCL_ERROR_INDEX)
    status = rowcl_gather_rows(own, &on_device, &on_device, &on_device, NULL);
  if (!status) status = rowcl_context_sync(own);
  if (!status) status = rowcl_gather_rows(own, &index, &on_device, &out, NULL);
  if (!status) status = rowcl_buffer_read(buffer, 0, order, sizeof order);
  if (!status) CHECK(got[0] == 1 && got[2] == 0 && order[0] == 0 && order[1] == 1);
  rowcl_context_destroy(own), rowcl_buffer_destroy(buffer), rowcl_row_plan_destroy(plan);
  return status;
}

TEST(each_opencl_call_may_fail_and_leaks_nothing) {
  int64_t live = spy.live_references, excused = 0;
  spy.calls = 0;
  OK(live_once());
  int64_t calls = spy.calls;
  EACH (i, calls) {
    note("call %d of %d", (int)i + 1, (int)calls);
    spy.calls = 0, spy.failing_call = i + 1;
    rowcl_status status = live_once();
    spy.failing_call = 0;
    CHECK(status == ROWCL_OK || status == ROWCL_ERROR_RUNTIME || status == ROWCL_ERROR_NO_DEVICE);
    CHECK(spy.live_references == live);
    // A wait may have nobody to report to, as when a context is destroyed.
    if (!status) CHECK(!strcmp(spy.failed, "clFinish"));
    excused += !status;
  }
  note("%d of %d failures were not reported", (int)excused, (int)calls);
  CHECK(calls > 100 && excused <= 2);
}

TEST(warm_calls_on_the_device_allocate_nothing_and_never_visit_the_host) {
  ctx = new_asynchronous_context(), home = ON_DEVICE;
  Array x = new_numbers(ROWCL_F32, SHAPE(100, 20), 1, 9),
        y = new_numbers(ROWCL_F32, SHAPE(100, 20), 1, 9);
  Array index = new_numbers(ROWCL_I64, SHAPE(100), 0, 99), mask = new_mask(SHAPE(100, 20), 0.5);
  Array draws = new_array(ROWCL_I64, SHAPE(100, 3)), out = new_array(ROWCL_F32, SHAPE(100, 20));
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  struct Spy warm;
  EACH (round, 3) {
    warm = spy;
    OK(rowcl_where(ctx, arg(&mask), arg(&x), arg(&y), arg(&out)));
    OK(rowcl_masked_scatter(ctx, arg(&out), arg(&mask), arg(&x)));
    OK(rowcl_scatter_rows(ctx, arg(&out), arg(&index), arg(&x), &add));
    OK(rowcl_choice(ctx, 20, 0, arg(&x), arg(&draws), NULL));
    OK(rowcl_span_reduce(ctx, arg(&x), arg(&index), arg(&index), NULL, arg(&out), NULL, NULL));
  }
  CHECK(spy.launches > warm.launches && spy.allocations == warm.allocations &&
        spy.transfers == warm.transfers);
  EACH (i, count_of(out)) expect(out, i, 0);
  EACH (i, count_of(draws)) expect(draws, i, result(draws, i));
  settle();
  rowcl_context_destroy(ctx);
}

TEST(a_destroyed_buffer_is_used_again_unless_its_cl_mem_was_handed_out) {
  ctx = new_asynchronous_context();
  EACH (round, 4) {
    int64_t before = spy.allocations;
    rowcl_buffer *buffer;
    cl_mem mem;
    OK(rowcl_buffer_create(ctx, 100000, &buffer));
    CHECK(spy.allocations - before == (round == 0 || round == 3));
    if (round == 2) OK(rowcl_buffer_get_cl_mem(buffer, &mem));
    rowcl_buffer_destroy(buffer);
  }
  rowcl_context_destroy(ctx);
}

static float shared_table[2][64];

static void *add_to_one_row(void *row) {
  rowcl_context *own;
  if (rowcl_context_create(NULL, &own)) return NULL;
  int64_t named[2] = {(intptr_t)row, (intptr_t)row};
  rowcl_array table = rowcl_matrix(shared_table, ROWCL_F32, 2, 64, 64),
              index = rowcl_vector(named, ROWCL_I64, 1);
  rowcl_array one = rowcl_scalar(&(float){1}, ROWCL_F32);
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  // With as many indexes as rows the whole table travels, and with fewer only those named.
  EACH (i, 400) index.shape[0] = 1 + i % 2, rowcl_scatter_rows(own, &table, &index, &one, &add);
  rowcl_context_destroy(own);
  return NULL;
}

FRESH_TEST(the_copying_path_never_writes_back_a_row_that_it_did_not_name,
           "ROWCL_HOST_MEMORY=copy") {
  pthread_t other;
  rowcl_context_destroy(new_context());
  CHECK(!pthread_create(&other, NULL, add_to_one_row, (void *)1));
  add_to_one_row(NULL);
  pthread_join(other, NULL);
  CHECK(shared_table[0][0] == 600 && shared_table[1][63] == 600);
}

TEST(masks_need_under_one_percent_of_their_data_and_draws_and_all_spans_nothing) {
  int64_t rows = 100000, width = 2000, count = rows * width;
  rowcl_context *own;
  OK(rowcl_context_create(NULL, &own));
  rowcl_buffer *buffers[3];
  EACH (i, 3) OK(rowcl_buffer_create(own, i ? 4 * count : count, buffers + i));
  rowcl_array mask =
      rowcl_in_buffer(rowcl_matrix(NULL, ROWCL_BOOL, rows, width, width), buffers[0], 0);
  rowcl_array x = rowcl_in_buffer(rowcl_matrix(NULL, ROWCL_F32, rows, width, width), buffers[1], 0),
              y = x;
  rowcl_array list = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_F32, count), buffers[2], 0);
  rowcl_array truth = rowcl_scalar("\1", ROWCL_BOOL),
              draws = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I64, 1000), buffers[2], 0);
  y.buffer = buffers[2];
  OK(rowcl_copy_rows(own, &mask, &truth, NULL));

  int64_t before = spy.allocated_bytes;
  OK(rowcl_permutation(own, INT64_C(1) << 40, &draws, NULL));
  OK(rowcl_all_spans(own, &x, 1, NULL, NULL, &y, NULL));
  CHECK(spy.allocated_bytes == before);
  OK(rowcl_masked_select(own, &x, &mask, &list, NULL));
  OK(rowcl_masked_scatter(own, &x, &mask, &list));
  printf("  scratch memory for masks: %.4f%% of the data\n",
         100.0 * (spy.allocated_bytes - before) / (4 * count));
  CHECK(spy.allocated_bytes - before < 4 * count / 100);
  EACH (i, 3) rowcl_buffer_destroy(buffers[i]);
  rowcl_context_destroy(own);
}

TEST(scatter_memory_follows_the_indexes_and_not_the_height) {
  rowcl_context *own;
  rowcl_buffer *buffer;
  OK(rowcl_context_create(NULL, &own));
  OK(rowcl_buffer_create(own, 1 << 28, &buffer));
  int64_t rows[] = {0, 1 << 25};
  float one = 1;
  rowcl_array dst = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_F32, 1 << 26), buffer, 0);
  rowcl_array index = rowcl_vector(rows, ROWCL_I64, 2), src = rowcl_scalar(&one, ROWCL_F32);
  int64_t before = spy.allocated_bytes;
  OK(rowcl_scatter_rows(own, &dst, &index, &src,
                        (rowcl_row_options[]){row_options(ROWCL_OP_ADD, 1, 0)}));
  CHECK(spy.allocated_bytes - before < 1 << 17);
  rowcl_buffer_destroy(buffer), rowcl_context_destroy(own);
}

static int64_t allocated_before;

static void start_counting(void) { ctx = new_context(), allocated_before = spy.allocated_bytes; }

static void expect_at_most(int64_t bytes) {
  note("%lld bytes", (long long)(spy.allocated_bytes - allocated_before));
  CHECK(spy.allocated_bytes - allocated_before <= bytes + (1 << 17));
  rowcl_context_destroy(ctx);
}

TEST(scratch_stays_within_what_the_manual_says) {
  enum { N = 1 << 20 };
  static float values[2 * N];
  static int32_t draws[N];
  float one = 1;
  rowcl_array x = rowcl_vector(values, ROWCL_F32, N), grad = rowcl_vector(&one, ROWCL_F32, 1);
  rowcl_array starts = rowcl_vector(&(int32_t){0}, ROWCL_I32, 1),
              ends = rowcl_vector(&(int32_t){N}, ROWCL_I32, 1);
  start_counting();
  OK(rowcl_span_reduce_grad(ctx, &grad, NULL, &starts, &ends, &x, NULL));
  expect_at_most(10 * N);

  rowcl_array pairs = rowcl_matrix(values, ROWCL_F32, N / 2, 2, 2),
              out = rowcl_matrix(draws, ROWCL_I32, N / 2, 1, 1);
  start_counting();
  OK(rowcl_choice(ctx, 2, 1, &pairs, &out, NULL));
  expect_at_most(0);

  rowcl_array mask = rowcl_scalar("\1", ROWCL_BOOL),
              repeated = rowcl_matrix(values + N, ROWCL_F32, N, 1000, 0);
  start_counting();
  OK(rowcl_masked_scatter(ctx, &x, &mask, &repeated));
  expect_at_most(0);

  spy.is_dry = true, out.shape[0] = 4096;
  start_counting();
  OK(rowcl_choice(ctx, N, 0, &x, &out, NULL));
  expect_at_most(70 << 20);
}

TEST(sixty_three_matrices_take_four_launches) {
  enum { MATRICES = 63 };
  style = DENSE, home = ON_DEVICE;
  Array pairs = new_array(ROWCL_I32, SHAPE(MATRICES, 2)),
        out = new_array(ROWCL_F32, SHAPE(MATRICES));
  rowcl_array views[MATRICES];
  int64_t heights[MATRICES];
  EACH (i, MATRICES) {
    Array matrix = VALUES(ROWCL_F32, -1, i);
    set(pairs, 2 * i, i), set(pairs, 2 * i + 1, 1), views[i] = *arg(&matrix), heights[i] = 2;
  }
  rowcl_row_plan *plan;
  OK(rowcl_row_plan_create(ctx, arg(&pairs), heights, MATRICES, 0, &plan));
  int64_t before = spy.launches;
  OK(rowcl_row_plan_gather(plan, views, MATRICES, arg(&out), NULL));
  rowcl_row_plan_destroy(plan);
  CHECK(spy.launches - before == 4);
  EACH (i, MATRICES) expect(out, i, i);
}

TEST(a_device_without_f64_still_moves_it_and_samples_from_it) {
  spy.hides_f64 = true;
  ctx = new_asynchronous_context();
  spy.hides_f64 = false;
  Array x = VALUES(ROWCL_F64, 0, 0.1), out = new_array(ROWCL_F64, SHAPE(2)),
        draw = new_array(ROWCL_I32, SHAPE(1));
  REFUSED(UNSUPPORTED, "no f64 arithmetic",
          rowcl_all_spans(ctx, arg(&x), 1, NULL, NULL, arg(&out), NULL));
  OK(rowcl_copy_rows(ctx, arg(&out), arg(&x), NULL));
  OK(rowcl_choice(ctx, 2, 1, arg(&x), arg(&draw), NULL));
  EXPECT(out, 0, 0.1);
  EXPECT(draw, 1);
  settle();
  rowcl_context_destroy(ctx);
}

TEST(the_lowest_and_highest_random_words_never_draw_a_zero_weight) {
  const char *forced[] = {"#define FORCED 0u\n", "#define FORCED ~0u\n"};
  EACH (i, 2) {
    char text[512];
    snprintf(text, sizeof text,
             "%s#define block_at(...) ((uint4)FORCED)\n"
             "#define blocks_from(...) ((Blocks){(Uints)FORCED, (Uints)FORCED, (Uints)FORCED, "
             "(Uints)FORCED})\n"
             "INLINE ulong take_below",
             forced[i]);
    setenv("SPY_OLD", "INLINE ulong take_below", 1), setenv("SPY_NEW", text, 1);
    ctx = new_asynchronous_context();
    Array p = VALUES(ROWCL_F32, 0, 1), tiny_ends = VALUES(ROWCL_F32, 0, 1e-40, 1e30, 1e-40, 0);
    Array out = new_array(ROWCL_I32, SHAPE(3)), raced = new_array(ROWCL_I32, SHAPE(1)),
          extreme = new_array(ROWCL_I32, SHAPE(1));
    OK(rowcl_choice(ctx, 2, 1, arg(&p), arg(&out), NULL));
    OK(rowcl_choice(ctx, 2, 0, arg(&p), arg(&raced), NULL));
    OK(rowcl_choice(ctx, 5, 1, arg(&tiny_ends), arg(&extreme), NULL));
    unsetenv("SPY_OLD");
    EXPECT(out, 1, 1, 1);
    EXPECT(raced, 1);
    // This shows that the words were forced, and that the tiniest weight has a chance.
    EXPECT(extreme, i ? 3 : 1);
    settle();
    rowcl_context_destroy(ctx);
  }
}
