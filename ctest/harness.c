// Runs the tests: suite [--brief] [--f32] [--except] [part of a file's or a test's name ...]

#include "harness.h"

#include <libgen.h>
#include <setjmp.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "arrays.h"

rowcl_context *ctx;
rowcl_device_info device;
bool brief, f32_only;
const char *program_path;

static struct {
  char name[128];
  void (*body)(void);
} tests[256];
static int test_count;
static bool is_child;
static jmp_buf abandon;
static char latest_note[256];
static uint64_t random_state;

void add_test(const char *file, const char *name, void (*body)(void)) {
  if (test_count == COUNT(tests)) abort();
  const char *slash = strrchr(file, '/');
  snprintf(tests[test_count].name, sizeof tests->name, "%s:%s", slash ? slash + 1 : file, name);
  tests[test_count++].body = body;
}

void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(latest_note, sizeof latest_note, format, arguments);
  va_end(arguments);
}

void fail_at(const char *file, int line, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  printf("%s:%d: ", file, line);
  vprintf(format, arguments);
  printf("\n  %s\n", latest_note);
  va_end(arguments);
  longjmp(abandon, 1);
}

void check_status(const char *file, int line, rowcl_status got, rowcl_status wanted,
                  const char *text) {
  const char *message = got == ROWCL_OK ? "" : rowcl_last_error();
  if (got != wanted || !strstr(message, text))
    fail_at(file, line, "wanted status %d \"%s\", got %d \"%s\"", wanted, text, got, message);
}

// SplitMix64.
uint64_t random_bits(void) {
  uint64_t x = random_state += 0x9e3779b97f4a7c15u;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
  x = (x ^ x >> 27) * 0x94d049bb133111ebu;
  return x ^ x >> 31;
}

int64_t random_below(int64_t bound) { return bound ? (int64_t)(random_bits() % bound) : 0; }

bool one_in(int64_t times) { return random_below(times) == 0; }

// FNV-1a.
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size) {
  EACH (i, (int64_t)size) hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3u;
  return hash;
}

bool is_built_in(void) { return !strcmp(device.name, "host"); }

rowcl_context *new_context(void) {
  rowcl_context *created;
  OK(rowcl_context_create(NULL, &created));
  return created;
}

void expect_clean_exit(pid_t child) {
  int status;
  CHECK(waitpid(child, &status, 0) == child);
  if (status != 0) FAIL("the child ended with wait status %#x", status);
}

void run_afresh(const char *name, void (*body)(void), const char **variables) {
  extern char **environ;
  pid_t child;
  if (is_child) {
    while (*variables) putenv((char *)*variables++);
    alarm(300);
    body();
    return;
  }
  // The system cannot start a program for another processor by itself.
  char *command[] = {getenv("SUITE_EMULATOR"), (char *)program_path, "--child", (char *)name, NULL};
  char **words = command + !command[0];
  CHECK(!posix_spawnp(&child, words[0], NULL, NULL, words, environ));
  expect_clean_exit(child);
}

rowcl_context *new_asynchronous_context(void) {
  rowcl_context_options options;
  OK(rowcl_context_options_init(&options, sizeof options));
  options.asynchronous = 1;
  rowcl_context *created;
  OK(rowcl_context_create(&options, &created));
  return created;
}

rowcl_row_options row_options(uint32_t op, double alpha, uint32_t negative) {
  rowcl_row_options options;
  OK(rowcl_row_options_init(&options, sizeof options));
  options.op = op, options.alpha = alpha, options.negative = negative;
  return options;
}

rowcl_sample_options sample_options(uint64_t seed) {
  rowcl_sample_options options;
  OK(rowcl_sample_options_init(&options, sizeof options));
  options.seed = seed;
  return options;
}

rowcl_span_options span_options(uint32_t op) {
  rowcl_span_options options;
  OK(rowcl_span_options_init(&options, sizeof options));
  options.op = op;
  return options;
}

rowcl_all_spans_options all_spans_options(uint32_t op, uint32_t layout, int64_t min_width) {
  rowcl_all_spans_options options;
  OK(rowcl_all_spans_options_init(&options, sizeof options));
  options.op = op, options.layout = layout, options.min_width = min_width;
  return options;
}

FILE *open_data(const char *name) {
  char folder[2048], path[4096];
  snprintf(folder, sizeof folder, "%s", program_path);
  snprintf(path, sizeof path, "%s/%s", dirname(folder), name);
  FILE *file = fopen(path, "r");
  if (!file) FAIL("cannot open %s", path);
  return file;
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static bool passes(int test) {
  static rowcl_context *shared;
  shared = ctx;
  double start = seconds();
  random_state = hash_bytes(1, tests[test].name, strlen(tests[test].name));
  latest_note[0] = 0;
  volatile bool passed = false;
  if (!setjmp(abandon)) {
    tests[test].body();
    settle();
    passed = true;
  }
  if (tidy_up) tidy_up();
  reset_arrays();
  ctx = shared;
  if (!is_child)
    printf("%s %s (%.1f s)\n", passed ? "ok    " : "FAILED", tests[test].name, seconds() - start);
  return passed;
}

int main(int count, char **arguments) {
  setvbuf(stdout, NULL, _IOLBF, 0);
  program_path = arguments[0];
  is_child = count == 3 && !strcmp(arguments[1], "--child");
  EACH (test, is_child ? test_count : 0)
    if (!strcmp(strchr(tests[test].name, ':') + 1, arguments[2])) return !passes(test);
  int first = 1;
  brief = first < count && !strcmp(arguments[first], "--brief") && ++first;
  f32_only = first < count && !strcmp(arguments[first], "--f32") && ++first;
  bool except = first < count && !strcmp(arguments[first], "--except") && ++first;
  if (rowcl_context_create(NULL, &ctx) || rowcl_context_get_info(ctx, &device, sizeof device)) {
    printf("FAILED %s\n", rowcl_last_error());
    return 1;
  }
  printf("%s, %s %s\n", device.name, device.platform, device.driver);
  int run = 0, failed = 0;
  EACH (test, test_count) {
    bool named = false;
    for (int i = first; i < count; i++) named |= strstr(tests[test].name, arguments[i]) != NULL;
    if (first < count && named == except) continue;
    run++;
    failed += !passes(test);
  }
  rowcl_context_destroy(ctx);
  printf("%d passed, %d failed\n", run - failed, failed);
  return failed > 0 || run == 0;
}
