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
