// The faster paths give the bits of the general ones, on floats that round at every step. Even a
// brief run goes through every type, op and class of width here, since each has its own variant of
// a kernel.

#include "arrays.h"

static const uint32_t USUAL_TYPES[] = {ROWCL_F32,  ROWCL_F64, ROWCL_I64, ROWCL_F16,
                                       ROWCL_BF16, ROWCL_I32, ROWCL_U8,  0};
// Rows of scalars, of narrow vectors, and of wide and aligned ones.
static const int64_t WIDTHS[] = {1, 5, 16};

// A copy whose elements lie apart, which only the general kernels take.
static Array spread_out(Array array) {
  int64_t rows = array.view.shape[0], width = array.view.shape[1];
  Array copy = slice(new_array(array.view.dtype, SHAPE(rows, 2 * width)), 1, 0, 2, width);
  EACH (i, rows * width) set(copy, i, get(array, i));
  return copy;
}

static void expect_same(Array ours, Array general) {
  accept_result(general);
  EACH (i, count_of(ours)) expect_bits(ours, i, result_bits(general, i));
}

// Copying a host array to the device would close its gaps.
static bool starts_dense(uint32_t dtype) {
  style = DENSE;
  home = brief ? ON_DEVICE : ANY_HOME;
  return is_computable(dtype);
}

static bool has_own_variants(uint32_t dtype, int64_t width) {
  return width == 1 || (dtype != ROWCL_I32 && dtype != ROWCL_U8);
}

static uint32_t sum_or_extreme(bool is_extreme) {
  return is_extreme ? ROWCL_OP_MIN + random_below(2) : ROWCL_OP_SUM;
}

static void check_spans(uint32_t dtype, uint32_t op, int64_t length, int64_t width) {
  note("%s, op %d, %d rows of %d", name_of(dtype), op, (int)length, (int)width);
  int64_t spans = brief ? 2 : 1 + random_below(300);
  Array x = slice(new_ragged(dtype, SHAPE(length + 3, width)), 0, random_below(4), 1, length);
  Array apart = spread_out(x);
  Array starts = new_numbers(any_index_type(), SHAPE(spans), 0, length);
  Array ends = new_array(ROWCL_I64, SHAPE(spans));
  EACH (i, spans) {
    int64_t end = get(starts, i) + random_below(one_in(20) ? length : 70);
    set(ends, i, MIN(end, length));
  }
  set(starts, 0, 0), set(ends, 0, length);
  Array ours = new_array(dtype, SHAPE(spans, width)),
        general = new_array(dtype, SHAPE(spans, width));
  rowcl_span_options options = span_options(op);
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&ours), NULL, &options));
  OK(rowcl_span_reduce(ctx, arg(&apart), arg(&starts), arg(&ends), NULL, arg(&general), NULL,
                       &options));
  expect_same(ours, general);
  settle();
}

TEST(dense_spans_have_the_results_of_strided_ones) {
  EACH_CASE (dtype, USUAL_TYPES, brief ? 1 : 4)
    EACH (i, 2 * COUNT(WIDTHS) * starts_dense(dtype)) {
      int64_t width = WIDTHS[i / 2];
      int64_t length = brief                       ? (width == 1 ? 40 : 3)
                       : round_ == 1 && width == 1 ? 70000
                                                   : 1 + random_below(3000);
      if (has_own_variants(dtype, width)) check_spans(dtype, sum_or_extreme(i % 2), length, width);
    }
}

// Half of the rows go to the first place. With `sorts_first` they do so by `Groups`.
static void check_scatter(uint32_t dtype, uint32_t op, Shape src_shape, int64_t height,
                          bool sorts_first) {
  int64_t count = src_shape.extents[0], width = src_shape.extents[1];
  note("%s, op %d, %d rows of %d into %d", name_of(dtype), op, (int)count, (int)width, (int)height);
  Array index = new_numbers(any_index_type(), SHAPE(count), sorts_first ? 0 : -height, height - 1);
  EACH (i, count / 2) set(index, 2 * i, 0);
  Array src = new_ragged(dtype, SHAPE(count, width)), apart = spread_out(src);
  Array ours = new_numbers(dtype, SHAPE(height, width), 0, 0),
        general = new_numbers(dtype, SHAPE(height, width), 0, 0);
  rowcl_row_options options =
      row_options(op, 1, sorts_first ? 0 : ROWCL_NEGATIVE_WRAP + random_below(2));
  if (sorts_first) {
    rowcl_groups *groups;
    OK(rowcl_groups_create(ctx, arg(&index), height, ROWCL_NEGATIVE_ERROR, &groups));
    OK(rowcl_scatter_groups(ctx, arg(&ours), groups, arg(&src), &options));
    rowcl_groups_destroy(groups);
  } else {
    OK(rowcl_scatter_rows(ctx, arg(&ours), arg(&index), arg(&src), &options));
  }
  OK(rowcl_scatter_rows(ctx, arg(&general), arg(&index), arg(&apart), &options));
  expect_same(ours, general);
  settle();
}

TEST(dense_rows_are_scattered_to_a_hub_as_strided_ones_are) {
  EACH_CASE (dtype, USUAL_TYPES, brief ? 1 : 4)
    EACH (i, 2 * COUNT(WIDTHS) * starts_dense(dtype)) {
      int64_t count = brief ? 4 : 300 + random_below(round_ == 1 && i < 2 ? 16000 : 3000);
      int64_t height = 1 + random_below(brief ? 2 : round_ % 3 ? 200 : 9000);
      if (has_own_variants(dtype, WIDTHS[i / 2]))
        check_scatter(dtype, sum_or_extreme(i % 2), SHAPE(count, WIDTHS[i / 2]), height,
                      round_ == 3);
    }
  starts_dense(ROWCL_F32);
  check_scatter(ROWCL_F32, ROWCL_OP_SUM, SHAPE(140, 4), 2, true);
}

// The cases that only a CPU's kernels need would just cost it time.
static bool is_simulated_gpu(void) {
  const char *profile = getenv("ROWCL_PROFILE");
  return brief && profile && !strcmp(profile, "gpu");
}

TEST(threads_that_share_a_scatter_merge_their_extremes) {
  starts_dense(ROWCL_F32);
  EACH (i, is_simulated_gpu() ? 0 : COUNT(WIDTHS)) {
    int64_t width = WIDTHS[i], count = 33000 / width;
    Array index = new_numbers(ROWCL_I32, SHAPE(count), 0, 0);
    Array src = new_numbers(ROWCL_F32, SHAPE(count, width), 1, 1);
    Array dst = new_numbers(ROWCL_F32, SHAPE(1, width), 0, 0);
    EACH (j, width) set(src, (j % 2 ? 0 : count - 1) * width + j, 2 + j);
    rowcl_row_options options = row_options(ROWCL_OP_MAX, 1, ROWCL_NEGATIVE_ERROR);
    OK(rowcl_scatter_rows(ctx, arg(&dst), arg(&index), arg(&src), &options));
    EACH (j, width) expect(dst, j, 2 + j);
    settle();
  }
}

TEST(dense_messages_have_the_gradients_of_strided_ones) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? 1 : 3)
    EACH (i, COUNT(WIDTHS) * starts_dense(dtype)) {
      int64_t terms = brief ? 3 : 1 + random_below(900), nodes = brief ? 2 : 1 + random_below(40);
      Array ids = new_numbers(any_index_type(), SHAPE(terms), 0, nodes - 1);
      Array index = new_numbers(any_index_type(), SHAPE(terms), 0, nodes - 1);
      Array weights = new_numbers(dtype, SHAPE(terms), -3, 3), x[2], grad[2], of_x[2],
            of_weights[2];
      x[0] = new_ragged(dtype, SHAPE(nodes, WIDTHS[i])), x[1] = spread_out(x[0]);
      grad[0] = new_ragged(dtype, SHAPE(nodes, WIDTHS[i])), grad[1] = spread_out(grad[0]);
      EACH (side, 2) {
        of_x[side] = new_array(dtype, shape_of(x[0]));
        of_weights[side] = new_array(dtype, SHAPE(terms));
        OK(rowcl_group_reduce_grad(ctx, arg(grad + side), arg(x + side), arg(&ids), NULL,
                                   arg(&index), NULL, arg(&weights), NULL, arg(of_x + side),
                                   arg(of_weights + side), NULL));
      }
      expect_same(of_x[0], of_x[1]);
      expect_same(of_weights[0], of_weights[1]);
      settle();
    }
}

TEST(a_column_has_the_gradient_of_the_same_spans_backwards) {
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, ROWCL_F64, 0}), 1)
    EACH (i, 2 * starts_dense(dtype)) {
      Array x = new_ragged(dtype, SHAPE(21, 1)), grad = new_ragged(dtype, SHAPE(2, 1)), out[2];
      Array starts = VALUES(ROWCL_I32, 0, 3), ends = VALUES(ROWCL_I32, 2, 21);
      rowcl_span_options options = span_options(i ? ROWCL_OP_VAR : ROWCL_OP_LOGSUMEXP);
      EACH (side, 2) {
        Array lists[] = {grad, starts, ends};
        EACH (j, 3 * side) lists[j] = slice(lists[j], 0, 1, -1, 2);
        out[side] = new_array(dtype, shape_of(x));
        OK(rowcl_span_reduce_grad(ctx, arg(lists), arg(&x), arg(lists + 1), arg(lists + 2),
                                  arg(out + side), &options));
      }
      expect_same(out[0], out[1]);
      settle();
    }
}

TEST(a_few_wide_widths_of_ones_sum_to_those_widths) {
  starts_dense(ROWCL_F32);
  Array x = new_numbers(ROWCL_F32, SHAPE(133, 1), 1, 1), out = new_array(ROWCL_F32, SHAPE(21, 1));
  rowcl_all_spans_options options = all_spans_options(ROWCL_OP_SUM, ROWCL_LAYOUT_PACKED, 128);
  OK(rowcl_all_spans(ctx, arg(&x), 133, NULL, NULL, arg(&out), &options));
  for (int64_t width = 128, place = 0; width <= 133; width++)
    EACH (start, 134 - width) expect(out, place++, width);
}

TEST(a_plan_that_skips_adds_strided_doubles) {
  if (!starts_dense(ROWCL_F64)) return;
  Array src = spread_out(new_ragged(ROWCL_F64, SHAPE(2, 3))),
        index = VALUES(ROWCL_I32, 1, -1, 0, 0, 1);
  Array out = spread_out(new_numbers(ROWCL_F64, SHAPE(5, 3), 1, 1));
  rowcl_row_options adding = row_options(ROWCL_OP_ADD, 1, 0);
  rowcl_row_plan *plan;
  OK(rowcl_row_plan_create(ctx, arg(&index), (int64_t[]){2}, 1, ROWCL_NEGATIVE_SKIP, &plan));
  OK(rowcl_row_plan_gather(plan, arg(&src), 1, arg(&out), &adding));
  rowcl_row_plan_destroy(plan);
  EACH (i, count_of(out))
    if (get(index, i / 3) >= 0) expect(out, i, 1 + get(src, 3 * get(index, i / 3) + i % 3));
}

// Only for settings on the host can a call know that it is greedy, or needs few tokens.
TEST(settings_that_the_host_knows_give_the_tokens_of_those_on_the_device) {
  style = DENSE;
  EACH (is_greedy, 2) {
    Array logits = new_ragged(ROWCL_F32, SHAPE(2, brief ? 70 : 20000)), tokens[2];
    rowcl_sample_options options = sample_options(random_bits());
    EACH (side, 2) {
      home = side ? ON_DEVICE : ON_HOST;
      Array temperature = new_numbers(ROWCL_F32, SCALAR, !is_greedy, !is_greedy);
      Array top_k = new_numbers(ROWCL_I32, SCALAR, 5, 5);
      tokens[side] = new_array(ROWCL_I64, SHAPE(2));
      OK(rowcl_sample_logits(ctx, arg(&logits), arg(tokens + side), NULL, arg(&temperature),
                             arg(&top_k), NULL, NULL, NULL, NULL, &options));
    }
    expect_same(tokens[0], tokens[1]);
    settle();
  }
}

static void check_one_span(rowcl_context **contexts, uint32_t dtype, uint32_t op, Shape shape) {
  Array x = new_ragged(dtype, SHAPE(shape.extents[0], shape.extents[1])), out[2];
  Array start = VALUES(ROWCL_I32, 0), end = VALUES(ROWCL_I32, shape.extents[0]);
  rowcl_span_options options = span_options(op);
  options.nan = op == ROWCL_OP_VAR ? ROWCL_NAN_SKIP : ROWCL_NAN_PROPAGATE;
  EACH (side, 2) {
    out[side] = new_array(dtype, SHAPE(1, shape.extents[1]));
    OK(rowcl_span_reduce(contexts[side], arg(&x), arg(&start), arg(&end), NULL, arg(out + side),
                         NULL, &options));
  }
  expect_same(out[0], out[1]);
}

// These are jobs that a faster path takes unless they are very large.
TEST(with_every_path_turned_off_the_results_stay) {
  setenv("ROWCL_PATH", "general", 1);
  rowcl_context *contexts[] = {ctx, new_context()};
  unsetenv("ROWCL_PATH");
  style = DENSE, home = ON_HOST;
  Array x = new_numbers(ROWCL_I64, SHAPE(40), -9, 9), best[2], sums[2];
  EACH (side, 2) {
    best[side] = new_array(ROWCL_I64, SHAPE(5));
    OK(rowcl_top_k(contexts[side], arg(&x), 5, 1, NULL, arg(best + side)));
  }
  expect_same(best[0], best[1]);
  // The counts of so long a list's digits are scanned.
  Shape shapes[] = {SHAPE(4500, 1), SHAPE(3, 16), SHAPE(3, 16)};
  bool takes_doubles = !f32_only && device.has_f64 && !is_simulated_gpu();
  EACH (i, takes_doubles ? 3 : 1) {
    uint32_t dtype = i ? ROWCL_F64 : ROWCL_F32;
    int64_t height = i ? 2 : 140;
    Array src = new_ragged(dtype, SHAPE(shapes[i].extents[0], shapes[i].extents[1]));
    Array index = new_numbers(ROWCL_I32, SHAPE(shapes[i].extents[0]), 0, height - 1);
    rowcl_row_options options = row_options(sum_or_extreme(i == 2), 1, ROWCL_NEGATIVE_ERROR);
    EACH (side, 2) {
      sums[side] = new_numbers(dtype, SHAPE(height, shapes[i].extents[1]), 0, 0);
      OK(rowcl_scatter_rows(contexts[side], arg(sums + side), arg(&index), arg(&src), &options));
    }
    expect_same(sums[0], sums[1]);
  }
  const uint32_t ops[] = {ROWCL_OP_SUM, ROWCL_OP_MAX, ROWCL_OP_LAST, ROWCL_OP_VAR};
  EACH (type, is_simulated_gpu() ? 0 : 1 + takes_doubles)
    EACH (i, 2 * COUNT(ops))
      check_one_span(contexts, type ? ROWCL_F64 : ROWCL_F32, ops[i / 2], SHAPE(3, i % 2 ? 16 : 1));
  if (!is_simulated_gpu()) check_one_span(contexts, ROWCL_F32, ROWCL_OP_VAR, SHAPE(1100, 1));
  rowcl_context_destroy(contexts[1]);
}
