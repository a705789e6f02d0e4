// Missing values, scans and the best few. The terms are small whole numbers, so that a plain loop
// in doubles is the oracle, whatever the order.
#include "arrays.h"

// The rows of x that one result takes, in order.
typedef struct {
  int64_t rows[2500], count;
} Rows;

static bool is_picked(uint32_t op) {
  return op == ROWCL_OP_MAX || op == ROWCL_OP_MIN || op == ROWCL_OP_FIRST || op == ROWCL_OP_LAST;
}

static bool needs_floats(uint32_t op) {
  return op == ROWCL_OP_MEAN || op == ROWCL_OP_VAR || op == ROWCL_OP_LOGSUMEXP;
}

static double extreme(uint32_t dtype, double sign) {
  if (is_float(dtype)) return sign * INFINITY;
  if (dtype == ROWCL_U8) return sign > 0 ? 255 : 0;
  return sign * ldexp(1, 8 * size_of(dtype) - 1) - (sign > 0);
}

// Gives how many terms are present, and leaves their reduction in `value`.
static int64_t reduce(uint32_t op, Array x, const Rows *of, int64_t column, double *value) {
  double sum = 0, squares = 0, exponentials = 0, product = 1, picked = 0;
  int64_t n = 0;
  EACH (i, of->count) {
    double term = get(x, of->rows[i] * x.view.shape[1] + column);
    if (isnan(term)) continue;
    bool wins = op == ROWCL_OP_MAX ? term > picked : op == ROWCL_OP_MIN && term < picked;
    if (n == 0 || wins || op == ROWCL_OP_LAST) picked = term;
    n++;
    sum += term;
    squares += term * term;
    exponentials += exp(term);
    product *= term;
  }
  *value = op == ROWCL_OP_SUM         ? sum
           : op == ROWCL_OP_PROD      ? product
           : op == ROWCL_OP_COUNT     ? n
           : op == ROWCL_OP_MEAN      ? sum / n
           : op == ROWCL_OP_VAR       ? (n * squares - sum * sum) / (n * n)
           : op == ROWCL_OP_LOGSUMEXP ? log(exponentials)
                                      : picked;
  return n;
}

static void expect_result(uint32_t op, Array out, int64_t i, double value) {
  double error = out.view.dtype == ROWCL_F64 ? 1e-12 : MAX(1e-4, 2 * epsilon_of(out.view.dtype));
  expect_near(out, i, value, needs_floats(op) ? error * MAX(1, fabs(value)) : 0);
}

// Whether this case has missing values, and skips them. Only one without them can use a GPU's
// vectors.
static bool skips;

static Array new_terms(uint32_t dtype, uint32_t op, int64_t most_rows) {
  skips = brief ? style == STRIDED || op == ROWCL_OP_VAR : !one_in(4);
  int64_t width = any_extent(!brief ? 17 : style == STRIDED ? 1 : 16);
  Array x = new_numbers(dtype, SHAPE(any_extent(most_rows), width), -3, 3);
  note("%s, op %d, %d terms of width %d", name_of(dtype), op, (int)x.view.shape[0], (int)width);
  EACH (i, count_of(x)) {
    if (op == ROWCL_OP_PROD) set(x, i, one_in(2) ? 1 : -1);
    if (skips && is_float(dtype) && one_in(3)) set(x, i, NAN);
  }
  return x;
}

static bool takes(uint32_t dtype, uint32_t op) {
  return is_computable(dtype) && (is_float(dtype) || !needs_floats(op));
}

// For a simulator, these types and ops launch every variant.
static bool is_due(uint32_t dtype, uint32_t op) {
  bool has_own_variants = dtype == ROWCL_F32 || dtype == ROWCL_F64 || dtype == ROWCL_I64;
  bool shares_one =
      op == ROWCL_OP_MIN || op == ROWCL_OP_FIRST || op == ROWCL_OP_COUNT || op == ROWCL_OP_MEAN;
  return takes(dtype, op) && (!brief || (has_own_variants && !shares_one && style != ANY_STYLE));
}

static Rows rows_of_group(Array ids, int64_t group) {
  Rows found = {.count = 0};
  EACH (i, count_of(ids))
    if (get(ids, i) == group) found.rows[found.count++] = i;
  return found;
}

static const uint32_t OPS[] = {ROWCL_OP_SUM,   ROWCL_OP_PROD, ROWCL_OP_MAX,       ROWCL_OP_MIN,
                               ROWCL_OP_COUNT, ROWCL_OP_LAST, ROWCL_OP_LOGSUMEXP, ROWCL_OP_FIRST,
                               ROWCL_OP_MEAN,  ROWCL_OP_VAR};
enum { SCAN_OPS = 7 };

static void check_missing_values(uint32_t dtype, uint32_t op, bool sorts_first) {
  Array x = new_terms(dtype, op, brief ? 5 : one_in(4) ? 2500 : 90);
  int64_t count = 1 + any_extent(brief ? 1 : 9), width = x.view.shape[1];
  Array ids = new_numbers(any_index_type(), SHAPE(x.view.shape[0]), -1, count - 1);
  Array out = new_array(op == ROWCL_OP_COUNT ? ROWCL_I64 : dtype, SHAPE(count, width));
  rowcl_span_options options = span_options(op);
  options.negative = ROWCL_NEGATIVE_SKIP;
  options.nan = skips ? ROWCL_NAN_SKIP : ROWCL_NAN_PROPAGATE;
  options.min_count = 1 + random_below(3);
  uint64_t empty = 0;
  encode(out.view.dtype, &empty, 77);
  rowcl_groups *groups = NULL;
  if (sorts_first) OK(rowcl_groups_create(ctx, arg(&ids), count, options.negative, &groups));
  OK(rowcl_group_reduce(ctx, arg(&x), groups ? NULL : arg(&ids), groups, NULL, NULL, NULL, NULL,
                        &empty, arg(&out), NULL, &options));
  rowcl_groups_destroy(groups);
  EACH (group, count) {
    Rows rows = rows_of_group(ids, group);
    EACH (column, width) {
      double value;
      bool has_enough = reduce(op, x, &rows, column, &value) >= options.min_count;
      expect_result(op, out, group * width + column, has_enough ? value : 77);
    }
  }
  settle();
}

TEST(a_reduction_skips_missing_values_and_needs_its_min_count) {
  EACH_CASE (dtype, NUMBER_TYPES, 6)
    EACH (i, COUNT(OPS))
      EACH (sorts_first, 2 * is_due(dtype, OPS[i]))
        check_missing_values(dtype, OPS[i], sorts_first);
}

// What a scan shows before its first term.
static double scan_of_nothing(uint32_t dtype, uint32_t op) {
  if (op == ROWCL_OP_SUM || op == ROWCL_OP_COUNT || op == ROWCL_OP_PROD) return op == ROWCL_OP_PROD;
  if (is_float(dtype) && (skips || op == ROWCL_OP_LAST)) return NAN;
  return op == ROWCL_OP_LAST ? 0 : extreme(dtype, op == ROWCL_OP_MIN ? 1 : -1);
}

// The terms whose reduction a row gets, in the order of the scan.
static Rows prefix_of(Array ids, int64_t row, const rowcl_scan_options *options) {
  Rows found = {.count = 0};
  int64_t length = count_of(ids);
  for (int64_t i = 0; i < length && get(ids, row) >= 0; i++) {
    int64_t at = options->reverse ? length - 1 - i : i;
    if (at == row && options->exclusive) break;
    if (get(ids, at) == get(ids, row)) found.rows[found.count++] = at;
    if (at == row) break;
  }
  return found;
}

// Ids that ascend, with rows in no group between them, and the spans that say the same.
typedef struct {
  Array ids, starts, ends;
} Runs;

static Runs new_runs(int64_t length, int64_t count) {
  Runs runs = {new_numbers(any_index_type(), SHAPE(length), -1, -1),
               new_array(any_index_type(), SHAPE(count)),
               new_array(any_index_type(), SHAPE(count))};
  for (int64_t group = 0, end = 0; group < count; group++) {
    int64_t start = end + (end < length && one_in(2));
    end = group == count - 1 ? length : start + random_below((length - start) / 2 + 1);
    set(runs.starts, group, start);
    set(runs.ends, group, end);
    for (int64_t row = start; row < end; row++) set(runs.ids, row, group);
  }
  return runs;
}

static rowcl_scan_options any_scan_options(uint32_t op) {
  rowcl_scan_options options;
  OK(rowcl_scan_options_init(&options, sizeof options));
  options.op = op;
  options.nan = skips ? ROWCL_NAN_SKIP : ROWCL_NAN_PROPAGATE;
  options.negative = ROWCL_NEGATIVE_SKIP;
  options.exclusive = one_in(2);
  options.reverse = brief ? style == STRIDED : one_in(2);
  return options;
}

static void check_scans(uint32_t dtype, uint32_t op) {
  Array x = new_terms(dtype, op, brief ? 6 : one_in(4) ? 300 : 70);
  int64_t length = x.view.shape[0], width = x.view.shape[1], count = 1 + any_extent(brief ? 1 : 4);
  Runs runs = new_runs(length, count);
  Array mixed = new_numbers(any_index_type(), SHAPE(length), -1, count - 1);
  uint32_t type = op == ROWCL_OP_COUNT ? ROWCL_I64 : dtype;
  Array outs[] = {new_array(type, shape_of(x)), new_array(type, shape_of(x))};
  rowcl_scan_options options = any_scan_options(op);
  OK(rowcl_group_scan(ctx, arg(&x), arg(&mixed), NULL, count, arg(outs + 1), &options));
  options.negative = ROWCL_NEGATIVE_ERROR;
  OK(rowcl_span_scan(ctx, arg(&x), arg(&runs.starts), arg(&runs.ends), arg(outs), &options));
  EACH (kind, 2)
    EACH (row, length) {
      Rows rows = prefix_of(kind ? mixed : runs.ids, row, &options);
      EACH (column, width) {
        double value;
        if (!reduce(op, x, &rows, column, &value)) value = scan_of_nothing(dtype, op);
        // A double cannot hold the highest i64.
        if (value == 0x1p63) expect_bits(outs[kind], row * width + column, &(int64_t){INT64_MAX});
        if (value != 0x1p63) expect_result(op, outs[kind], row * width + column, value);
      }
    }
  settle();
}

TEST(each_row_of_a_scan_is_the_reduction_of_its_prefix) {
  EACH_CASE (dtype, NUMBER_TYPES, 6)
    EACH (i, SCAN_OPS)
      if (is_due(dtype, OPS[i])) check_scans(dtype, OPS[i]);
}

TEST(a_long_scan_counts_through_every_level_of_its_tree) {
  int64_t length = brief ? 1100 : 70001;
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, 0}), brief ? 1 : 3) {
    Array x = new_numbers(dtype, SHAPE(length), 1, 1), out = new_array(dtype, SHAPE(length));
    Array start = VALUES(ROWCL_I32, 3), end = VALUES(ROWCL_I64, length);
    OK(rowcl_span_scan(ctx, arg(&x), arg(&start), arg(&end), arg(&out), NULL));
    EACH (i, length) expect(out, i, MAX(i - 2, 0));
  }
}

static void check_scan_gradients(uint32_t dtype, uint32_t op) {
  Array x = new_terms(dtype, op, brief ? 5 : 70);
  int64_t length = x.view.shape[0], width = x.view.shape[1], count = 1 + any_extent(brief ? 1 : 3);
  Runs runs = new_runs(length, count);
  Array grad = new_numbers(dtype, shape_of(x), -2, 2);
  Array outs[] = {new_array(dtype, shape_of(x)), new_array(dtype, shape_of(x))};
  rowcl_scan_options options = any_scan_options(op);
  OK(rowcl_group_scan_grad(ctx, arg(&grad), arg(&x), arg(&runs.ids), NULL, count, arg(outs + 1),
                           &options));
  options.negative = ROWCL_NEGATIVE_ERROR;
  OK(rowcl_span_scan_grad(ctx, arg(&grad), arg(&x), arg(&runs.starts), arg(&runs.ends), arg(outs),
                          &options));
  double *wanted = calloc(count_of(x) + 1, sizeof *wanted);
  EACH (row, length) {
    Rows rows = prefix_of(runs.ids, row, &options);
    EACH (column, width) {
      double value;
      reduce(op, x, &rows, column, &value);
      EACH (i, rows.count) {
        int64_t at = rows.rows[i] * width + column;
        double term = get(x, at);
        if (isnan(term) || (is_picked(op) && term != value)) continue;
        wanted[at] += get(grad, row * width + column) * (op == ROWCL_OP_PROD ? value / term : 1);
        if (is_picked(op)) break;
      }
    }
  }
  EACH (i, 2 * count_of(x)) expect_near(outs[i % 2], i / 2, wanted[i / 2], 1e-30);
  free(wanted);
  settle();
}

TEST(the_gradient_of_a_scan_is_that_of_all_its_prefixes) {
  EACH_CASE (dtype, FLOAT_TYPES, 6)
    EACH (i, 4)
      if (is_due(dtype, OPS[i]) && (!brief || dtype == ROWCL_F32))
        check_scan_gradients(dtype, OPS[i]);
}

static void expect_best(Array x, const Rows *of, bool largest, Array values, Array positions,
                        int64_t group) {
  int64_t k = values.view.shape[1];
  bool *is_taken = calloc(of->count + 1, 1);
  double sign = largest ? 1 : -1;
  EACH (place, k) {
    int64_t best = -1;
    EACH (i, of->count)
      if (!is_taken[i] && (best < 0 || sign * get(x, of->rows[i]) > sign * get(x, of->rows[best])))
        best = i;
    if (best >= 0) is_taken[best] = true;
    expect(positions, group * k + place, best < 0 ? -1 : of->rows[best]);
    expect(values, group * k + place,
           best < 0 ? extreme(x.view.dtype, -sign) : get(x, of->rows[best]));
  }
  free(is_taken);
}

TEST(the_best_few_come_in_order_with_ties_to_the_first) {
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, ROWCL_F64, ROWCL_F16, ROWCL_I32, ROWCL_U8, 0}),
             brief ? 1 : 9) {
    int64_t length = any_extent(brief ? 70 : 2500), count = 1 + any_extent(brief ? 1 : 9);
    int64_t k = any_extent(brief ? 2 : one_in(2) ? 3 : 70);
    bool largest = one_in(2);
    Array x = new_numbers(dtype, SHAPE(length), dtype == ROWCL_U8 ? 0 : -99, 99), values[2],
          positions[2];
    Runs runs = new_runs(length, count);
    Array mixed = new_numbers(any_index_type(), SHAPE(length), -1, count - 1);
    EACH (kind, 2) {
      values[kind] = new_array(dtype, SHAPE(count, k));
      positions[kind] = new_array(any_index_type(), SHAPE(count, k));
    }
    OK(rowcl_span_top_k(ctx, arg(&x), arg(&runs.starts), arg(&runs.ends), k, largest, arg(values),
                        arg(positions)));
    OK(rowcl_group_top_k(ctx, arg(&x), arg(&mixed), NULL, ROWCL_NEGATIVE_SKIP, k, largest,
                         arg(values + 1), arg(positions + 1)));
    EACH (kind, 2)
      EACH (group, count) {
        Rows rows = rows_of_group(kind ? mixed : runs.ids, group);
        expect_best(x, &rows, largest, values[kind], positions[kind], group);
      }
  }
}

TEST(bad_scans_are_named_and_nothing_is_written) {
  Array x = VALUES(ROWCL_F32, 1, 2, 3), out = new_array(ROWCL_F32, SHAPE(3));
  Array starts = VALUES(ROWCL_I32, 0, 1), ends = VALUES(ROWCL_I32, 2, 3);
  Array ids = VALUES(ROWCL_I32, 0, 5, 1);
  Array values = new_array(ROWCL_F32, SHAPE(2, 1)), positions = new_array(ROWCL_I64, SHAPE(2, 1));
  REFUSED(VALUE, "span [1] is [1, 3)",
          rowcl_span_scan(ctx, arg(&x), arg(&starts), arg(&ends), arg(&out), NULL));
  REFUSED(INDEX, "ids[1] is 5",
          rowcl_group_scan(ctx, arg(&x), arg(&ids), NULL, 2, arg(&out), NULL));
  REFUSED(INDEX, "ids[1] is 5",
          rowcl_group_top_k(ctx, arg(&x), arg(&ids), NULL, 0, 1, 1, arg(&values), arg(&positions)));
  REFUSED(VALUE, "k is -1",
          rowcl_span_top_k(ctx, arg(&x), arg(&starts), arg(&ends), -1, 1, arg(&values),
                           arg(&positions)));
}
