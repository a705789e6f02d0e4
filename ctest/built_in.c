// The built-in device as a guest. Each test has a process to itself, with an automatic context.

#define _GNU_SOURCE
#include <dirent.h>
#include <fenv.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "arrays.h"

#define AUTOMATIC "ROWCL_DEVICE=", "ROWCL_PROFILE=", "ROWCL_HOST_MEMORY="
#define ONLY_HOST "ROWCL_DEVICE=host", "ROWCL_PROFILE=", "ROWCL_HOST_MEMORY="

// Large enough for the pool.
static bool shuffles_right(void) {
  enum { N = 1 << 18 };
  int64_t *draws = malloc(N * sizeof *draws), sum = 0;
  rowcl_array out = rowcl_vector(draws, ROWCL_I64, N);
  bool ran = rowcl_permutation(ctx, N, &out, NULL) == ROWCL_OK;
  EACH (i, ran ? N : 0) sum += draws[i];
  free(draws);
  return sum == (int64_t)N * (N - 1) / 2;
}

static bool has_line_with(const char *path, const char *text) {
  char line[512];
  bool found = false;
  FILE *file = fopen(path, "r");
  while (fgets(line, sizeof line, file)) found |= strstr(line, text) != NULL;
  fclose(file);
  return found;
}

static int thread_count(void) {
  int count = -2;
  DIR *tasks = opendir("/proc/self/task");
  while (readdir(tasks)) count++;
  closedir(tasks);
  return count;
}

FRESH_TEST(host_arrays_need_no_opencl, AUTOMATIC) {
  ctx = new_asynchronous_context();
  CHECK(shuffles_right());
  OK(rowcl_context_sync(ctx));
  CHECK(has_line_with("/proc/self/maps", "librowcl") &&
        !has_line_with("/proc/self/maps", "OpenCL"));
}

FRESH_TEST(the_built_in_device_is_the_last_and_has_one_profile, AUTOMATIC) {
  int32_t count, index;
  OK(rowcl_device_count(&count));
  OK(rowcl_device_find("host", &index));
  OK(rowcl_device_get_info(index, &device, sizeof device));
  CHECK(index == count - 1 && is_built_in() && device.kind == ROWCL_DEVICE_CPU);
  setenv("ROWCL_DEVICE", "host", 1), setenv("ROWCL_PROFILE", "gpu", 1);
  REFUSED(UNSUPPORTED, "only the cpu profile", rowcl_context_create(NULL, &ctx));
}

FRESH_TEST(the_pool_has_the_size_asked_for_and_sleeps_when_idle, AUTOMATIC, "ROWCL_THREADS=0") {
  REFUSED(VALUE, "ROWCL_THREADS is \"0\"", rowcl_context_create(NULL, &ctx));
  setenv("ROWCL_THREADS", "5", 1);
  ctx = new_context();
  int before = thread_count();
  int64_t draw;
  rowcl_array out = rowcl_vector(&draw, ROWCL_I64, 1);
  OK(rowcl_permutation(ctx, 99, &out, NULL));
  CHECK(thread_count() == before && shuffles_right() && thread_count() == before + 4);
  struct rusage early, late;
  usleep(200000), getrusage(RUSAGE_SELF, &early), usleep(200000), getrusage(RUSAGE_SELF, &late);
  CHECK(late.ru_nvcsw + late.ru_nivcsw - early.ru_nvcsw - early.ru_nivcsw < 10);
  // With this thread not taking it, a signal would kill the process through a helper.
  sigset_t terminate;
  sigemptyset(&terminate), sigaddset(&terminate, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &terminate, NULL);
  kill(getpid(), SIGTERM);
  CHECK(sigwaitinfo(&terminate, NULL) == SIGTERM);
}

FRESH_TEST(the_limit_of_threads_is_as_set_or_else_from_the_environment, AUTOMATIC,
           "ROWCL_THREADS=", "OMP_NUM_THREADS=1,4") {
  ctx = new_context();
  int64_t before = thread_count(), limit;
  CHECK(shuffles_right() && thread_count() == before);
  OK(rowcl_set_threads(3));
  OK(rowcl_get_threads(&limit));
  CHECK(limit == 3 && shuffles_right() && thread_count() == before + 2);
  OK(rowcl_set_threads(0));
  setenv("ROWCL_THREADS", "2", 1);
  OK(rowcl_get_threads(&limit));
  CHECK(limit == 2);
  REFUSED(VALUE, "count is -1", rowcl_set_threads(-1));
}

static bool is_helper(const char *task) {
  char path[300], name[16] = "";
  snprintf(path, sizeof path, "/proc/self/task/%s/comm", task);
  FILE *file = fopen(path, "r");
  bool has_name = file && fscanf(file, "%15s", name) == 1;
  if (file) fclose(file);
  return has_name && !strcmp(name, "rowcl");
}

// An emulator has threads of its own.
static bool all_helpers_keep_to(const cpu_set_t *wanted) {
  int helpers = 0, keeping = 0;
  DIR *tasks = opendir("/proc/self/task");
  for (struct dirent *task; (task = readdir(tasks));) {
    cpu_set_t cores;
    if (!is_helper(task->d_name)) continue;
    CHECK(!sched_getaffinity(atoi(task->d_name), sizeof cores, &cores));
    helpers++, keeping += CPU_EQUAL(&cores, wanted);
  }
  closedir(tasks);
  return helpers && keeping == helpers;
}

FRESH_TEST(helpers_follow_a_process_that_is_pinned_later, AUTOMATIC, "ROWCL_THREADS=2",
           "OMP_NUM_THREADS=") {
  ctx = new_context();
  CHECK(shuffles_right());
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(!sched_setaffinity(0, sizeof one, &one));
  // No call waits for a helper, and a busy machine may be slow to run it.
  for (int tries = 0; tries < 1000 && !all_helpers_keep_to(&one); tries++) {
    CHECK(shuffles_right());
    usleep(10000);
  }
  CHECK(all_helpers_keep_to(&one));
  int64_t limit;
  unsetenv("ROWCL_THREADS");
  OK(rowcl_get_threads(&limit));
  CHECK(limit == 1);
}

static int64_t resident_bytes(void) {
  long pages;
  FILE *sizes = fopen("/proc/self/statm", "r");
  CHECK(fscanf(sizes, "%*d %ld", &pages) == 1);
  fclose(sizes);
  return pages * getpagesize();
}

// With these, a copy of scalars is sorted, and so takes scratch.
static const rowcl_row_options SKIPPING = {.struct_size = sizeof SKIPPING,
                                           .op = ROWCL_OP_COPY,
                                           .negative = ROWCL_NEGATIVE_SKIP,
                                           .alpha = 1};

FRESH_TEST(at_most_256_mb_of_scratch_stay_and_trimming_frees_them, AUTOMATIC) {
  ctx = new_context();
  int64_t before = resident_bytes();
  int32_t zero = 0, dst[2];
  for (int64_t count = 5 << 20; count < 40 << 20; count += count / 2) {
    rowcl_array rows = rowcl_vector(dst, ROWCL_I32, 2),
                zeros = rowcl_vector(&zero, ROWCL_I32, count);
    zeros.strides[0] = 0;
    OK(rowcl_scatter_rows(ctx, &rows, &zeros, &zeros, &SKIPPING));
    CHECK(resident_bytes() - before < 260e6);
  }
  CHECK(resident_bytes() - before > 40e6);
  OK(rowcl_context_trim(ctx));
  CHECK(resident_bytes() - before < 10e6);
}

static pthread_barrier_t together;

static void *open_the_default_device(void *info) {
  rowcl_context *own = NULL;
  rowcl_buffer *buffer = NULL;
  pthread_barrier_wait(&together);
  bool failed = rowcl_context_create(NULL, &own) || rowcl_buffer_create(own, 64, &buffer) ||
                rowcl_context_get_info(own, info, sizeof device);
  rowcl_buffer_destroy(buffer), rowcl_context_destroy(own);
  return failed ? NULL : info;
}

FRESH_TEST(threads_that_start_opencl_together_get_one_device, AUTOMATIC) {
  enum { THREADS = 8 };
  pthread_t threads[THREADS];
  rowcl_device_info found[THREADS];
  pthread_barrier_init(&together, NULL, THREADS);
  EACH (i, THREADS) CHECK(!pthread_create(threads + i, NULL, open_the_default_device, found + i));
  EACH (i, THREADS) {
    void *opened;
    CHECK(!pthread_join(threads[i], &opened) && opened);
  }
  OK(rowcl_device_get_info(-1, &device, sizeof device));
  EACH (i, THREADS) CHECK(!strcmp(found[i].name, device.name));
}

static void *shuffle_for_ever(void *unused) {
  while (shuffles_right()) continue;
  return unused;
}

FRESH_TEST(a_child_works_even_if_forked_in_the_middle_of_a_call, AUTOMATIC, "ROWCL_THREADS=3") {
  ctx = new_context();
  // This starts OpenCL, where there is any.
  OK(rowcl_context_get_info(ctx, &device, sizeof device));
  pthread_t busy;
  CHECK(!pthread_create(&busy, NULL, shuffle_for_ever, NULL));
  EACH (i, 50) {
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      bool right = shuffles_right() && thread_count() == 3;
      rowcl_context_destroy(ctx);
      _exit(!right || rowcl_context_create(NULL, &ctx) || !shuffles_right());
    }
    expect_clean_exit(child);
  }
  _exit(0);
}

static void *test_every_type(void *passed) {
  for (const uint32_t *dtype = NUMBER_TYPES; *dtype; dtype++)
    *(bool *)passed &= rowcl_context_self_test(ctx, *dtype) == ROWCL_OK;
  return NULL;
}

FRESH_TEST(a_stack_of_64_kib_is_enough, ONLY_HOST, "ROWCL_THREADS=1") {
  ctx = new_context();
  pthread_attr_t small;
  pthread_t thread;
  bool passed = true;
  pthread_attr_init(&small);
  CHECK(!pthread_attr_setstacksize(&small, MAX(64 << 10, sysconf(_SC_THREAD_STACK_MIN))));
  CHECK(!pthread_create(&thread, &small, test_every_type, &passed));
  pthread_join(thread, NULL);
  CHECK(passed);
}

static void flush_denormals(void) {
#ifdef __x86_64__
  __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
  __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
}

FRESH_TEST(the_float_mode_of_the_caller_changes_nothing_and_is_not_changed, ONLY_HOST) {
  ctx = new_context();
  fenv_t before, after;
  fesetround(FE_UPWARD), flush_denormals();
  uint32_t tiny = 1, sum = 2;
  rowcl_array dst = rowcl_vector(&sum, ROWCL_F32, 1), src = rowcl_vector(&tiny, ROWCL_F32, 1);
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  fegetenv(&before);
  OK(rowcl_copy_rows(ctx, &dst, &src, &add));
  OK(rowcl_context_self_test(ctx, ROWCL_F32));
  fegetenv(&after);
  CHECK(sum == 3 && !memcmp(&before, &after, sizeof before));
}

FRESH_TEST(two_rows_of_an_array_larger_than_memory_touch_nothing_else, AUTOMATIC) {
  int64_t rows = INT64_C(1) << 28, row_bytes = 4096, order[] = {rows - 1, 0};
  char *table =
      mmap(NULL, rows * row_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  CHECK(table != MAP_FAILED);
  EACH (i, 2) {
    CHECK(!mprotect(table + order[i] * row_bytes, row_bytes, PROT_READ | PROT_WRITE));
    memset(table + order[i] * row_bytes, 1 + i, row_bytes);
  }
  char picked[2][4096];
  rowcl_array src = rowcl_matrix(table, ROWCL_U8, rows, row_bytes, row_bytes);
  rowcl_array index = rowcl_vector(order, ROWCL_I64, 2),
              out = rowcl_matrix(picked, ROWCL_U8, 2, row_bytes, row_bytes);
  OK(rowcl_gather_rows(new_context(), &src, &index, &out, NULL));
  EACH (i, 2) CHECK(!memcmp(picked[i], table + order[i] * row_bytes, row_bytes));
}

static void leave_only(int64_t bytes) {
  long pages;
  FILE *sizes = fopen("/proc/self/statm", "r");
  CHECK(fscanf(sizes, "%ld", &pages) == 1);
  fclose(sizes);
  CHECK(!setrlimit(RLIMIT_AS, &(struct rlimit){pages * getpagesize() + bytes, RLIM_INFINITY}));
}

FRESH_TEST(a_lack_of_host_memory_is_an_error_wherever_it_strikes, AUTOMATIC) {
  enum { COUNT = 1 << 20 };
  int64_t *rows = malloc(COUNT * sizeof *rows), height = COUNT, refusals = 0;
  float *values = calloc(COUNT, sizeof *values), one = 1;
  EACH (i, COUNT) rows[i] = random_below(COUNT);
  rowcl_array index = rowcl_vector(rows, ROWCL_I64, COUNT),
              dst = rowcl_vector(values, ROWCL_F32, COUNT);
  rowcl_array src = rowcl_scalar(&one, ROWCL_F32);
  ctx = new_context();
  leave_only(1 << 20);
  REFUSED(MEMORY, "no memory", rowcl_scatter_rows(ctx, &dst, &index, &src, &SKIPPING));
  rowcl_row_plan *plan = NULL;
  for (; !plan; refusals++) {
    leave_only((1 + 6 * refusals) << 20);
    rowcl_status status = rowcl_row_plan_create(ctx, &index, &height, 1, 0, &plan);
    if (!plan) REFUSED(MEMORY, "memory", status);
  }
  CHECK(refusals > 5);
}

static void backwards(void *loops, int64_t count, rowcl_loop_body body, void *job) {
  ++*(int *)loops;
  for (int64_t part = count; part--;) body(part, part + 1, job);
}

FRESH_TEST(lent_threads_do_the_work_and_none_is_started, ONLY_HOST, "ROWCL_THREADS=2") {
  int loops = 0, before = thread_count();
  ctx = new_context();
  REFUSED(VALUE, "count is 0", rowcl_lend_threads(backwards, &loops, 0));
  OK(rowcl_lend_threads(backwards, &loops, 3));
  CHECK(shuffles_right() && loops == 1 && thread_count() == before);
  OK(rowcl_lend_threads(NULL, NULL, 0));
  CHECK(shuffles_right() && loops == 1 && thread_count() == before + 1);
}

// With this many shares, a sort scans their counts in a launch of its own.
FRESH_TEST(many_threads_sort_stably, ONLY_HOST, "ROWCL_THREADS=64") {
  ctx = new_context();
  enum { TERMS = 1 << 22, GROUPS = 2000 };
  static int32_t ids[TERMS], order[TERMS];
  EACH (i, TERMS) ids[i] = random_below(GROUPS);
  rowcl_array given = rowcl_vector(ids, ROWCL_I32, TERMS),
              sorted = rowcl_vector(order, ROWCL_I32, TERMS);
  rowcl_groups *groups;
  OK(rowcl_groups_create(ctx, &given, GROUPS, ROWCL_NEGATIVE_ERROR, &groups));
  OK(rowcl_groups_order(groups, &sorted));
  rowcl_groups_destroy(groups);
  EACH (i, TERMS - 1) {
    int32_t here = order[i], next = order[i + 1];
    CHECK(ids[here] < ids[next] || (ids[here] == ids[next] && here < next));
  }
}
