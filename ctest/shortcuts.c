// Each shortcut gives the bits of the general way, on floats that round at every step.

#include "arrays.h"

static Array new_ragged(uint32_t dtype, Shape shape) {
  Array array = new_array(dtype, shape);
  EACH (i, count_of(array))
    set(array, i, is_float(dtype) ? random_below(2000) / 999.0 - 1 : random_below(99));
  return array;
}

static void accept_result(Array array) {
  EACH (i, count_of(array)) expect_bits(array, i, result_bits(array, i));
}

TEST(scalars_are_scattered_as_a_column_of_rows_would_be) {
  EACH_CASE (dtype, NUMBER_TYPES, brief ? 1 : 8) {
    if (!is_computable(dtype)) continue;
    int64_t count = brief ? 70 : 1 << (17 - 2 * round_), height = 1 + random_below(brief ? 2 : 3);
    Array index = new_numbers(any_index_type(), SHAPE(count), -height, height - 1);
    Array src = new_ragged(dtype, SHAPE(count, 1)), wide = stretched(src, SHAPE(count, 2));
    Array scalars = new_numbers(dtype, SHAPE(height, 1), 1, 1),
          rows = new_numbers(dtype, SHAPE(height, 2), 1, 1);
    uint32_t op = is_float(dtype) && one_in(3) ? ROWCL_OP_MEAN : ROWCL_OP_ADD;
    rowcl_row_options options = row_options(op, 3, ROWCL_NEGATIVE_WRAP + random_below(3));
    OK(rowcl_scatter_rows(ctx, arg(&scalars), arg(&index), arg(&src), &options));
    OK(rowcl_scatter_rows(ctx, arg(&rows), arg(&index), arg(&wide), &options));
    accept_result(rows);
    EACH (i, height) expect_bits(scalars, i, result_bits(rows, 2 * i));
  }
}

static void check_wide_spans(uint32_t dtype, uint32_t op, int64_t width, int64_t features) {
  int64_t length = width + 5, count;
  note("%s, op %d, width %d of %d features", name_of(dtype), op, (int)width, (int)features);
  OK(rowcl_span_count(length, width, width + 1, &count));
  Array x = new_ragged(dtype, SHAPE(length, features)),
        out = new_array(dtype, SHAPE(count, features));
  Array zero = VALUES(ROWCL_I32, 0), one = new_array(dtype, SHAPE(1, features));
  rowcl_all_spans_options wide = all_spans_options(op, ROWCL_LAYOUT_PACKED, width);
  rowcl_span_options alone = span_options(op);
  OK(rowcl_all_spans(ctx, arg(&x), width + 1, NULL, NULL, arg(&out), &wide));
  EACH (i, count) {
    // Both align their tree to the first row that they are given.
    Array rest = slice(x, 0, i % 6, 1, length - i % 6), end = VALUES(ROWCL_I32, width + i / 6);
    OK(rowcl_span_reduce(ctx, arg(&rest), arg(&zero), arg(&end), NULL, arg(&one), NULL, &alone));
    EACH (j, features) expect_bits(out, i * features + j, result_bits(one, j));
  }
  accept_result(one);
  settle();
}

TEST(wide_spans_that_skip_ahead_keep_the_order_of_their_sums) {
  // At multiples of 1,024 above the first, all_spans joins its last node later than the tree does.
  int64_t widths[] = {128, 129, 160, 1023, 1024, 1025, 1057, 2100, 32769, 32801, 33900};
  EACH_CASE (dtype, NUMBER_TYPES, brief ? dtype == ROWCL_F32 : 3)
    EACH (i, !is_computable(dtype) ? 0 : brief ? 1 : COUNT(widths))
      check_wide_spans(dtype, one_in(3) ? ROWCL_OP_MIN : ROWCL_OP_SUM, widths[i],
                       brief ? 1 : (int64_t[]){1, 3, 20}[round_]);
}

TEST(many_short_permutations_are_those_drawn_one_at_a_time) {
  EACH (round, brief ? 1 : 12) {
    int64_t n = round % 3 ? 17 + random_below(300) : INT64_C(1) << 40,
            rows = brief ? 9 : 8 + random_below(70);
    int64_t size = 1 + random_below(brief ? 2 : 15);
    rowcl_sample_options options = sample_options(random_bits());
    options.stream = random_bits(), options.first_row = UINT32_MAX - 5, options.start = 2;
    Array all = new_array(ROWCL_I64, SHAPE(rows, size)), one = new_array(ROWCL_I64, SHAPE(size));
    OK(rowcl_permutation(ctx, n, arg(&all), &options));
    for (int64_t row = 0; row < rows; row++, options.first_row++) {
      OK(rowcl_permutation(ctx, n, arg(&one), &options));
      EACH (i, size) expect(all, row * size + i, result(one, i));
    }
    accept_result(one);
    settle();
  }
}

TEST(short_rows_of_weights_give_the_draws_of_a_sampler) {
  EACH_CASE (dtype, FLOAT_TYPES, 6) {
    int64_t rows = brief ? 2 : 2 + random_below(700), n = 1 + random_below(16);
    Array p = new_numbers(dtype, SHAPE(rows, n), 0, 3);
    EACH (row, rows) set(p, row * n + random_below(n), ldexp(1, random_below(20) - 10));
    Array direct = new_array(any_index_type(), SHAPE(rows, 5)),
          prepared = new_array(ROWCL_I64, SHAPE(rows, 5));
    rowcl_sampler *sampler;
    rowcl_sample_options options = sample_options(0);
    OK(rowcl_choice(ctx, n, 1, arg(&p), arg(&direct), &options));
    OK(rowcl_sampler_create(ctx, arg(&p), &sampler));
    OK(rowcl_sampler_draw(sampler, arg(&prepared), &options));
    rowcl_sampler_destroy(sampler);
    accept_result(prepared);
    EACH (i, count_of(direct)) expect(direct, i, result(prepared, i));
  }
}
