// Another thread keeps refilling an index, a mask or spans during each call. The call may give any
// result or an error, but it must stay inside its arrays. Each array ends at a page that cannot be
// touched, and wild numbers lead far outside the process, so a stray access ends the suite.

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"

enum { N = 1 << 15, SPANS = 64, WIDTH = 16, CALLS = 40 };
#define WILD 0x123456789abcll

static struct {
  void *start;
  size_t size;
} mappings[32];
static int mapped;

// Zeros.
static void *fenced(size_t bytes) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (bytes / page + 2) * page;
  char *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(start != MAP_FAILED && !mprotect(start + size - page, page, PROT_NONE));
  mappings[mapped].start = start;
  mappings[mapped++].size = size;
  return start + size - page - bytes;
}

static rowcl_array floats(int64_t rows, int64_t width) {
  return rowcl_matrix(fenced(4 * rows * width), ROWCL_F32, rows, width, width);
}

// Element i is `first + i * step`, modulo N + 1.
static rowcl_array counting(int64_t count, int64_t first, int64_t step) {
  int64_t *numbers = fenced(8 * count);
  EACH (i, count) numbers[i] = (first + i * step) % (N + 1);
  return rowcl_vector(numbers, ROWCL_I64, count);
}

// The thread sets these words to `other` and back, over and over.
static struct {
  volatile int64_t *words;
  int64_t count, other, *own;
  atomic_bool is_done;
  pthread_t thread;
} refill;

static void *keep_refilling(void *unused) {
  while (!refill.is_done) {
    EACH (i, refill.count) refill.words[i] = refill.other;
    EACH (i, refill.count) refill.words[i] = refill.own[i];
  }
  return unused;
}

static void start_refilling(const rowcl_array *array, int64_t first, int64_t count, int64_t other) {
  refill.words = (int64_t *)array->host + first;
  refill.count = count;
  refill.other = other;
  refill.own = memcpy(malloc(8 * count), (int64_t *)array->host + first, 8 * count);
  refill.is_done = false;
  CHECK(!pthread_create(&refill.thread, NULL, keep_refilling, NULL));
}

static void finish(void) {
  refill.is_done = true;
  pthread_join(refill.thread, NULL);
  free(refill.own);
  EACH (i, mapped) munmap(mappings[i].start, mappings[i].size);
  mapped = 0;
}

// The call succeeds, or blames its input.
#define SURVIVES(call)                                                                      \
  EACH (attempt, CALLS) {                                                                   \
    rowcl_status status = (call);                                                           \
    if (status == ROWCL_OK || status == ROWCL_ERROR_VALUE || status == ROWCL_ERROR_INDEX || \
        status == ROWCL_ERROR_CAPACITY)                                                     \
      continue;                                                                             \
    finish();                                                                               \
    FAIL("%s: %s", #call, rowcl_last_error());                                              \
  }

TEST(rows_stay_inside_while_the_index_changes) {
  for (int64_t width = 1; width <= WIDTH; width *= 4) {
    rowcl_array x = floats(N, width), out = floats(N, width), index = counting(N, 0, 1);
    rowcl_array column = rowcl_matrix(index.host, ROWCL_I64, N, 1, 1);
    start_refilling(&index, N - 9, 1, width == 4 ? -WILD : WILD);
    for (uint32_t op = ROWCL_OP_COPY; op <= ROWCL_OP_ADD; op++) {
      rowcl_row_options options = row_options(op, 1, ROWCL_NEGATIVE_WRAP);
      SURVIVES(rowcl_gather_rows(ctx, &x, &index, &out, &options));
      SURVIVES(rowcl_scatter_rows(ctx, &out, &index, &x, &options));
      SURVIVES(rowcl_put_along_axis(ctx, &out, &column, &x, 0, op));
    }
    SURVIVES(rowcl_take_along_axis(ctx, &x, &column, 0, &out));
    finish();
  }
}

TEST(selections_stay_inside_while_the_mask_fills) {
  rowcl_array x = rowcl_vector(fenced(4 * N), ROWCL_F32, N), rows = floats(N, 4);
  rowcl_array mask = rowcl_vector(fenced(N), ROWCL_BOOL, N);
  rowcl_array list = rowcl_vector(fenced(N), ROWCL_F32, N / 4), few_rows = floats(N / 4, 4);
  rowcl_array positions = counting(N / 4, 0, 0), count = counting(1, 0, 0);
  start_refilling(&mask, 0, N / 8, 0x0101010101010101);
  SURVIVES(rowcl_masked_select(ctx, &x, &mask, &list, &count));
  SURVIVES(rowcl_masked_scatter(ctx, &x, &mask, &list));
  SURVIVES(rowcl_flatnonzero(ctx, &mask, &positions, &count));
  SURVIVES(rowcl_compress(ctx, &mask, &rows, 0, &few_rows, &count));
  finish();
}

static const uint32_t REDUCTIONS[] = {ROWCL_OP_SUM, ROWCL_OP_MAX, ROWCL_OP_STD};

// Ends that turn wild, and ends that stay valid but make short spans long.
TEST(spans_stay_inside_while_their_ends_change) {
  EACH (round, 4) {
    int64_t width = round % 2 ? WIDTH : 1;
    rowcl_array x = floats(N, width), x_grad = floats(N, width), out = floats(SPANS, width);
    rowcl_array starts = counting(SPANS, 0, 8), ends = counting(SPANS, 8, 8);
    rowcl_array draws = rowcl_matrix(fenced(8 * SPANS), ROWCL_I64, SPANS, 1, 1);
    rowcl_array p = rowcl_vector(x.host, ROWCL_F32, N);
    EACH (i, N) ((float *)x.host)[i] = 1;
    start_refilling(&ends, 0, round < 2 ? SPANS : 1, round < 2 ? N : WILD);
    EACH (i, COUNT(REDUCTIONS)) {
      rowcl_span_options options = span_options(REDUCTIONS[i]);
      SURVIVES(rowcl_span_reduce(ctx, &x, &starts, &ends, NULL, &out, NULL, &options));
      SURVIVES(rowcl_span_reduce_grad(ctx, &out, &x, &starts, &ends, &x_grad, &options));
    }
    SURVIVES(rowcl_span_softmax(ctx, &x, &starts, &ends, &x_grad, NULL));
    SURVIVES(rowcl_span_choice(ctx, &starts, &ends, 1, &p, &draws, NULL));
    finish();
  }
}

TEST(pools_stay_inside_while_their_index_or_ids_change) {
  EACH (round, 4) {
    int64_t width = round % 2 ? WIDTH : 1;
    rowcl_array x = floats(N, width), x_grad = floats(N, width), out = floats(SPANS, width);
    rowcl_array weights = rowcl_vector(fenced(4 * N), ROWCL_F32, N);
    rowcl_array of_weights = rowcl_vector(fenced(4 * N), ROWCL_F32, N);
    rowcl_array starts = counting(SPANS, 0, 8), ends = counting(SPANS, 8, 8);
    rowcl_array index = counting(N, 0, 1), ids = counting(N, 0, 0);
    start_refilling(round < 2 ? &index : &ids, 100, 1, WILD);
    rowcl_span_options options = span_options(ROWCL_OP_SUM);
    options.negative = round % 2 ? ROWCL_NEGATIVE_ERROR : ROWCL_NEGATIVE_SKIP;
    SURVIVES(
        rowcl_span_pool(ctx, &x, &starts, &ends, &index, NULL, NULL, NULL, &out, NULL, &options));
    SURVIVES(rowcl_span_pool_grad(ctx, &out, &x, &starts, &ends, &index, &weights, NULL, &x_grad,
                                  &of_weights, &options));
    SURVIVES(rowcl_group_reduce(ctx, &x, &ids, NULL, &index, NULL, NULL, NULL, NULL, &out, NULL,
                                &options));
    SURVIVES(rowcl_group_reduce_grad(ctx, &out, &x, &ids, NULL, &index, NULL, &weights, NULL,
                                     &x_grad, &of_weights, &options));
    finish();
  }
}

TEST(all_spans_stay_inside_while_the_length_changes) {
  rowcl_array x = floats(N, 1), x_grad = floats(N, 1), out = floats(2 * N - 1, 1);
  rowcl_array lengths = rowcl_scalar(counting(1, N, 0).host, ROWCL_I64);
  start_refilling(&lengths, 0, 1, WILD);
  SURVIVES(rowcl_all_spans(ctx, &x, 2, &lengths, NULL, &out, NULL));
  SURVIVES(rowcl_all_spans_grad(ctx, &out, &x, 2, &lengths, &x_grad, NULL));
  finish();
}

// Two floats at a time turn from 1 to NaN, or to 0.
TEST(draws_stay_inside_while_the_weights_change) {
  EACH (round, 2) {
    rowcl_array p = rowcl_vector(fenced(4 * N), ROWCL_F32, N), draws = counting(SPANS, 0, 0);
    rowcl_array values = rowcl_vector(fenced(4 * SPANS), ROWCL_F32, SPANS);
    rowcl_array token = rowcl_scalar(draws.host, ROWCL_I64);
    float top_p = 0.5f;
    rowcl_array nucleus = rowcl_scalar(&top_p, ROWCL_F32);
    EACH (i, N) ((float *)p.host)[i] = 1;
    start_refilling(&p, 0, round ? N / 2 : 1, round ? 0 : -1);
    EACH (replace, 2) SURVIVES(rowcl_choice(ctx, N, (uint32_t)replace, &p, &draws, NULL));
    SURVIVES(rowcl_top_k(ctx, &p, SPANS, 1, &values, &draws));
    SURVIVES(
        rowcl_sample_logits(ctx, &p, &token, NULL, NULL, NULL, &nucleus, NULL, NULL, NULL, NULL));
    finish();
  }
}
