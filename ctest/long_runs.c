// Runs and lists that are just long enough for the kernels that short ones never launch. Equal
// terms keep the answers plain, and the cases cheap for a simulator.
#include "arrays.h"

enum { PAST_TWO_LEVELS = 1100 };

// More than one group's share of a list, in either profile.
static int64_t past_a_share(void) {
  const char *profile = getenv("ROWCL_PROFILE");
  return profile && !strcmp(profile, "gpu") ? 4200 : 16500;
}

static Array all_of(uint32_t dtype, int64_t count, int64_t value) {
  return new_numbers(dtype, SHAPE(count), value, value);
}

TEST(a_long_run_of_ones_has_its_results_and_gradients) {
  const int64_t n = PAST_TWO_LEVELS;
  const uint32_t ops[] = {ROWCL_OP_SUM,  ROWCL_OP_SUM,       ROWCL_OP_SUM,
                          ROWCL_OP_PROD, ROWCL_OP_LOGSUMEXP, ROWCL_OP_MAX};
  const int64_t widths[] = {16, 5, 3, 1, 1, 1};
  const double results[] = {n, n, n, 1, 1 + log(n), 1}, slopes[] = {n, n, n, n, 1, 1};
  style = DENSE;
  EACH (i, COUNT(ops)) {
    Shape row = SHAPE(1, widths[i]);
    Array x = new_numbers(ROWCL_F32, row, 1, 1), index = all_of(ROWCL_I32, n, 0),
          start = all_of(ROWCL_I32, 1, 0), end = all_of(ROWCL_I32, 1, n),
          out = new_array(ROWCL_F32, row), of_x = new_array(ROWCL_F32, row);
    rowcl_span_options options = span_options(ops[i]);
    OK(rowcl_span_pool(ctx, arg(&x), arg(&start), arg(&end), arg(&index), NULL, NULL, NULL,
                       arg(&out), NULL, &options));
    OK(rowcl_group_reduce_grad(ctx, arg(&x), arg(&x), arg(&index), NULL, arg(&index), NULL, NULL,
                               NULL, arg(&of_x), NULL, &options));
    EACH (j, count_of(x))
      expect_near(out, j, results[i], 2e-5), expect_near(of_x, j, slopes[i], 2e-5);
    settle();
  }
  for (int64_t width = 1; width <= 4; width *= 4) {
    Array x = new_numbers(ROWCL_F32, SHAPE(n, width), 1, 1), start = all_of(ROWCL_I32, 1, 0),
          end = all_of(ROWCL_I32, 1, n), out = new_array(ROWCL_F32, shape_of(x));
    OK(rowcl_span_softmax(ctx, arg(&x), arg(&start), arg(&end), arg(&out), NULL));
    EACH (i, count_of(x)) expect_near(out, i, 1.0 / n, 1e-8);
    settle();
  }
}

TEST(products_of_spans_that_overlap_add_up_their_gradients) {
  Array x = VALUES(ROWCL_F32, 2, 3, 0, 5), starts = VALUES(ROWCL_I32, 0, 0, 1),
        ends = VALUES(ROWCL_I32, 2, 4, 4), grad = VALUES(ROWCL_F32, 1, 1, 10),
        out = new_array(ROWCL_F32, SHAPE(4));
  rowcl_span_options options = span_options(ROWCL_OP_PROD);
  OK(rowcl_span_reduce_grad(ctx, arg(&grad), arg(&x), arg(&starts), arg(&ends), arg(&out),
                            &options));
  EXPECT(out, 3, 2, 30 + 150, 0);
}

TEST(a_few_terms_are_added_along_a_long_axis) {
  Array dst = all_of(ROWCL_F32, 99, 0), index = VALUES(ROWCL_I32, 7, 7),
        src = VALUES(ROWCL_F32, 1, 2);
  OK(rowcl_put_along_axis(ctx, arg(&dst), arg(&index), arg(&src), 0, ROWCL_OP_ADD));
  expect(dst, 7, 3);
}

TEST(the_best_of_several_shares_are_found_however_many_are_wanted) {
  for (int64_t k = 3, n = past_a_share(); k < 1000; k += 600) {
    Array x = all_of(ROWCL_I32, n, 0), values = new_array(ROWCL_I32, SHAPE(k)),
          index = new_array(ROWCL_I64, SHAPE(k));
    set(x, n - 1, 7);
    OK(rowcl_top_k(ctx, arg(&x), k, 1, arg(&values), arg(&index)));
    EACH (i, k) expect(values, i, i ? 0 : 7), expect(index, i, i ? i - 1 : n - 1);
    settle();
  }
}

TEST(the_only_positive_weight_of_many_wins_the_race) {
  Array p = all_of(ROWCL_F32, 300, 0), out = new_array(ROWCL_I64, SHAPE(1));
  set(p, 211, 0.5);
  OK(rowcl_choice(ctx, 300, 0, arg(&p), arg(&out), NULL));
  EXPECT(out, 211);
}

TEST(padding_of_several_shares_is_left_out_of_a_mean) {
  int64_t n = past_a_share();
  Array x = VALUES(ROWCL_F32, 2, 4), index = all_of(ROWCL_I32, n, -1),
        start = all_of(ROWCL_I32, 1, 0), end = all_of(ROWCL_I32, 1, n),
        out = new_array(ROWCL_F32, SHAPE(1));
  set(index, 5, 0), set(index, n - 1, 1);
  rowcl_span_options options = span_options(ROWCL_OP_MEAN);
  options.negative = ROWCL_NEGATIVE_SKIP;
  OK(rowcl_span_pool(ctx, arg(&x), arg(&start), arg(&end), arg(&index), NULL, NULL, NULL, arg(&out),
                     NULL, &options));
  EXPECT(out, 3);
}

TEST(words_that_lie_far_apart_are_copied_and_gathered) {
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_U8, ROWCL_I16, ROWCL_F32, ROWCL_I64, 0}), 1) {
    home = ON_DEVICE;
    Array src = slice(new_array(dtype, SHAPE(2, 60)), 1, 0, 20, 3), index = VALUES(ROWCL_I32, 1, 0),
          copy = slice(new_array(dtype, SHAPE(2, 60)), 1, 0, 20, 3),
          rows = slice(new_array(dtype, SHAPE(2, 60)), 1, 0, 20, 3);
    OK(rowcl_copy_rows(ctx, arg(&copy), arg(&src), NULL));
    OK(rowcl_gather_rows(ctx, arg(&src), arg(&index), arg(&rows), NULL));
    EACH (i, 6)
      expect_bits(copy, i, bits_of(src, i)), expect_bits(rows, i, bits_of(src, (i + 3) % 6));
  }
}
