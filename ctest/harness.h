// Declaring tests, checking results, and seeded randomness.
#ifndef HARNESS_H
#define HARNESS_H

#include <math.h>
#include <rowcl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

// A blocking context on the default device, shared by all tests.
extern rowcl_context *ctx;
extern rowcl_device_info device;

// Set by --brief, for simulators: each kernel variant still runs, on less data.
extern bool brief;
// Set by --f32, to spare a slow compiler: tests that go through the types take only this one.
extern bool f32_only;
extern const char *program_path;

// Runs after each test, passed or failed.
__attribute__((weak)) void tidy_up(void);

void add_test(const char *file, const char *name, void (*body)(void));
#define TEST(name)                                                                               \
  static void name(void);                                                                        \
  __attribute__((constructor)) static void add_##name(void) { add_test(__FILE__, #name, name); } \
  static void name(void)

// A test that needs a process of its own, with no context made yet and these variables set, such
// as "NAME=value". The program runs itself again for it.
#define FRESH_TEST(name, ...)                                                          \
  static void name##_body(void);                                                       \
  TEST(name) {                                                                         \
    run_afresh(#name, name##_body, (const char *[]){__VA_ARGS__ __VA_OPT__(, ) NULL}); \
  }                                                                                    \
  static void name##_body(void)
void run_afresh(const char *name, void (*body)(void), const char **variables);
void expect_clean_exit(pid_t child);

// Ends the test, and prints the latest note with the message.
_Noreturn void fail_at(const char *file, int line, const char *format, ...);
void note(const char *format, ...);
void check_status(const char *file, int line, rowcl_status got, rowcl_status wanted,
                  const char *text);

#define FAIL(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
#define OK(call) check_status(__FILE__, __LINE__, call, ROWCL_OK, "")
// The call fails with ROWCL_ERROR_<kind>, and its message holds `text`.
#define REFUSED(kind, text, call) check_status(__FILE__, __LINE__, call, ROWCL_ERROR_##kind, text)

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define EACH(i, count) for (int64_t i = 0; i < (count); i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Each test's numbers follow from its name.
uint64_t random_bits(void);
int64_t random_below(int64_t bound);
bool one_in(int64_t times);
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

bool is_built_in(void);
rowcl_context *new_context(void);
rowcl_context *new_asynchronous_context(void);
rowcl_row_options row_options(uint32_t op, double alpha, uint32_t negative);
rowcl_sample_options sample_options(uint64_t seed);
rowcl_span_options span_options(uint32_t op);
rowcl_all_spans_options all_spans_options(uint32_t op, uint32_t layout, int64_t min_width);

// Opens a data file, which lies beside the program.
FILE *open_data(const char *name);

#endif
