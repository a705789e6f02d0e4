#include <inttypes.h>

#include "arrays.h"

// Exact in every float type, and zero now and then.
static Array patterned_weights(uint32_t dtype, Shape shape) {
  Array p = new_array(dtype, shape);
  int64_t n = shape.extents[shape.rank - 1];
  EACH (i, count_of(p)) set(p, i, ldexp((i % n + 1) * 7919 % 61, i % n % 9 - 4));
  return p;
}

static Array drawn(int64_t n, bool replace, const Array *p, Shape shape,
                   rowcl_sample_options options) {
  Array out = new_array(n <= INT32_MAX ? any_index_type() : ROWCL_I64, shape);
  OK(rowcl_choice(ctx, n, replace, p ? arg(p) : NULL, arg(&out), &options));
  EACH (i, count_of(out)) {
    CHECK(result(out, i) >= 0 && result(out, i) <= (double)(n - 1));
    expect_bits(out, i, result_bits(out, i));
  }
  return out;
}

static int64_t exact_result(Array out, int64_t i) {
  return out.view.dtype == ROWCL_I64 ? *(const int64_t *)result_bits(out, i)
                                     : (int64_t)result(out, i);
}

static void check_known_answer(char *line, uint32_t dtype) {
  rowcl_sample_options options = sample_options(0);
  int weighted, replace, used;
  int64_t n;
  CHECK(sscanf(line, "%d %d %" SCNd64 " %" SCNu64 " %" SCNu64 " %" SCNu64 " %" SCNu64 "%n",
               &weighted, &replace, &n, &options.seed, &options.stream, &options.first_row,
               &options.start, &used) == 7);
  if (weighted ? brief && n > 100 : dtype != ROWCL_F32) return;
  note("%s: %s", name_of(dtype), line);
  int64_t wanted[16], count = 0;
  for (line += used; count < 16 && sscanf(line, "%" SCNd64 "%n", wanted + count, &used) == 1;
       line += used)
    count++;
  CHECK(count > 0);
  Array p = patterned_weights(dtype, SHAPE(weighted ? n : 0));
  Array out = drawn(n, replace, weighted ? &p : NULL, SHAPE(count), options);
  EACH (i, count) CHECK(exact_result(out, i) == wanted[i]);
  settle();
}

TEST(every_stream_gives_its_known_answers_for_every_type_of_weight) {
  EACH_CASE (dtype, FLOAT_TYPES, 1) {
    FILE *file = open_data("known_answers.txt");
    int answers = 0;
    for (char line[1024]; fgets(line, sizeof line, file);)
      if (line[0] != '#') check_known_answer(line, dtype), answers++;
    fclose(file);
    CHECK(answers >= 20);
  }
}

TEST(a_window_of_rows_and_positions_equals_that_part_of_the_whole) {
  EACH (round, brief ? 4 : 120) {
    bool weighted = round & 1, replace = round & 2;
    int64_t n = 2 + any_extent(brief ? 40 : 3000), rows = 1 + random_below(4),
            size = n - (weighted ? n / 61 + 1 : 0);
    int64_t first_row = random_below(rows), start = random_below(size),
            count = random_below(size - start + 1);
    note("round %d: %d of %d from %d", (int)round, (int)count, (int)n, (int)start);
    Array p = patterned_weights(ROWCL_F32, SHAPE(n)),
          batch = patterned_weights(ROWCL_F32, SHAPE(rows, n));
    rowcl_sample_options options = sample_options(random_bits());
    Array whole = drawn(n, replace, weighted ? &batch : NULL, SHAPE(rows, size), options);
    options.first_row = first_row, options.start = start;
    Array part = drawn(n, replace, weighted ? &p : NULL, SHAPE(rows - first_row, count), options);
    EACH (i, count_of(part))
      CHECK(result(part, i) == result(whole, (first_row + i / count) * size + start + i % count));
    settle();
  }
}

static void expect_distinct(Array out, int64_t n) {
  bool *seen = calloc(n, 1), repeats = false;
  EACH (i, count_of(out))
    repeats |= seen[(int64_t)result(out, i)], seen[(int64_t)result(out, i)] = true;
  free(seen);
  CHECK(!repeats);
}

TEST(draws_are_right_around_every_tile_size) {
  EACH_EDGE (n, brief ? 32 : 65536) {
    note("n %d", (int)n);
    rowcl_sample_options options = sample_options(random_bits());
    Array shuffled = drawn(n, false, NULL, SHAPE(n), options),
          head = new_array(ROWCL_I64, SHAPE(n / 2));
    expect_distinct(shuffled, n);
    OK(rowcl_permutation(ctx, n, arg(&head), &options));
    EACH (i, n / 2) expect(head, i, result(shuffled, i));

    Array p = patterned_weights(ROWCL_F32, SHAPE(n)),
          raced = drawn(n, false, &p, SHAPE(n - n / 61), options);
    Array few = drawn(n, false, &p, SHAPE(n / 9), options),
          many = drawn(n, true, &p, SHAPE(n), options);
    Array single = drawn(n, true, &p, SHAPE(1), options);
    expect_distinct(raced, n);
    EACH (i, count_of(raced)) CHECK(get(p, result(raced, i)) > 0);
    EACH (i, count_of(few)) CHECK(result(few, i) == result(raced, i));
    EACH (i, n) CHECK(get(p, result(many, i)) > 0);
    CHECK(result(single, 0) == result(many, 0));
    settle();
  }
}

TEST(a_sampler_gives_the_draws_of_choice_and_keeps_its_own_weights) {
  Array p = patterned_weights(ROWCL_F32, SHAPE(3, 70)), zero = VALUES(ROWCL_F32, 0);
  rowcl_sample_options options = sample_options(5);
  Array wanted = drawn(70, true, &p, SHAPE(3, 40), options),
        out = new_array(ROWCL_I32, SHAPE(3, 40));
  rowcl_sampler *sampler;
  OK(rowcl_sampler_create(ctx, arg(&p), &sampler));
  OK(rowcl_copy_rows(ctx, arg(&p), arg(&zero), NULL));
  OK(rowcl_sampler_draw(sampler, arg(&out), &options));
  rowcl_sampler_destroy(sampler);
  EACH (i, count_of(p)) expect(p, i, 0);
  EACH (i, count_of(out)) expect(out, i, result(wanted, i));
}

TEST(a_zero_weight_is_never_drawn_at_any_scale) {
  double scales[] = {1, 0x1p-1074, 0x1p-149, 0x1.fffffffffffffp1023};
  EACH (i, COUNT(scales)) {
    Array p = VALUES(i % 2 ? ROWCL_F64 : ROWCL_F32, 0, scales[i], -0.0);
    Array out = drawn(3, true, &p, SHAPE(brief ? 9 : 10000), sample_options(i));
    EACH (j, count_of(out)) CHECK(result(out, j) == 1);
    CHECK(result(drawn(3, false, &p, SHAPE(1), sample_options(i)), 0) == 1);
  }
}

TEST(a_tiny_weight_is_drawn_once_the_others_are_gone) {
  Array p = VALUES(ROWCL_F64, 0, 0x1p-1074, 0, 1e308, 1);
  EXPECT(drawn(5, false, &p, SHAPE(3), sample_options(0)), 3, 4, 1);
}

TEST(more_draws_than_positive_weights_is_an_error) {
  Array p = VALUES(ROWCL_F32, 0, 5, 0, 2), out = new_array(ROWCL_I64, SHAPE(3)),
        one = slice(out, 0, 0, 1, 1);
  rowcl_sample_options late = sample_options(0);
  late.start = 2;
  REFUSED(VALUE, "only 2 weights in p are positive",
          rowcl_choice(ctx, 4, 0, arg(&p), arg(&out), NULL));
  REFUSED(VALUE, "only 2 weights in p are positive",
          rowcl_choice(ctx, 4, 0, arg(&p), arg(&one), &late));
  REFUSED(VALUE, "n = 4", rowcl_permutation(ctx, 4, arg(&out), &late));
}

TEST(a_bad_row_of_weights_is_named_and_nothing_is_written) {
  double faults[] = {0, NAN, INFINITY, -1};
  const char *messages[] = {"row 2 of p are all zero", "p[2, 17], in row 2, is NaN",
                            "p[2, 17], in row 2, is inf", "p[2, 17], in row 2, is -1"};
  EACH_CASE (dtype, FLOAT_TYPES, brief ? 1 : 3) {
    EACH (i, brief && dtype != ROWCL_F32 ? 0 : COUNT(faults)) {
      Array p = new_numbers(dtype, SHAPE(4, 21), 1, 9), out = new_array(ROWCL_I64, SHAPE(4, 2));
      EACH (j, 2 * 21)
        if (faults[i] == 0 || j >= 17) set(p, 2 * 21 + j, faults[i]);
      rowcl_sampler *sampler;
      REFUSED(VALUE, messages[i], rowcl_choice(ctx, 21, i % 2, arg(&p), arg(&out), NULL));
      REFUSED(VALUE, messages[i], rowcl_sampler_create(ctx, arg(&p), &sampler));
      CHECK(sampler == NULL);
    }
  }
}

TEST(ten_of_two_to_the_forty_are_distinct) {
  Array out = drawn(INT64_C(1) << 40, false, NULL, SHAPE(10), sample_options(6));
  EACH (i, 10)
    EACH (j, i) CHECK(result(out, i) != result(out, j));
  Array narrow = new_array(ROWCL_I32, SHAPE(10));
  REFUSED(TYPE, "use i64", rowcl_permutation(ctx, INT64_C(1) << 40, arg(&narrow), NULL));
}

TEST(the_default_seed_is_fresh_each_time) {
  int64_t draws[4];
  rowcl_sample_options options[2];
  EACH (i, 4) {
    OK(rowcl_sample_options_init(options + i % 2, sizeof *options));
    rowcl_array out = rowcl_vector(draws + i, ROWCL_I64, 1);
    OK(rowcl_choice(ctx, INT64_MAX, 1, NULL, &out, i < 2 ? NULL : options + i % 2));
    EACH (earlier, i) CHECK(draws[earlier] != draws[i]);
  }
}
