// rowcl as a guest in someone's process.

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "arrays.h"

extern char **environ;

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

static void expect_clean_exit(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  if (status != 0) FAIL("the child ended with wait status %#x", status);
}

TEST(a_forked_child_gets_an_error_and_not_a_hang) {
  pid_t child = fork();
  if (child == 0) {
    alarm(20);
    rowcl_context *fresh;
    int32_t count;
    bool refused = rowcl_context_sync(ctx) == ROWCL_ERROR_FORKED &&
                   rowcl_device_count(&count) == ROWCL_ERROR_FORKED &&
                   rowcl_context_create(NULL, &fresh) == ROWCL_ERROR_FORKED &&
                   strstr(rowcl_last_error(), "spawn");
    rowcl_context_destroy(ctx);
    _exit(!refused);
  }
  expect_clean_exit(child);
  OK(rowcl_context_sync(ctx));
}

static void ignore_signal(int number) { (void)number; }

static int keeps_signal_handlers(void) {
  int signals[] = {SIGHUP, SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,
                   SIGFPE, SIGUSR1, SIGSEGV, SIGUSR2, SIGTERM};
  EACH (i, COUNT(signals)) signal(signals[i], ignore_signal);
  int64_t draws[9];
  rowcl_array out = rowcl_vector(draws, ROWCL_I64, 9);
  if (rowcl_context_create(NULL, &ctx) || rowcl_permutation(ctx, 99, &out, NULL)) return 1;
  rowcl_context_destroy(ctx);
  EACH (i, COUNT(signals))
    if (signal(signals[i], SIG_DFL) != ignore_signal) return 2;
  return 0;
}

static int leaves_work_in_flight(void) {
  rowcl_context_options options;
  static rowcl_buffer *buffer;
  rowcl_context_options_init(&options, sizeof options);
  options.asynchronous = 1;
  if (rowcl_context_create(&options, &ctx) || rowcl_buffer_create(ctx, 8 << 20, &buffer)) return 1;
  rowcl_array out = rowcl_in_buffer(rowcl_vector(NULL, ROWCL_I64, 1 << 20), buffer, 0);
  EACH (i, 5)
    if (rowcl_permutation(ctx, 1 << 20, &out, NULL)) return 2;
  return 0;
}

// These need a process that has not used OpenCL yet, so the program runs itself again.
int run_as_child(const char *role) {
  alarm(120);
  return strcmp(role, "signals") ? leaves_work_in_flight() : keeps_signal_handlers();
}

static void expect_child_passes(char *role) {
  pid_t child;
  CHECK(!posix_spawn(&child, program_path, NULL, NULL,
                     (char *[]){(char *)program_path, "--child", role, NULL}, environ));
  expect_clean_exit(child);
}

TEST(the_signal_handlers_of_the_host_survive) { expect_child_passes("signals"); }

TEST(exit_with_work_in_flight_is_clean) {
  EACH (i, 4) expect_child_passes("exit");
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
