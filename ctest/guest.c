// rowcl as a guest in someone's process.

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "arrays.h"

enum { THREADS = 8, ROWS = 300 };

// Adds rows whose values only this thread uses, and fails a call that only it makes.
static void *work_alone(void *shared) {
  static int next_number;
  int number = __atomic_add_fetch(&next_number, 1, __ATOMIC_RELAXED);
  rowcl_context *own = NULL;
  if (!shared && rowcl_context_create(NULL, &own)) return "no context";
  rowcl_row_options add;
  rowcl_row_options_init(&add, sizeof add);
  add.op = ROWCL_OP_ADD;
  float terms[ROWS], sums[3] = {0};
  int32_t index[ROWS];
  EACH (i, ROWS) terms[i] = number, index[i] = i % 3;
  rowcl_array dst = rowcl_vector(sums, ROWCL_F32, 3), src = rowcl_vector(terms, ROWCL_F32, ROWS);
  rowcl_array rows = rowcl_vector(index, ROWCL_I32, ROWS);
  char *problem = NULL, message[32];
  snprintf(message, sizeof message, "index[0] is %d,", 100 + number);
  EACH (round, 40) {
    index[0] = round % 2 ? 100 + number : 0;
    rowcl_status status = rowcl_scatter_rows(shared ? shared : own, &dst, &rows, &src, &add);
    if (round % 2 ? !strstr(rowcl_last_error(), message) : status)
      problem = "a wrong status or message";
  }
  EACH (i, 3)
    if (sums[i] != 20 * number * ROWS / 3) problem = "a wrong sum";
  rowcl_context_destroy(own);
  return problem;
}

TEST(eight_threads_work_on_one_context_and_on_their_own) {
  EACH (sharing, 2) {
    pthread_t threads[THREADS];
    void *problems[THREADS];
    EACH (i, THREADS) CHECK(!pthread_create(threads + i, NULL, work_alone, sharing ? ctx : NULL));
    EACH (i, THREADS) pthread_join(threads[i], problems + i);
    EACH (i, THREADS)
      if (problems[i]) FAIL("%s", (char *)problems[i]);
  }
  char text[200], cut[8];
  OK(rowcl_context_last_error(ctx, text, sizeof text));
  OK(rowcl_context_last_error(ctx, cut, sizeof cut));
  CHECK(strstr(text, "scatter_rows: index[0] is 1") == text && !strcmp(cut, "scatter"));
}

static void *add_ones(void *totals) {
  static const int32_t rows[4096];
  float one = 1;
  rowcl_array dst = rowcl_matrix(totals, ROWCL_F32, 1, 64, 64), src = rowcl_scalar(&one, ROWCL_F32);
  rowcl_array index = rowcl_vector(rows, ROWCL_I32, 3);
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  EACH (i, is_built_in() ? 20000 : 200) rowcl_scatter_rows(ctx, &dst, &index, &src, &add);
  return NULL;
}

TEST(threads_that_add_into_one_array_lose_nothing) {
  float totals[64] = {0};
  pthread_t other;
  CHECK(!pthread_create(&other, NULL, add_ones, totals));
  add_ones(totals);
  pthread_join(other, NULL);
  EACH (i, 64) CHECK(totals[i] == 6 * (is_built_in() ? 20000 : 200));
}

static bool flipping;

static void *flip_index(void *buffer) {
  for (int32_t i = 0; __atomic_load_n(&flipping, __ATOMIC_RELAXED); i++) {
    rowcl_buffer_write(buffer, 0, &(int32_t){i % 2 ? 100 : 1}, 4);
    usleep(i % 50);
  }
  return NULL;
}

TEST(a_buffer_write_never_comes_between_a_check_and_its_use) {
  float rows[101], picked;
  EACH (i, COUNT(rows)) rows[i] = i;
  rowcl_buffer *flipped, *table;
  OK(rowcl_buffer_create(ctx, 4, &flipped));
  OK(rowcl_buffer_create(ctx, sizeof rows, &table));
  OK(rowcl_buffer_write(table, 0, rows, sizeof rows));
  rowcl_array src = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_F32, 4), table, 0);
  rowcl_array index = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I32, 1), flipped, 0);
  rowcl_array out = rowcl_vector(&picked, ROWCL_F32, 1);
  pthread_t flipper;
  flipping = true;
  CHECK(!pthread_create(&flipper, NULL, flip_index, flipped));
  int outside = 0;
  EACH (i, is_built_in() ? 300000 : 5000)
    outside += rowcl_gather_rows(ctx, &src, &index, &out, NULL) == ROWCL_OK && picked == 100;
  __atomic_store_n(&flipping, false, __ATOMIC_RELAXED);
  pthread_join(flipper, NULL);
  rowcl_buffer_destroy(flipped), rowcl_buffer_destroy(table);
  CHECK(outside == 0);
}

TEST(a_forked_child_that_needs_opencl_gets_an_error_and_not_a_hang) {
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    rowcl_buffer *buffer;
    rowcl_status wanted = is_built_in() ? ROWCL_OK : ROWCL_ERROR_FORKED;
    int32_t count;
    bool right =
        rowcl_context_sync(ctx) == wanted && rowcl_buffer_create(ctx, 1, &buffer) == wanted;
    if (!is_built_in())
      right &= rowcl_device_count(&count) == wanted && strstr(rowcl_last_error(), "spawn");
    rowcl_context_destroy(ctx);
    _exit(!right);
  }
  expect_clean_exit(child);
  OK(rowcl_context_sync(ctx));
}

static void ignore_signal(int number) { (void)number; }

// Leaves the work in flight, if the context is asynchronous.
static void shuffle_in_a_buffer(int64_t count, int times) {
  static rowcl_buffer *buffer;
  OK(rowcl_buffer_create(ctx, 8 * count, &buffer));
  rowcl_array out = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I64, count), buffer, 0);
  EACH (i, times) OK(rowcl_permutation(ctx, count, &out, NULL));
}

FRESH_TEST(the_signal_handlers_of_the_host_survive) {
  int signals[] = {SIGHUP, SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,
                   SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2, SIGTERM};
  EACH (i, COUNT(signals)) signal(signals[i], ignore_signal);
  ctx = new_context();
  shuffle_in_a_buffer(99, 1);
  rowcl_context_destroy(ctx);
  EACH (i, COUNT(signals)) CHECK(signal(signals[i], SIG_DFL) == ignore_signal);
}

static void leave_work_in_flight(void) {
  ctx = new_asynchronous_context();
  shuffle_in_a_buffer(1 << 20, 5);
}

TEST(exit_with_work_in_flight_is_clean) {
  EACH (i, ctx ? 4 : 1) run_afresh(__func__, leave_work_in_flight, (const char *[]){NULL});
}

TEST(handles_work_whichever_others_have_been_freed) {
  int64_t height = 2, order[] = {1, 0};
  float weights[] = {0, 1};
  rowcl_array index = rowcl_vector(order, ROWCL_I64, 2), p = rowcl_vector(weights, ROWCL_F32, 2);
  EACH (last, 3) {
    rowcl_context *own = new_asynchronous_context();
    rowcl_buffer *buffer;
    rowcl_row_plan *plan;
    rowcl_sampler *sampler;
    OK(rowcl_buffer_create(own, sizeof order, &buffer));
    OK(rowcl_buffer_write(buffer, 0, order, sizeof order));
    OK(rowcl_row_plan_create(own, &index, &height, 1, 0, &plan));
    OK(rowcl_sampler_create(own, &p, &sampler));
    rowcl_context_destroy(own);
    int64_t got[2] = {-1, -1};
    rowcl_array out = rowcl_vector(got, ROWCL_I64, 2);
    EACH (step, 3) {
      int which = (last + 1 + step) % 3;
      OK(which == 0   ? rowcl_buffer_read(buffer, 0, got, sizeof got)
         : which == 1 ? rowcl_row_plan_gather(plan, &index, 1, &out, NULL)
                      : rowcl_sampler_draw(sampler, &out, NULL));
      CHECK(got[0] == (which != 1) && got[1] == (which != 0));
      which == 0   ? rowcl_buffer_destroy(buffer)
      : which == 1 ? rowcl_row_plan_destroy(plan)
                   : rowcl_sampler_destroy(sampler);
    }
  }
}

TEST(memory_stays_flat_over_a_hundred_thousand_calls) {
  ctx = new_asynchronous_context(), home = ON_DEVICE;
  Array x = VALUES(ROWCL_F32, 1, 2), index = VALUES(ROWCL_I32, 1, 0),
        out = new_array(ROWCL_F32, SHAPE(2));
  size_t warm = 0;
  EACH (i, 100000) {
    if (i == 1000) warm = mallinfo2().uordblks;
    OK(rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&out), NULL));
    if (i % 100 == 99) OK(rowcl_context_sync(ctx));
  }
  // Less than the smallest allocation for one call in five.
  CHECK(mallinfo2().uordblks < warm + (512 << 10));
  EXPECT(out, 2, 1);
  settle();
  rowcl_context_destroy(ctx);
}

TEST(inputs_may_lie_in_read_only_pages) {
  static const float values[2000] = {[1] = 7, [1999] = 9};
  static const int32_t rows[] = {1998, 0};
  float picked[2];
  rowcl_array src = rowcl_vector(values + 1, ROWCL_F32, 1999),
              index = rowcl_vector(rows, ROWCL_I32, 2);
  rowcl_array out = rowcl_vector(picked, ROWCL_F32, 2);
  OK(rowcl_gather_rows(ctx, &src, &index, &out, NULL));
  CHECK(picked[0] == 9 && picked[1] == 7);
}
