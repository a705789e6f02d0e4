#include "arrays.h"

static const uint32_t OPS[] = {ROWCL_OP_SUM, ROWCL_OP_MEAN, ROWCL_OP_MAX, ROWCL_OP_MIN};

// x is (batch, length, features), perhaps without its first axis, or its first and last.
typedef struct {
  uint32_t dtype, op, rank;
  int64_t batch, length, features;
} Job;

typedef struct {
  int64_t start, end;
} Span;

static bool is_extreme(Job job) { return job.op == ROWCL_OP_MAX || job.op == ROWCL_OP_MIN; }

static Job any_job(uint32_t dtype, uint32_t op, int64_t longest) {
  uint32_t rank = style == ANY_STYLE ? 1 + random_below(3) : 3;
  Job job = {dtype, op, rank, 1, any_extent(longest), 1};
  if (rank > 2) job.batch = any_extent(brief && dtype != ROWCL_F32 ? 1 : 2);
  if (rank > 1) job.features = any_extent(one_in(4) && !brief ? 150 : 20);
  if (rank > 1 && brief) job.features = style == STRIDED ? 2 : MIN(job.features, 17);
  return job;
}

static Shape with_spans(Job job, Shape middle) {
  Shape shape = {job.rank > 2, {job.batch}};
  EACH (i, middle.rank) shape.extents[shape.rank++] = middle.extents[i];
  if (job.rank > 1) shape.extents[shape.rank++] = job.features;
  return shape;
}

static Array new_data(Job job, Shape middle) {
  return new_numbers(job.dtype, with_spans(job, middle), -9, 9);
}

// The span's result, and in *winner the row that it came from.
static double reduced(Job job, Array x, int64_t b, Span span, int64_t f, int64_t *winner) {
  double total = 0;
  for (int64_t row = span.start; row < span.end; row++) {
    double term = get(x, (b * job.length + row) * job.features + f);
    if (!is_extreme(job))
      total += term;
    else if (row == span.start || (job.op == ROWCL_OP_MAX ? term > total : term < total))
      total = term, *winner = row;
  }
  return job.op == ROWCL_OP_MEAN ? in_arithmetic(job.dtype, total / (span.end - span.start))
                                 : total;
}

// `spans` has `count` spans for each sequence; `index` may be NULL.
static void expect_reduced(Job job, Array x, const Span *spans, int64_t count, Array out,
                           const Array *index, rowcl_span_options options, double empty) {
  EACH (i, count_of(out)) {
    Span span = spans[i / job.features];
    int64_t winner = -1;
    if (span.start < span.end) {
      double total = reduced(job, x, i / job.features / count, span, i % job.features, &winner);
      uint32_t op = options.accumulate ? ROWCL_OP_ADD : ROWCL_OP_COPY;
      double value = combined(job.dtype, op, options.alpha, total, get(out, i));
      expect_near(out, i, value,
                  division_slack(job.dtype, job.op, fabs(value) + fabs(options.alpha * total)));
    } else if (!options.accumulate) {
      expect(out, i, empty);
    }
    if (index) expect(*index, i, winner);
  }
}

static void expect_gradient(Job job, Array x, const Span *spans, int64_t count, Array grad,
                            Array out) {
  double *sums = calloc(count_of(x) + 1, sizeof *sums),
         *sizes = calloc(count_of(x) + 1, sizeof *sizes);
  EACH (i, count_of(grad)) {
    Span span = spans[i / job.features];
    int64_t b = i / job.features / count, f = i % job.features, winner = -1;
    if (span.start >= span.end) continue;
    double term = get(grad, i) / (job.op == ROWCL_OP_MEAN ? span.end - span.start : 1);
    if (is_extreme(job)) reduced(job, x, b, span, f, &winner), span = (Span){winner, winner + 1};
    for (int64_t row = span.start; row < span.end; row++) {
      sums[(b * job.length + row) * job.features + f] += term;
      sizes[(b * job.length + row) * job.features + f] += fabs(term);
    }
  }
  double bound = job.dtype == ROWCL_F64 ? 1e-13 : 2e-5;
  EACH (i, count_of(x)) {
    double slack = bound * sizes[i] + epsilon_of(job.dtype) * fabs(sums[i]) +
                   (job.dtype == ROWCL_F16) * 0x1p-24;
    expect_near(out, i, sums[i], job.op == ROWCL_OP_MEAN ? slack : 0);
  }
  free(sums), free(sizes);
}

static void check_given_spans(Job job, int64_t count) {
  bool shared = job.rank < 3 || one_in(2);
  Shape list = shared ? SHAPE(count) : SHAPE(job.batch, count);
  Array starts = new_array(any_index_type(), list), ends = new_array(any_index_type(), list);
  EACH (i, count_of(starts)) {
    int64_t start = random_below(job.length + 1),
            most = one_in(2) ? job.length - start : MIN(job.length - start, 5);
    bool whole = i == 0, backwards = !whole && one_in(10);
    set(starts, i, whole ? 0 : backwards ? job.length + 5 : start);
    set(ends, i, whole ? job.length : backwards ? 0 : start + random_below(most + 1));
  }
  Span *spans = calloc(job.batch * count + 1, sizeof *spans);
  EACH (i, job.batch * count)
    spans[i] = (Span){get(starts, shared ? i % count : i), get(ends, shared ? i % count : i)};

  Array x = new_data(job, SHAPE(job.length)), empty = VALUES(job.dtype, -77);
  EACH (indexed, 1 + is_extreme(job)) {
    Array out = new_data(job, SHAPE(count)), index = new_array(any_index_type(), shape_of(out));
    rowcl_span_options options = span_options(job.op);
    options.accumulate = one_in(3), options.alpha = one_in(2) ? 1 : -2;
    OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), bits_of(empty, 0), arg(&out),
                         indexed ? arg(&index) : NULL, &options));
    expect_reduced(job, x, spans, count, out, indexed ? &index : NULL, options, -77);
  }
  Array grad = new_data(job, SHAPE(count)), out = new_array(job.dtype, shape_of(x));
  rowcl_span_options options = span_options(job.op);
  OK(rowcl_span_reduce_grad(ctx, arg(&grad), is_extreme(job) ? arg(&x) : NULL, arg(&starts),
                            arg(&ends), arg(&out), &options));
  expect_gradient(job, x, spans, count, grad, out);
  free(spans);
  settle();
}

static void check_all_spans(Job job, int64_t min_width, int64_t max_width) {
  bool padded = one_in(2), limited = one_in(2);
  int64_t widths = max_width - min_width + 1, count = job.length * widths;
  if (!padded) OK(rowcl_span_count(job.length, min_width, max_width, &count));
  Array lengths =
      new_numbers(any_index_type(), job.rank > 2 ? SHAPE(job.batch) : SCALAR, 0, job.length);
  Span *spans = calloc(job.batch * count + 1, sizeof *spans), *next = spans;
  EACH (b, job.batch) {
    EACH (i, job.length * widths) {
      int64_t start = padded ? i / widths : i % job.length;
      int64_t end = start + min_width + (padded ? i % widths : i / job.length);
      if (padded || end <= job.length)
        *next++ = (Span){start, end <= (limited ? get(lengths, b) : job.length) ? end : 0};
    }
  }
  CHECK(next - spans == job.batch * count);

  Shape middle = padded ? SHAPE(job.length, widths) : SHAPE(count);
  Array x = new_data(job, SHAPE(job.length)), empty = VALUES(job.dtype, -77),
        out = new_data(job, middle);
  rowcl_all_spans_options options = all_spans_options(job.op, padded, min_width);
  const rowcl_array *limits = limited ? arg(&lengths) : NULL;
  OK(rowcl_all_spans(ctx, arg(&x), max_width, limits, bits_of(empty, 0), arg(&out), &options));
  expect_reduced(job, x, spans, count, out, NULL, span_options(job.op), -77);

  Array grad = new_data(job, middle), gradient = new_array(job.dtype, shape_of(x));
  OK(rowcl_all_spans_grad(ctx, arg(&grad), is_extreme(job) ? arg(&x) : NULL, max_width, limits,
                          arg(&gradient), &options));
  expect_gradient(job, x, spans, count, grad, gradient);
  free(spans);
  settle();
}

TEST(span_reduce_and_its_gradient_match_the_oracle) {
  EACH_CASE (dtype, NUMBER_TYPES, 14) {
    EACH (i, COUNT(OPS)) {
      if (!tries(dtype, OPS[i])) continue;
      Job job = any_job(dtype, OPS[i], brief ? 34 : 150);
      check_given_spans(job, any_extent(brief ? 3 : 60));
    }
  }
}

TEST(all_spans_and_its_gradient_match_the_oracle) {
  EACH_CASE (dtype, NUMBER_TYPES, 14) {
    EACH (i, COUNT(OPS)) {
      if (!tries(dtype, OPS[i])) continue;
      Job job = any_job(dtype, OPS[i], brief ? 4 : 40);
      if (style == DENSE) job.features = 16 * (1 + !brief);
      int64_t min_width = one_in(2) ? 1 : 1 + random_below(brief ? 2 : 8);
      check_all_spans(job, min_width, min_width + random_below(brief ? 3 : one_in(4) ? 40 : 8));
    }
  }
}

TEST(spans_are_right_around_every_tile_size) {
  EACH_EDGE (size, brief ? 32 : 32768) {
    note("size %d", (int)size);
    uint32_t op = OPS[random_below(COUNT(OPS))];
    check_given_spans((Job){ROWCL_F32, op, 2, 1, size, 2}, brief ? 3 : 20);
    check_given_spans((Job){ROWCL_F32, op, 1, 1, brief ? 9 : 40, 1}, size);
    check_all_spans((Job){ROWCL_F32, op, 2, 1, size, 1 + size % 2}, 1, 3);
    if (size > (brief ? 3 : 1025)) continue;
    check_given_spans((Job){ROWCL_F32, op, 2, 1, 5, size}, 4);
    check_all_spans((Job){ROWCL_F32, op, 2, 1, 5, size}, 1, 4);
    check_all_spans((Job){ROWCL_F32, op, 1, 1, size + 9, 1}, size > 300 ? size : 1, size + 2);
  }
}

TEST(span_bounds_lists_the_packed_layout) {
  EACH (round, brief ? 3 : 40) {
    int64_t length = any_extent(50), min_width = 1 + random_below(5), count, next = 0;
    int64_t max_width = min_width + random_below(50);
    OK(rowcl_span_count(length, min_width, max_width, &count));
    Array starts = new_array(any_index_type(), SHAPE(count)),
          ends = new_array(any_index_type(), SHAPE(count));
    OK(rowcl_span_bounds(ctx, length, min_width, max_width, arg(&starts), arg(&ends)));
    for (int64_t width = min_width; width <= max_width; width++)
      EACH (start, length - width + 1)
        expect(starts, next, start), expect(ends, next++, start + width);
    CHECK(next == count);
    settle();
  }
}

TEST(a_sum_is_never_a_difference_of_prefix_sums) {
  rowcl_all_spans_options pairs = all_spans_options(ROWCL_OP_SUM, ROWCL_LAYOUT_PACKED, 2);
  Array large = VALUES(ROWCL_F32, 1e8, 1, 1, 1), infinite = VALUES(ROWCL_F32, INFINITY, 1, 2, 3);
  Array starts = VALUES(ROWCL_I32, 0, 1, 2), ends = VALUES(ROWCL_I32, 2, 3, 4);
  EACH (given, 2) {
    Array outs[] = {new_array(ROWCL_F32, SHAPE(3)), new_array(ROWCL_F32, SHAPE(3))};
    EACH (i, 2) {
      const rowcl_array *x = arg(i ? &infinite : &large), *out = arg(&outs[i]);
      OK(given ? rowcl_span_reduce(ctx, x, arg(&starts), arg(&ends), NULL, out, NULL, NULL)
               : rowcl_all_spans(ctx, x, 2, NULL, NULL, out, &pairs));
    }
    EXPECT(outs[0], 1e8, 2, 2);
    EXPECT(outs[1], INFINITY, 3, 5);
  }
}

TEST(an_empty_span_among_negative_values_is_marked) {
  Array x = VALUES(ROWCL_F32, -3, -1, -2), starts = VALUES(ROWCL_I64, 0, 2, 2),
        ends = VALUES(ROWCL_I64, 2, 2, 3);
  Array sums = new_array(ROWCL_F32, SHAPE(3)), maxima = new_array(ROWCL_F32, SHAPE(3));
  Array index = new_array(ROWCL_I64, SHAPE(3));
  rowcl_span_options max = span_options(ROWCL_OP_MAX);
  float empty = -INFINITY;
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&sums), NULL, NULL));
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), &empty, arg(&maxima), arg(&index),
                       &max));
  EXPECT(sums, -4, 0, -2);
  EXPECT(maxima, -1, -INFINITY, -2);
  EXPECT(index, 1, -1, 2);
}

TEST(an_empty_extreme_is_the_identity_of_its_op) {
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, ROWCL_F16, ROWCL_BF16, ROWCL_I32, 0}), 1) {
    for (uint32_t op = ROWCL_OP_MIN; op <= ROWCL_OP_MAX; op++) {
      bool max = op == ROWCL_OP_MAX;
      double none = is_float(dtype) ? (max ? -HUGE_VAL : HUGE_VAL) : max ? INT32_MIN : INT32_MAX;
      Array x = VALUES(dtype, -3, -1), starts = VALUES(ROWCL_I32, 0, 1, -1, 2),
            ends = VALUES(ROWCL_I32, 2, 1, -1, 1);
      Array given = new_array(dtype, SHAPE(4)), all = new_array(dtype, SHAPE(2, 2));
      rowcl_span_options options = span_options(op);
      rowcl_all_spans_options padded = all_spans_options(op, ROWCL_LAYOUT_PADDED, 1);
      OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&given), NULL,
                           &options));
      OK(rowcl_all_spans(ctx, arg(&x), 2, NULL, NULL, arg(&all), &padded));
      EXPECT(given, max ? -1 : -3, none, none, none);
      EXPECT(all, -3, max ? -1 : -3, -1, none);
    }
  }
}

TEST(an_end_does_not_count_from_the_back) {
  Array x = VALUES(ROWCL_F32, 1, 2, 3), starts = VALUES(ROWCL_I32, 0), ends = VALUES(ROWCL_I32, -1);
  Array one = VALUES(ROWCL_F32, 1), like_x = new_array(ROWCL_F32, SHAPE(3)),
        draws = new_array(ROWCL_I32, SHAPE(1, 1));
  const char *message = "span [0] is [0, -1); ends do not count from the back";
  REFUSED(INDEX, message,
          rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&one), NULL, NULL));
  REFUSED(
      INDEX, message,
      rowcl_span_reduce_grad(ctx, arg(&one), NULL, arg(&starts), arg(&ends), arg(&like_x), NULL));
  REFUSED(INDEX, message,
          rowcl_span_choice(ctx, arg(&starts), arg(&ends), 1, NULL, arg(&draws), NULL));
}

TEST(the_lowest_of_tied_maxima_takes_the_gradient) {
  Array x = VALUES(ROWCL_F32, 5, 5, 1), starts = VALUES(ROWCL_I64, 0), ends = VALUES(ROWCL_I64, 3);
  Array grad = VALUES(ROWCL_F32, -1), given = new_array(ROWCL_F32, SHAPE(3)),
        all = new_array(ROWCL_F32, SHAPE(3));
  rowcl_span_options max = span_options(ROWCL_OP_MAX);
  rowcl_all_spans_options widest = all_spans_options(ROWCL_OP_MAX, ROWCL_LAYOUT_PACKED, 3);
  OK(rowcl_span_reduce_grad(ctx, arg(&grad), arg(&x), arg(&starts), arg(&ends), arg(&given), &max));
  OK(rowcl_all_spans_grad(ctx, arg(&grad), arg(&x), 3, NULL, arg(&all), &widest));
  EXPECT(given, -1, 0, 0);
  EXPECT(all, -1, 0, 0);
}

TEST(the_first_nan_wins_a_span) {
  for (uint32_t op = ROWCL_OP_MIN; op <= ROWCL_OP_MAX; op++) {
    Array x = VALUES(ROWCL_F32, 1, NAN, NAN, 7), starts = VALUES(ROWCL_I64, 0),
          ends = VALUES(ROWCL_I64, 4);
    Array out = new_array(ROWCL_F32, SHAPE(1)), index = new_array(ROWCL_I64, SHAPE(1));
    Array all = new_array(ROWCL_F32, SHAPE(3)), grad = VALUES(ROWCL_F32, 1, 2, 4),
          routed = new_array(ROWCL_F32, SHAPE(4));
    rowcl_span_options options = span_options(op);
    rowcl_all_spans_options pairs = all_spans_options(op, ROWCL_LAYOUT_PACKED, 2);
    OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&out), arg(&index),
                         &options));
    OK(rowcl_all_spans(ctx, arg(&x), 2, NULL, NULL, arg(&all), &pairs));
    OK(rowcl_all_spans_grad(ctx, arg(&grad), arg(&x), 2, NULL, arg(&routed), &pairs));
    EXPECT(out, NAN);
    EXPECT(index, 1);
    EXPECT(all, NAN, NAN, NAN);
    EXPECT(routed, 0, 3, 4, 0);
  }
}

TEST(a_span_or_a_length_outside_the_sequence_is_named_and_nothing_is_written) {
  Array x = new_numbers(ROWCL_F32, SHAPE(2, 40, 3), 0, 9),
        out = new_array(ROWCL_F32, SHAPE(2, 2, 3));
  Array starts = new_values(ROWCL_I64, SHAPE(2, 2), (double[]){0, 99, 1, -1});
  Array ends = new_values(ROWCL_I32, SHAPE(2, 2), (double[]){40, 99, 41, 2});
  Array like_x = new_array(ROWCL_F32, shape_of(x)), lengths = VALUES(ROWCL_I32, 40, 41);
  const char *message = "span [1, 0] is [1, 41), which is outside the sequence of length 40";
  rowcl_span_options max = span_options(ROWCL_OP_MAX);
  REFUSED(INDEX, message,
          rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&out), NULL, NULL));
  REFUSED(INDEX, message,
          rowcl_span_reduce_grad(ctx, arg(&out), arg(&x), arg(&starts), arg(&ends), arg(&like_x),
                                 &max));
  REFUSED(INDEX, "lengths[1] is 41",
          rowcl_all_spans(ctx, arg(&x), 1, arg(&lengths), NULL, arg(&like_x), NULL));
  REFUSED(INDEX, "lengths[1] is 41",
          rowcl_all_spans_grad(ctx, arg(&x), NULL, 1, arg(&lengths), arg(&like_x), NULL));
}

TEST(spans_may_overwrite_their_input) {
  Array x = VALUES(ROWCL_F32, 1, 2, 4, 8), y = VALUES(ROWCL_F32, 1, 2, 4, 8);
  Array starts = VALUES(ROWCL_I32, 3, 0, 0, 0), ends = VALUES(ROWCL_I32, 4, 1, 2, 4),
        tail = slice(y, 0, 1, 1, 3);
  rowcl_all_spans_options pairs = all_spans_options(ROWCL_OP_SUM, ROWCL_LAYOUT_PACKED, 2);
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&x), NULL, NULL));
  OK(rowcl_all_spans(ctx, arg(&y), 2, NULL, NULL, arg(&tail), &pairs));
  EXPECT(x, 8, 1, 3, 15);
  EXPECT(y, 1, 3, 6, 12);
}
