#include "arrays.h"

enum { MOST_MATRICES = 40 };

// One list of row moves, run directly or through a plan.
typedef struct {
  bool planned, scatter;
  rowcl_row_options options;
  Array index, flat, matrices[MOST_MATRICES];
  int matrix_count;
} Job;

static bool is_plain_copy(const rowcl_row_options *options) {
  return options->op == ROWCL_OP_COPY && options->alpha == 1;
}

// Gives entry i's row and sets its matrix, or gives -1.
static int64_t row_of(const Job *job, int64_t i, int64_t *matrix) {
  bool pairs = job->index.view.rank == 2;
  int64_t row = get(job->index, pairs ? 2 * i + 1 : i);
  *matrix = pairs ? get(job->index, 2 * i) : 0;
  if (row < 0 && job->options.negative == ROWCL_NEGATIVE_WRAP)
    row += job->matrices[0].view.shape[0];
  return *matrix < 0 || row < 0 ? -1 : row;
}

static int64_t width_of(Array array) { return count_of(slice(array, 0, 0, 1, 1)); }

static void expect_moved(const rowcl_row_options *options, Array dst, int64_t to, Array src,
                         int64_t from) {
  if (is_plain_copy(options)) {
    expect_bits(dst, to, bits_of(src, from));
  } else {
    expect(dst, to,
           combined(dst.view.dtype, options->op, options->alpha, get(src, from), get(dst, to)));
  }
}

static void expect_gathered(const Job *job) {
  bool zero = job->options.negative == ROWCL_NEGATIVE_ZERO && job->options.op == ROWCL_OP_COPY;
  int64_t width = width_of(job->flat), matrix;
  EACH (i, job->flat.view.shape[0]) {
    int64_t row = row_of(job, i, &matrix);
    EACH (c, width) {
      if (row >= 0)
        expect_moved(&job->options, job->flat, i * width + c, job->matrices[matrix],
                     row * width + c);
      if (row < 0 && zero) expect_bits(job->flat, i * width + c, (uint64_t[2]){0});
    }
  }
}

static void expect_scattered(const Job *job, int64_t number) {
  Array dst = job->matrices[number];
  uint32_t op = job->options.op, dtype = dst.view.dtype;
  int64_t width = width_of(dst), height = dst.view.shape[0], matrix;
  int64_t *counts = calloc(height + 1, sizeof *counts), *last = calloc(height + 1, sizeof *last);
  double *totals = calloc(height * width + 1, sizeof *totals);
  EACH (i, job->flat.view.shape[0]) {
    int64_t row = row_of(job, i, &matrix);
    if (row < 0 || matrix != number) continue;
    EACH (c, op == ROWCL_OP_COPY ? 0 : width) {
      double *total = &totals[row * width + c], term = get(job->flat, i * width + c);
      *total = counts[row]
                   ? combined(dtype, op == ROWCL_OP_MEAN ? ROWCL_OP_ADD : op, 1, term, *total)
                   : term;
    }
    counts[row]++, last[row] = i;
  }
  EACH (i, height * width) {
    int64_t row = i / width;
    if (!counts[row]) continue;
    if (op == ROWCL_OP_COPY) {
      expect_moved(&job->options, dst, i, job->flat, last[row] * width + i % width);
      continue;
    }
    double total = op == ROWCL_OP_MEAN ? in_arithmetic(dtype, totals[i] / counts[row]) : totals[i];
    double value = combined(dtype, op, job->options.alpha, total, get(dst, i));
    expect_near(dst, i, value, division_slack(dtype, op, value));
  }
  free(counts), free(last), free(totals);
}

static rowcl_status run(const Job *job) {
  const rowcl_array *index = arg(&job->index), *flat = arg(&job->flat);
  rowcl_array matrices[MOST_MATRICES];
  int64_t heights[MOST_MATRICES];
  EACH (i, job->matrix_count)
    matrices[i] = *arg(&job->matrices[i]), heights[i] = matrices[i].shape[0];
  if (!job->planned) {
    return job->scatter ? rowcl_scatter_rows(ctx, matrices, index, flat, &job->options)
                        : rowcl_gather_rows(ctx, matrices, index, flat, &job->options);
  }
  rowcl_row_plan *plan;
  rowcl_status status =
      rowcl_row_plan_create(ctx, index, heights, job->matrix_count, job->options.negative, &plan);
  if (status) return status;
  status = (job->scatter ? rowcl_row_plan_scatter : rowcl_row_plan_gather)(
      plan, matrices, job->matrix_count, flat, &job->options);
  rowcl_row_plan_destroy(plan);
  return status;
}

static void check(const Job *job) {
  OK(run(job));
  if (!job->scatter) expect_gathered(job);
  EACH (i, job->scatter ? job->matrix_count : 0) expect_scattered(job, i);
  settle();
}

static double any_alpha(uint32_t dtype, uint32_t op) {
  if (op == ROWCL_OP_MUL || op == ROWCL_OP_MIN || op == ROWCL_OP_MAX) return 1;
  return (double[]){-2, 3, 0, is_float(dtype) ? 0.5 : -1}[random_below(4)];
}

static Array new_rows(const rowcl_row_options *options, uint32_t dtype, Shape shape, int64_t rows) {
  shape.extents[0] = rows;
  return is_plain_copy(options) ? new_array(dtype, shape) : new_numbers(dtype, shape, -9, 9);
}

// Stretches of one matrix and one step, as real indexes have, down to single entries.
static void fill_index(const Job *job, int64_t longest_stretch) {
  bool pairs = job->index.view.rank == 2;
  int64_t matrix = 0, row = 0, step = 0, left = 0;
  EACH (i, job->index.view.shape[0]) {
    if (left-- == 0) {
      matrix = random_below(job->matrix_count), row = random_below(1 << 20) + (1 << 20);
      step = random_below(4) - 1, left = random_below(longest_stretch);
    }
    int64_t height = job->matrices[matrix].view.shape[0];
    bool negative =
        job->options.negative != ROWCL_NEGATIVE_ERROR && one_in(3 * longest_stretch + 3);
    row += step;
    if (pairs) set(job->index, 2 * i, negative && one_in(2) ? -1 : matrix);
    set(job->index, pairs ? 2 * i + 1 : i, row % height - (negative ? height : 0));
  }
}

// `shape` is that of the flat array.
static void check_random(Job job, uint32_t dtype, Shape shape, int64_t tallest) {
  bool pairs = job.planned && one_in(2);
  job.matrix_count = pairs ? 1 + random_below(one_in(4) && !brief ? MOST_MATRICES : 3) : 1;
  job.options.negative = random_below(4);
  if (pairs && job.options.negative == ROWCL_NEGATIVE_WRAP)
    job.options.negative = ROWCL_NEGATIVE_ZERO;
  int64_t count = shape.extents[0];
  job.index = new_array(any_index_type(), pairs ? SHAPE(count, 2) : SHAPE(count));
  job.flat = new_rows(&job.options, dtype, shape, count);
  EACH (i, job.matrix_count)
    job.matrices[i] = new_rows(&job.options, dtype, shape, 1 + random_below(tallest));
  fill_index(&job, style != ANY_STYLE || one_in(2) ? 1 : 50);
  check(&job);
}

static Shape any_shape(void) {
  int64_t rows = any_extent(brief && style != ANY_STYLE   ? 7
                            : brief || style != ANY_STYLE ? 36
                                                          : 150);
  if (style != ANY_STYLE || one_in(2)) return SHAPE(rows, any_extent(brief ? 19 : 150));
  return one_in(2) ? SHAPE(rows) : SHAPE(rows, any_extent(3), any_extent(20));
}

static void check_ops(bool planned, bool scatter, const uint32_t *ops, int op_count) {
  EACH_CASE (dtype, MOVED_TYPES, 30) {
    Job job = {planned, scatter, row_options(ROWCL_OP_COPY, 1, 0), .matrix_count = 0};
    check_random(job, dtype, any_shape(), 30);
  }
  EACH_CASE (dtype, NUMBER_TYPES, 20) {
    EACH (i, op_count) {
      if (!tries(dtype, ops[i]) || (brief && planned && scatter && dtype != ROWCL_F32)) continue;
      Job job = {planned, scatter, row_options(ops[i], any_alpha(dtype, ops[i]), 0),
                 .matrix_count = 0};
      check_random(job, dtype, any_shape(), one_in(3) ? 1 : 30);
    }
  }
}

static const uint32_t GATHER_OPS[] = {ROWCL_OP_COPY, ROWCL_OP_ADD, ROWCL_OP_MUL};
static const uint32_t SCATTER_OPS[] = {ROWCL_OP_COPY, ROWCL_OP_ADD, ROWCL_OP_MIN, ROWCL_OP_MAX,
                                       ROWCL_OP_MEAN};

TEST(gather_matches_the_oracle) { check_ops(false, false, GATHER_OPS, COUNT(GATHER_OPS)); }
TEST(scatter_matches_the_oracle) { check_ops(false, true, SCATTER_OPS, COUNT(SCATTER_OPS)); }
TEST(planned_gather_matches_the_oracle) { check_ops(true, false, GATHER_OPS, COUNT(GATHER_OPS)); }
TEST(planned_scatter_matches_the_oracle) { check_ops(true, true, SCATTER_OPS, COUNT(SCATTER_OPS)); }

static void check_copy(rowcl_row_options options, Array dst, Array src) {
  OK(rowcl_copy_rows(ctx, arg(&dst), arg(&src), &options));
  EACH (i, count_of(dst)) expect_moved(&options, dst, i, src, i);
  settle();
}

static void check_random_copy(uint32_t dtype, rowcl_row_options options) {
  Shape shape = any_shape();
  Array dst = new_rows(&options, dtype, shape, shape.extents[0]);
  check_copy(options, dst, new_rows(&options, dtype, shape, shape.extents[0]));
}

TEST(copy_rows_matches_the_oracle) {
  EACH_CASE (dtype, MOVED_TYPES, 30) check_random_copy(dtype, row_options(ROWCL_OP_COPY, 1, 0));
  EACH_CASE (dtype, NUMBER_TYPES, 20) {
    EACH (i, COUNT(GATHER_OPS))
      if (tries(dtype, GATHER_OPS[i]))
        check_random_copy(dtype, row_options(GATHER_OPS[i], any_alpha(dtype, GATHER_OPS[i]), 0));
  }
}

TEST(rows_are_right_around_every_tile_size) {
  EACH_EDGE (size, brief ? 32 : 65536) {
    note("size %d", (int)size);
    EACH (kind, 8) {
      Job job = {kind & 1, kind & 2, row_options(kind & 4 ? ROWCL_OP_ADD : ROWCL_OP_COPY, 1, 0),
                 .matrix_count = 0};
      check_random(job, ROWCL_F32, SHAPE(size, 1 + size % 2), one_in(2) ? 2 : MIN(size, 5000));
      if (size < 5000) check_random(job, ROWCL_F32, SHAPE(3, size), 3);
    }
  }
}

// Long enough for several shares of the sort, and for two levels of the tree.
TEST(scatter_add_joins_one_huge_group_among_small_ones) {
  Job job = {false, true, row_options(ROWCL_OP_ADD, 1, 0), .matrix_count = 1};
  int64_t count = brief ? 1250 : 40000;
  job.index = new_numbers(ROWCL_I32, SHAPE(count), 0, 299);
  EACH (i, count)
    if (!one_in(10)) set(job.index, i, 7);
  job.flat = new_numbers(ROWCL_F32, SHAPE(count, 3), -9, 9);
  job.matrices[0] = new_numbers(ROWCL_F32, SHAPE(300, 3), -9, 9);
  check(&job);
}

TEST(overlapping_rows_and_indexes_are_read_first) {
  const uint32_t types[] = {ROWCL_I32, 0};
  EACH_CASE (dtype, types, 100) {
    EACH (kind, 5) {
      Array whole = new_numbers(dtype, SHAPE(12, 40), 0, 7), windows[2];
      EACH (i, 2)
        windows[i] = slice(slice(whole, 0, random_below(3), 1, 8), 1,
                           (int[]){0, 1, 20}[random_below(3)], 1, 20);
      Job job = {kind & 1,
                 kind & 2,
                 row_options(one_in(2) ? ROWCL_OP_COPY : ROWCL_OP_ADD, 1, 0),
                 slice(windows[random_below(2)], 1, random_below(20), 1, 1),
                 windows[0],
                 {windows[1]},
                 1};
      job.index.view.rank = 1;
      if (kind < 4) check(&job);
      if (kind == 4) check_copy(job.options, windows[0], windows[1]);
    }
  }
}

TEST(a_bad_index_is_named_and_nothing_is_written) {
  EACH (kind, 8) {
    Job job = {kind & 1,
               kind & 2,
               row_options(kind & 4 ? ROWCL_OP_ADD : ROWCL_OP_COPY, 1, 0),
               VALUES(any_index_type(), 0, 3),
               new_array(ROWCL_F32, SHAPE(2, 5)),
               {new_array(ROWCL_F32, SHAPE(3, 5))},
               1};
    REFUSED(INDEX, "index[1] is 3, which is out of range for 3 rows", run(&job));
    job.index = VALUES(ROWCL_I64, -3, -4);
    REFUSED(INDEX, "index[0] is -3", run(&job));
    job.options.negative = ROWCL_NEGATIVE_WRAP;
    REFUSED(INDEX, "index[1] is -4", run(&job));
    settle();
  }
}

TEST(the_lowest_of_many_bad_indexes_is_reported) {
  int64_t count = brief ? 3000 : 200000, lowest = count / 2 + 77;
  Array index = new_numbers(ROWCL_I64, SHAPE(count), 0, 2), src = new_array(ROWCL_F32, SHAPE(3));
  Array out = new_array(ROWCL_F32, SHAPE(count));
  for (int64_t i = lowest; i < count; i += 3) set(index, i, 0x100000000 + i - lowest);
  char message[64];
  snprintf(message, sizeof message, "index[%d] is 4294967296", (int)lowest);
  REFUSED(INDEX, message, rowcl_gather_rows(ctx, arg(&src), arg(&index), arg(&out), NULL));
}

TEST(scatter_copy_keeps_the_last_duplicate) {
  Array dst = VALUES(ROWCL_F32, 0, 0, 0), index = VALUES(ROWCL_I64, 1, 1, 1);
  Array src = VALUES(ROWCL_F32, 4, 5, 6);
  OK(rowcl_scatter_rows(ctx, arg(&dst), arg(&index), arg(&src), NULL));
  EXPECT(dst, 0, 6, 0);
}

TEST(halves_accumulate_in_f32) {
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  for (uint32_t dtype = ROWCL_F16; dtype <= ROWCL_BF16; dtype++) {
    Array dst = VALUES(dtype, 0), index = new_numbers(ROWCL_I32, SHAPE(4096), 0, 0);
    Array ones = new_numbers(dtype, SHAPE(4096), 1, 1);
    OK(rowcl_scatter_rows(ctx, arg(&dst), arg(&index), arg(&ones), &add));
    EXPECT(dst, 4096);
  }
}

TEST(alpha_is_fused_and_zero_is_not_special) {
  rowcl_row_options fused = row_options(ROWCL_OP_ADD, 1 + 0x1p-12, 0),
                    zero = row_options(ROWCL_OP_ADD, 0, 0);
  Array dst = VALUES(ROWCL_F32, -1 - 0x1p-11), src = VALUES(ROWCL_F32, 1 + 0x1p-12);
  Array one = VALUES(ROWCL_F32, 1), infinite = VALUES(ROWCL_F32, INFINITY);
  OK(rowcl_copy_rows(ctx, arg(&dst), arg(&src), &fused));
  OK(rowcl_copy_rows(ctx, arg(&one), arg(&infinite), &zero));
  EXPECT(dst, 0x1p-24);
  EXPECT(one, NAN);
}

TEST(a_sum_that_comes_to_zero_has_the_sign_that_ieee_gives_it) {
  EACH_CASE (dtype, FLOAT_TYPES, 1) {
    if (!is_computable(dtype)) continue;
    Array dst = VALUES(dtype, 3, -3, 0, -0.0, 0, -0.0),
          src = VALUES(dtype, -3, 3, -0.0, 0, 0, -0.0);
    OK(rowcl_copy_rows(ctx, arg(&dst), arg(&src),
                       (rowcl_row_options[]){row_options(ROWCL_OP_ADD, 1, 0)}));
    EXPECT(dst, 0, 0, 0, 0, 0, -0.0);
  }
}

TEST(integers_wrap_and_extremes_propagate_nan) {
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  Array index = VALUES(ROWCL_I32, 0, 0, 1), sums = VALUES(ROWCL_I32, 1, 0);
  Array terms = VALUES(ROWCL_I32, INT32_MAX, 1, 5);
  OK(rowcl_scatter_rows(ctx, arg(&sums), arg(&index), arg(&terms), &add));
  EXPECT(sums, INT32_MIN + 1, 5);
  for (uint32_t op = ROWCL_OP_MIN; op <= ROWCL_OP_MAX; op++) {
    rowcl_row_options options = row_options(op, 1, 0);
    Array dst = VALUES(ROWCL_F32, 0, NAN), src = VALUES(ROWCL_F32, NAN, 1, 2);
    OK(rowcl_scatter_rows(ctx, arg(&dst), arg(&index), arg(&src), &options));
    EXPECT(dst, NAN, NAN);
  }
}
