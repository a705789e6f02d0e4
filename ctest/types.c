// Inputs are widened as they are loaded, and a result is rounded to its output's type once.

#include "arrays.h"

static bool is_assignable(uint32_t from, uint32_t to) {
  int families[] = {0, 0, 2, 1, 2, 1, 2, 1, 2, 1, 3, 3, 3, 3};
  return families[from] <= families[to];
}

static bool takes_f64(uint32_t a, uint32_t b) {
  bool is_wide[] = {
      [ROWCL_I32] = 1, [ROWCL_U32] = 1, [ROWCL_I64] = 1, [ROWCL_U64] = 1, [ROWCL_F64] = 1};
  return (is_float(a) || is_float(b)) && (is_wide[a] || is_wide[b]);
}

static void check_pair(uint32_t from, uint32_t to) {
  int64_t rows = 5, width = any_extent(brief ? 2 : 35), high = from == ROWCL_BOOL ? 1 : 9;
  int64_t low = is_assignable(ROWCL_I8, from) ? -9 : 0, most = to == ROWCL_BOOL ? 1 : 99;
  note("%s into %s", name_of(from), name_of(to));
  Array x = new_numbers(from, SHAPE(rows, width), low, high),
        index = VALUES(ROWCL_U8, 4, 0, 4, 1, 1);
  Array starts = VALUES(ROWCL_I16, 1), ends = VALUES(ROWCL_U64, 4),
        mask = new_numbers(to, SHAPE(width), 0, 1);
  Array gathered = new_array(to, shape_of(x)), added = new_numbers(to, shape_of(x), 0, 1),
        chosen = new_array(to, shape_of(x)), highest = new_numbers(to, shape_of(x), 0, 1);
  Array sum = new_array(to, SHAPE(1, width)), pairs = new_array(to, SHAPE(rows - 1, width));
  if (!is_assignable(from, to)) {
    REFUSED(TYPE, name_of(from),
            rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&gathered), NULL));
    REFUSED(TYPE, name_of(to),
            rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&sum), NULL, NULL));
    return settle();
  }
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0), max = row_options(ROWCL_OP_MAX, 1, 0);
  rowcl_all_spans_options two = all_spans_options(ROWCL_OP_MIN, ROWCL_LAYOUT_PACKED, 2);
  bool compares = from != ROWCL_U64 || is_float(to) || !is_assignable(ROWCL_I8, to);
  OK(rowcl_gather_rows(ctx, arg(&x), arg(&index), arg(&gathered), NULL));
  OK(rowcl_where(ctx, arg(&mask), arg(&x), arg(&added), arg(&chosen)));
  OK(rowcl_scatter_rows(ctx, arg(&added), arg(&index), arg(&x), &add));
  if (compares) OK(rowcl_scatter_rows(ctx, arg(&highest), arg(&index), arg(&x), &max));
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&sum), NULL, NULL));
  OK(rowcl_all_spans(ctx, arg(&x), 2, NULL, NULL, arg(&pairs), &two));
  EACH (i, count_of(x)) {
    int64_t row = i / width, column = i % width;
    double total = get(added, i), top = get(highest, i);
    EACH (j, rows) {
      if (get(index, j) != row) continue;
      total += get(x, j * width + column), top = MAX(top, get(x, j * width + column));
    }
    expect(gathered, i, get(x, get(index, row) * width + column));
    expect(chosen, i, get(get(mask, column) ? x : added, i));
    expect(added, i, MIN(total, most));
    if (compares) expect(highest, i, top);
    if (row == 1)
      expect(sum, column, MIN(get(x, i) + get(x, i + width) + get(x, i + 2 * width), most));
    if (row < rows - 1) expect(pairs, i, MIN(get(x, i), get(x, i + width)));
  }
  settle();
}

TEST(every_type_goes_into_every_type_that_can_hold_its_kind) {
  EACH_CASE (unused, ((uint32_t[]){ROWCL_F32, 0}), brief ? 1 : 4)
    for (uint32_t from = ROWCL_BOOL; from <= ROWCL_F64; from++)
      for (uint32_t to = ROWCL_BOOL; to <= ROWCL_F64; to++)
        if ((device.has_f64 || !(takes_f64(from, to) || to == ROWCL_F64)) && (!brief || one_in(12)))
          check_pair(from, to);
}

static void expect_pooled(Array x, const Array *weights, const Array *scores, uint32_t op,
                          Array out, double wanted) {
  Array starts = VALUES(ROWCL_I32, 0), ends = VALUES(ROWCL_I32, count_of(x));
  rowcl_span_options options = span_options(op);
  OK(rowcl_span_pool(ctx, arg(&x), arg(&starts), arg(&ends), NULL, weights ? arg(weights) : NULL,
                     scores ? arg(scores) : NULL, NULL, arg(&out), NULL, &options));
  expect_near(out, 0, wanted, scores ? 0x1p-8 : 0);
  settle();
}

#define ONE(dtype) new_array(dtype, SHAPE(1))

TEST(no_input_is_narrowed) {
  expect_pooled(VALUES(ROWCL_I32, 1.5e9, 1.5e9), NULL, NULL, ROWCL_OP_SUM, ONE(ROWCL_I64), 3e9);
  Array weights = VALUES(ROWCL_F32, 1e6);
  expect_pooled(VALUES(ROWCL_F16, 0.01), &weights, NULL, ROWCL_OP_SUM, ONE(ROWCL_F16), 10000);
  Array scores = VALUES(ROWCL_F32, 520, 521);
  expect_pooled(VALUES(ROWCL_BF16, 0, 1), NULL, &scores, ROWCL_OP_MEAN, ONE(ROWCL_BF16), 0.73);
  expect_pooled(VALUES(ROWCL_U64, 1, 0x1p63), NULL, NULL, ROWCL_OP_MAX, ONE(ROWCL_U64), 0x1p63);
  if (!device.has_f64) return;
  expect_pooled(VALUES(ROWCL_F64, 1e9 + 1, -1e9), NULL, NULL, ROWCL_OP_SUM, ONE(ROWCL_F32), 1);
  expect_pooled(VALUES(ROWCL_I64, 2e9, 2e9 + 6), NULL, NULL, ROWCL_OP_VAR, ONE(ROWCL_F32), 9);
}

TEST(a_double_is_rounded_to_a_half_once) {
  for (uint32_t dtype = ROWCL_F16; dtype <= ROWCL_BF16 && device.has_f64; dtype++) {
    double tie = 1 + epsilon_of(dtype) / 2, odd_tie = tie + epsilon_of(dtype);
    Array x = VALUES(ROWCL_F64, tie, tie + 1e-12, -tie - 1e-12, odd_tie, odd_tie - 1e-12, 1e300,
                     -INFINITY, 1e-300, NAN),
          out = new_array(dtype, shape_of(x));
    OK(rowcl_copy_rows(ctx, arg(&out), arg(&x), NULL));
    EACH (i, count_of(x)) expect(out, i, get(x, i));
  }
}

TEST(complex_numbers_add_and_take_real_ones) {
  float dst[2][2] = {{1, 2}, {3, 4}}, src[2][2] = {{10, 20}, {100, 200}};
  int8_t index[] = {1, 1}, real = 7;
  rowcl_array to = rowcl_vector(dst, ROWCL_C64, 2), from = rowcl_vector(src, ROWCL_C64, 2),
              rows = rowcl_vector(index, ROWCL_I8, 2), seven = rowcl_scalar(&real, ROWCL_I8);
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 2, 0), max = row_options(ROWCL_OP_MAX, 1, 0);
  OK(rowcl_scatter_rows(ctx, &to, &rows, &from, &add));
  OK(rowcl_copy_rows(ctx, &to, &seven, &add));
  REFUSED(TYPE, "c64, which takes no max", rowcl_scatter_rows(ctx, &to, &rows, &from, &max));
  CHECK(!memcmp(dst, (float[]){15, 2, 237, 444}, sizeof dst));
}

TEST(structs_of_any_size_are_moved) {
  char words[][7] = {"one", "two", "three"}, picked[2][7];
  int32_t index[] = {2, 0};
  rowcl_array src = rowcl_vector(words, ROWCL_OPAQUE + 7, 3),
              rows = rowcl_vector(index, ROWCL_I32, 2),
              out = rowcl_vector(picked, ROWCL_OPAQUE + 7, 2);
  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  OK(rowcl_gather_rows(ctx, &src, &rows, &out, NULL));
  REFUSED(TYPE, "no arithmetic", rowcl_gather_rows(ctx, &src, &rows, &out, &add));
  CHECK(!strcmp(picked[0], "three") && !strcmp(picked[1], "one"));
}

TEST(wide_weights_of_narrow_terms_have_a_wide_gradient) {
  if (!device.has_f64) return;
  Array x = new_values(ROWCL_F32, SHAPE(1, 2), (double[]){1 << 24, 1}),
        grad = new_numbers(ROWCL_F32, SHAPE(1, 2), 1, 1), start = VALUES(ROWCL_I32, 0),
        end = VALUES(ROWCL_I32, 1), weights = VALUES(ROWCL_F64, 3),
        of_weights = new_array(ROWCL_F64, SHAPE(1));
  OK(rowcl_span_pool_grad(ctx, arg(&grad), arg(&x), arg(&start), arg(&end), NULL, arg(&weights),
                          NULL, NULL, arg(&of_weights), NULL));
  EXPECT(of_weights, (1 << 24) + 1);
}
