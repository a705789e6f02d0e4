// Four jobs at their users' sizes. Each is timed, and its result checked. They run on host arrays,
// and again in device buffers if there is a GPU.

#include <math.h>
#include <rowcl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static rowcl_context *ctx;
static int in_buffers;
static double best_seconds;

static void stop(const char *why) {
  fprintf(stderr, "%s\n", why);
  exit(1);
}

static void ok(rowcl_status status) {
  if (status != ROWCL_OK) stop(rowcl_last_error());
}

static void *zeros(int64_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) stop("out of memory");
  return memory;
}

static double now(void) {
  struct timespec time;
  timespec_get(&time, TIME_UTC);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

// The best of five, since on a GPU the first call also compiles the kernel.
#define TIME(call)                                    \
  best_seconds = INFINITY;                            \
  for (int turn = 0; turn < 5; turn++) {              \
    double start = now();                             \
    ok(call);                                         \
    best_seconds = fmin(best_seconds, now() - start); \
  }

static void report(const char *job, double bytes, int is_right) {
  printf("%-56s %8.2f ms %7.1f GB/s  %s\n", job, 1e3 * best_seconds, bytes / best_seconds / 1e9,
         is_right ? "ok" : "WRONG");
  if (!is_right) exit(1);
}

// A copy of a dense host array, in the place where the jobs are to run.
static rowcl_array placed(rowcl_array host, int64_t bytes) {
  if (!in_buffers) {
    host.host = memcpy(zeros(bytes, 1), host.host, bytes);
    return host;
  }
  rowcl_buffer *buffer;
  ok(rowcl_buffer_create(ctx, bytes, &buffer));
  ok(rowcl_buffer_write(buffer, 0, host.host, bytes));
  return rowcl_in_buffer(host, buffer, 0);
}

static void fetch(rowcl_array array, void *into, int64_t bytes) {
  if (in_buffers)
    ok(rowcl_buffer_read(array.buffer, 0, into, bytes));
  else
    memcpy(into, array.host, bytes);
}

static void release(rowcl_array array) { rowcl_buffer_destroy(array.buffer), free(array.host); }

typedef enum { SWITCH, UPDATE } RowJob;

// SWITCH picks each row from one of two matrices. UPDATE overwrites rows of the second in place.
static void mask_rows(const char *job, RowJob kind, uint32_t dtype, int64_t rows, int64_t columns,
                      int one_in) {
  int64_t count = rows * columns, chosen = 0;
  uint32_t *data = zeros(count, 4);
  uint8_t *flags = zeros(rows, 1);
  for (int64_t row = 0; row < rows; row++) chosen += flags[row] = rand() % one_in == 0;
  rowcl_array cond = placed(rowcl_matrix(flags, ROWCL_BOOL, rows, 1, 1), rows);
  rowcl_array host = rowcl_matrix(data, dtype, rows, columns, columns);
  for (int64_t i = 0; i < count; i++) data[i] = (uint32_t)i;
  rowcl_array a = placed(host, 4 * count);
  for (int64_t i = 0; i < count; i++) data[i] = ~(uint32_t)i;
  rowcl_array b = placed(host, 4 * count), out = kind == SWITCH ? placed(host, 4 * count) : b;

  TIME(kind == SWITCH ? rowcl_where(ctx, &cond, &a, &b, &out)
                      : rowcl_assign_where(ctx, &b, &cond, &a));

  fetch(out, data, 4 * count);
  int is_right = 1;
  for (int64_t i = 0; i < count; i++)
    is_right &= data[i] == (uint32_t)(flags[i / columns] ? i : ~i);
  report(job, 8.0 * (kind == SWITCH ? rows : chosen) * columns, is_right);
  if (kind == SWITCH) release(out);
  release(a), release(b), release(cond);
  free(data), free(flags);
}

static void draw(void) {
  const int64_t n = 10000000, size = 1000000;
  int64_t *draws = zeros(size, 8);
  rowcl_array out = placed(rowcl_vector(draws, ROWCL_I64, size), 8 * size);

  TIME(rowcl_choice(ctx, n, 0, NULL, &out, NULL));

  fetch(out, draws, 8 * size);
  uint8_t *seen = zeros(n, 1);
  int is_right = 1;
  for (int64_t i = 0; i < size; i++) is_right &= draws[i] >= 0 && draws[i] < n && !seen[draws[i]]++;
  report("draw 1,000,000 of 10,000,000 without replacement", 8.0 * size, is_right);
  release(out);
  free(draws), free(seen);
}

static rowcl_array placed_batch(float *data, int64_t batch, int64_t rows, int64_t features) {
  rowcl_array host = {.host = data,
                      .dtype = ROWCL_F32,
                      .rank = 3,
                      .shape = {batch, rows, features},
                      .strides = {rows * features, features, 1}};
  return placed(host, 4 * batch * rows * features);
}

static void sum_spans(int64_t max_bytes) {
  enum { LENGTH = 200, FEATURES = 768, MAX_WIDTH = 50 };
  int64_t spans, batch = 16;
  ok(rowcl_span_count(LENGTH, 1, MAX_WIDTH, &spans));
  while (batch > 1 && 4 * batch * spans * FEATURES > max_bytes) batch /= 2;
  float *values = zeros(batch * LENGTH * FEATURES, 4), *sums = zeros(batch * spans * FEATURES, 4);
  // Small whole numbers, whose sums are exact.
  for (int64_t i = 0; i < batch * LENGTH * FEATURES; i++) values[i] = (float)(rand() % 100);
  rowcl_array x = placed_batch(values, batch, LENGTH, FEATURES),
              out = placed_batch(sums, batch, spans, FEATURES);

  TIME(rowcl_all_spans(ctx, &x, MAX_WIDTH, NULL, NULL, &out, NULL));

  fetch(out, sums, 4 * batch * spans * FEATURES);
  int is_right = 1;
  const float *sum = sums;
  for (int64_t sequence = 0; sequence < batch; sequence++) {
    static float running[LENGTH * FEATURES];
    memset(running, 0, sizeof running);
    for (int width = 1; width <= MAX_WIDTH; width++) {
      const float *last_rows = values + (sequence * LENGTH + width - 1) * FEATURES;
      for (int i = 0; i < (LENGTH - width + 1) * FEATURES; i++)
        is_right &= *sum++ == (running[i] += last_rows[i]);
    }
  }
  char job[64];
  snprintf(job, sizeof job, "sum every span of width 1 to 50 of %d x 200 x 768", (int)batch);
  report(job, 4.0 * batch * (LENGTH + spans) * FEATURES, is_right);
  release(x), release(out);
  free(values), free(sums);
}

static void run_jobs(int64_t max_bytes) {
  mask_rows("switch the rows of 320 x 10,000 i32", SWITCH, ROWCL_I32, 320, 10000, 2);
  mask_rows("update 5% of them in place", UPDATE, ROWCL_I32, 320, 10000, 20);
  int thousands = (int)fmin(100, max_bytes / 8e6);
  char job[64];
  snprintf(job, sizeof job, "replace half the rows of %d,000 x 2,000 f32", thousands);
  mask_rows(job, UPDATE, ROWCL_F32, 1000 * thousands, 2000, 2);
  draw();
  sum_spans(max_bytes);
}

int main(void) {
  ok(rowcl_context_create(NULL, &ctx));
  printf("rowcl %s on host arrays\n", rowcl_version());
  run_jobs(1000000000);

  rowcl_device_info device;
  ok(rowcl_context_get_info(ctx, &device, sizeof device));
  if (device.kind == ROWCL_DEVICE_GPU) {
    printf("\nIn buffers on %s (%s)\n", device.name, device.platform);
    in_buffers = 1;
    run_jobs((int64_t)fmin(device.max_allocation_bytes, device.memory_bytes / 4.0));
  }
  rowcl_context_destroy(ctx);
  return 0;
}
