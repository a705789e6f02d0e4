// Jobs that outgrow the cache, where the cpu profile streams its stores and the gpu profile takes
// several turns in a row; and long sums.

#include "harness.h"

static float *new_floats(int64_t count, int64_t period) {
  float *values = malloc(count * sizeof *values);
  EACH (i, count) values[i] = i % period;
  return values;
}

static void check_gather(int64_t rows, int64_t width) {
  int64_t stride = width + 2;
  float *src = new_floats(rows * width, 10007), *out = new_floats(rows * stride + 1, 1);
  int64_t *index = malloc(rows * sizeof *index), wrong = 0;
  EACH (i, rows) index[i] = random_below(rows);
  rowcl_array from = rowcl_matrix(src, ROWCL_F32, rows, width, width),
              order = rowcl_vector(index, ROWCL_I64, rows);
  rowcl_array to = rowcl_matrix(out + 1, ROWCL_F32, rows, width, stride);
  OK(rowcl_gather_rows(ctx, &from, &order, &to, NULL));
  EACH (i, rows * stride)
    wrong += out[1 + i] != (i % stride < width ? src[index[i / stride] * width + i % stride] : 0);
  free(src), free(out), free(index);
  CHECK(wrong == 0);
}

TEST(many_rows_are_right_at_odd_widths_and_offsets) {
  check_gather(20000, 625);
  check_gather(2500, 4999);
}

TEST(streamed_spans_are_right_at_odd_widths_and_offsets) {
  int64_t length = 3000, features = 3, spans = length * (length + 1) / 2, wrong = 0, next = 1;
  float *x = new_floats(length * features, 101), *out = new_floats(spans * features + 2, 1);
  float *sums = new_floats(length * features, 1);
  rowcl_array from = rowcl_matrix(x, ROWCL_F32, length, features, features);
  rowcl_array to = rowcl_matrix(out + 1, ROWCL_F32, spans, features, features);
  OK(rowcl_all_spans(ctx, &from, length, NULL, NULL, &to, NULL));
  EACH (wider, length)
    EACH (i, (length - wider) * features)
      wrong += out[next++] != (sums[i] += x[i + wider * features]);
  wrong += out[0] != 0 || out[next] != 0;
  free(x), free(out), free(sums);
  CHECK(wrong == 0);
}

// A running f32 sum stops growing at 2^24.
TEST(two_to_the_25_ones_sum_exactly) {
  int64_t count = 1 << 25, zero = 0;
  float one = 1, sums[2] = {0};
  rowcl_array ones = rowcl_vector(&one, ROWCL_F32, count), sum = rowcl_vector(sums, ROWCL_F32, 1);
  rowcl_array starts = rowcl_vector(&zero, ROWCL_I64, 1), ends = rowcl_vector(&count, ROWCL_I64, 1);
  ones.strides[0] = 0;
  OK(rowcl_span_reduce(ctx, &ones, &starts, &ends, NULL, &sum, NULL, NULL));
  rowcl_all_spans_options widest = all_spans_options(ROWCL_OP_SUM, ROWCL_LAYOUT_PACKED, count);
  sum.host = sums + 1;
  OK(rowcl_all_spans(ctx, &ones, count, NULL, NULL, &sum, &widest));
  CHECK(sums[0] == count && sums[1] == count);
}

static void expect_accurate(float sum, double terms, float term) {
  CHECK(fabs(sum - terms * term) <= 2e-5 * terms * term);
}

// Equal terms round the same way every time, which is the worst case for a running sum.
TEST(long_sums_of_equal_terms_stay_within_the_bound) {
  int64_t count = 1000003, zero = 0, length = 2000, one = 1;
  float term = 0.1f, sum = 0, *gradient = malloc(length * sizeof *gradient);
  rowcl_array terms = rowcl_vector(&term, ROWCL_F32, count),
              zeros = rowcl_vector(&zero, ROWCL_I64, count);
  rowcl_array ones = rowcl_vector(&one, ROWCL_I64, count), out = rowcl_vector(&sum, ROWCL_F32, 1);
  terms.strides[0] = zeros.strides[0] = ones.strides[0] = 0;
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  OK(rowcl_scatter_rows(ctx, &out, &zeros, &terms, &add));
  expect_accurate(sum, count, term);
  OK(rowcl_span_reduce_grad(ctx, &terms, NULL, &zeros, &ones, &out, NULL));
  expect_accurate(sum, count, term);
  OK(rowcl_span_count(length, 1, length, &terms.shape[0]));
  out = rowcl_vector(gradient, ROWCL_F32, length);
  OK(rowcl_all_spans_grad(ctx, &terms, NULL, length, NULL, &out, NULL));
  EACH (row, length) expect_accurate(gradient[row], (row + 1) * (length - row), term);
  free(gradient);
}

TEST(rows_that_share_weights_race_alike_in_one_batch_or_several) {
  int64_t n = 3 << 20, all[4][2], last[2];
  float *weights = new_floats(n, 101);
  rowcl_array p = rowcl_vector(weights, ROWCL_F32, n), out = rowcl_matrix(all, ROWCL_I64, 4, 2, 2);
  rowcl_sample_options options = sample_options(1);
  OK(rowcl_choice(ctx, n, 0, &p, &out, &options));
  out = rowcl_vector(last, ROWCL_I64, 2), options.first_row = 3;
  OK(rowcl_choice(ctx, n, 0, &p, &out, &options));
  free(weights);
  CHECK(!memcmp(all[3], last, sizeof last) && all[0][0] != last[0]);
}
