// Each shortcut gives the bits of the general way, on floats that round at every step.

#include "arrays.h"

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

static void expect_first_column(Array scalars, Array rows) {
  accept_result(rows);
  EACH (i, count_of(scalars)) expect_bits(scalars, i, result_bits(rows, 2 * i));
}

TEST(scalars_into_many_places_or_for_an_extreme_are_too) {
  EACH_CASE (dtype, NUMBER_TYPES, brief ? 1 : 6) {
    if (!is_computable(dtype)) continue;
    int64_t count = brief ? 9 : round_ % 3 ? 3000 : 70000, height = count * (1 + round_ % 4);
    Array index = new_numbers(any_index_type(), SHAPE(count), -height, height - 1);
    EACH (i, count / 8) set(index, 2 * i, 5);
    Array src = new_ragged(dtype, SHAPE(count, 1)), wide = stretched(src, SHAPE(count, 2));
    Array scalars = new_numbers(dtype, SHAPE(height, 1), 0, 0),
          rows = new_numbers(dtype, SHAPE(height, 2), 0, 0);
    uint32_t op = round_ % 2 ? ROWCL_OP_ADD : ROWCL_OP_MIN + random_below(2);
    rowcl_row_options options = row_options(op, 1, ROWCL_NEGATIVE_WRAP + random_below(2));
    OK(rowcl_scatter_rows(ctx, arg(&scalars), arg(&index), arg(&src), &options));
    OK(rowcl_scatter_rows(ctx, arg(&rows), arg(&index), arg(&wide), &options));
    expect_first_column(scalars, rows);
  }
}

// Long enough for stored nodes, and for a sort whose counts are scanned.
TEST(a_long_column_is_summed_as_one_of_two_would_be) {
  static const uint32_t F32[] = {ROWCL_F32, 0};
  EACH_CASE (dtype, F32, brief ? 1 : 6) {
    int64_t length = brief         ? 4500
                     : round_ == 2 ? 1100000
                                   : 90000,
            spans = brief ? 3 : 700, height = brief ? 140 : 1000;
    style = DENSE;
    Array x = new_ragged(dtype, SHAPE(length, 1)), wide = stretched(x, SHAPE(length, 2));
    Array starts = new_numbers(any_index_type(), SHAPE(spans), 0, length),
          ends = new_array(ROWCL_I64, SHAPE(spans));
    EACH (i, spans) {
      int64_t end = get(starts, i) + random_below(round_ == 3 ? length : one_in(9) ? 1500 : 90);
      set(ends, i, MIN(end, length));
    }
    set(starts, 0, 1), set(ends, 0, brief ? 1100 : length);
    Array sums = new_array(dtype, SHAPE(spans, 1)), pairs = new_array(dtype, SHAPE(spans, 2));
    rowcl_span_options options = span_options(round_ % 2 ? ROWCL_OP_MEAN : ROWCL_OP_SUM);
    Array index = new_numbers(ROWCL_I64, SHAPE(length), 0, height - 1),
          scalars = new_numbers(dtype, SHAPE(height, 1), 1, 1),
          rows = new_numbers(dtype, SHAPE(height, 2), 1, 1);
    EACH (i, round_ == 2 ? length - 999 : length / 3) set(index, i, 7);
    OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&sums), NULL, &options));
    OK(rowcl_span_reduce(ctx, arg(&wide), arg(&starts), arg(&ends), NULL, arg(&pairs), NULL,
                         &options));
    expect_first_column(sums, pairs);
    rowcl_row_options adding = row_options(ROWCL_OP_ADD, 2, ROWCL_NEGATIVE_ERROR);
    OK(rowcl_scatter_rows(ctx, arg(&scalars), arg(&index), arg(&x), &adding));
    if (!brief) OK(rowcl_scatter_rows(ctx, arg(&rows), arg(&index), arg(&wide), &adding));
    if (brief)
      accept_result(scalars);
    else
      expect_first_column(scalars, rows);
  }
}

TEST(rows_of_any_width_and_step_move_by_words) {
  static const uint32_t WORDS[] = {ROWCL_U16, ROWCL_F32, ROWCL_I64, 0};
  EACH_CASE (dtype, WORDS, brief ? 2 : 12) {
    int64_t rows = brief ? 2 : 1 + random_below(300), step = brief || one_in(2) ? 1 : -2;
    int64_t width =
        round_ % 2 ? 33 + 2 * random_below(brief ? 1 : 60) : 3 + 2 * random_below(brief ? 1 : 14);
    style = DENSE, home = brief ? ON_DEVICE : home;
    Array all[5], index = new_numbers(any_index_type(), SHAPE(rows), 0, rows - 1),
                  mask = new_mask(SHAPE(rows, 1), 0.5);
    EACH (i, 5)
      all[i] = slice(new_array(dtype, SHAPE(rows, 2 * width + 1)), 1, step < 0 ? 2 * width : 0,
                     step, width);
    OK(rowcl_copy_rows(ctx, arg(all + 2), arg(all), NULL));
    OK(rowcl_gather_rows(ctx, arg(all), arg(&index), arg(all + 3), NULL));
    OK(rowcl_where(ctx, arg(&mask), arg(all), arg(all + 1), arg(all + 4)));
    EACH (i, rows * width) {
      expect_bits(all[2], i, bits_of(all[0], i));
      expect_bits(all[3], i, bits_of(all[0], get(index, i / width) * width + i % width));
      expect_bits(all[4], i, bits_of(all[!get(mask, i / width)], i));
    }
  }
}

TEST(spans_that_ascend_have_the_gradient_of_the_same_spans_backwards) {
  EACH_CASE (dtype, NUMBER_TYPES, 8) {
    if (!is_computable(dtype)) continue;
    int64_t spans = 2 + any_extent(brief ? 0 : 200),
            width = round_ % 3 == 2 ? 1 : any_extent(brief ? 16 : 40), length = 0;
    Array starts = new_array(any_index_type(), SHAPE(spans)),
          ends = new_array(any_index_type(), SHAPE(spans));
    EACH (i, spans)
      set(starts, i, length += random_below(3)),
          set(ends, i, length += 1 + random_below(brief ? 2 : 50));
    Array grad = new_ragged(dtype, SHAPE(spans, width)),
          out = new_array(dtype, SHAPE(length + 2, width)), other = new_array(dtype, shape_of(out));
    Array backwards[] = {grad, starts, ends};
    EACH (i, 3) backwards[i] = slice(backwards[i], 0, spans - 1, -1, spans);
    rowcl_span_options options =
        span_options(is_float(dtype) && one_in(2) ? ROWCL_OP_MEAN : ROWCL_OP_SUM);
    OK(rowcl_span_reduce_grad(ctx, arg(&grad), NULL, arg(&starts), arg(&ends), arg(&out),
                              &options));
    OK(rowcl_span_reduce_grad(ctx, arg(backwards), NULL, arg(backwards + 1), arg(backwards + 2),
                              arg(&other), &options));
    accept_result(other);
    EACH (i, count_of(out)) expect_bits(out, i, result_bits(other, i));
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
