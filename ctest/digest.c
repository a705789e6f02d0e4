// Results on floats that round at every step must have the bits in digests.txt: on every device,
// in every profile, and in every layout of the arrays.

#include <inttypes.h>

#include "arrays.h"

static int mismatches;

// Values follow from `seed` and the position alone, since the layouts use up random numbers.
static uint64_t fixed_bits(uint64_t seed, int64_t i) {
  uint64_t hash = hash_bytes(hash_bytes(seed, &i, sizeof i), &seed, sizeof seed);
  return (hash ^ hash >> 29) >> 8;
}

static Array ragged(uint32_t dtype, Shape shape, uint64_t seed) {
  Array array = new_array(dtype, shape);
  EACH (i, count_of(array)) {
    uint64_t bits = fixed_bits(seed, i);
    set(array, i, ldexp((double)bits / 0x1p55 - 1, (int)(bits % 7) - 3));
  }
  return array;
}

static Array indexes(int64_t count, int64_t low, int64_t high, uint64_t seed) {
  Array array = new_array(any_index_type(), SHAPE(count));
  EACH (i, count) set(array, i, low + fixed_bits(seed, i) % (high - low));
  return array;
}

static void expect_digest(const char *name, uint32_t op, Array out) {
  uint64_t hash = 0;
  EACH (i, count_of(out)) {
    hash = hash_bytes(hash, result_bits(out, i), size_of(out.view.dtype));
    expect_bits(out, i, result_bits(out, i));
  }
  if (op == ROWCL_OP_MEAN && !device.has_rounded_division) return;
  const char *ops[] = {"copy", "add", "mul", "min", "max", "mean", "sum"};
  char found[128], line[128];
  snprintf(found, sizeof found, "%s %s %s %016" PRIx64 "\n", name, ops[op], name_of(out.view.dtype),
           hash);
  FILE *file = open_data("digests.txt");
  bool known = false;
  while (fgets(line, sizeof line, file)) known |= !strcmp(line, found);
  fclose(file);
  if (!known) printf("not in digests.txt: %s", found), mismatches++;
}

static void digest_masks(uint32_t dtype) {
  Array a = ragged(dtype, SHAPE(30, 37), 1), b = ragged(dtype, SHAPE(30, 37), 2);
  Array mask = new_array(ROWCL_BOOL, shape_of(a)), out = new_array(dtype, shape_of(a));
  Array list = ragged(dtype, SHAPE(30 * 37), 3), dst = ragged(dtype, shape_of(a), 4);
  EACH (i, count_of(mask)) set(mask, i, fixed_bits(5, i) % 2);
  OK(rowcl_where(ctx, arg(&mask), arg(&a), arg(&b), arg(&out)));
  OK(rowcl_masked_select(ctx, arg(&a), arg(&mask), arg(&list), NULL));
  OK(rowcl_masked_scatter(ctx, arg(&dst), arg(&mask), arg(&b)));
  expect_digest("where", ROWCL_OP_COPY, out);
  expect_digest("masked_select", ROWCL_OP_COPY, list);
  expect_digest("masked_scatter", ROWCL_OP_COPY, dst);
}

// A plan must give the same digest as the direct call.
static void digest_rows(uint32_t dtype, uint32_t op) {
  int64_t height = 3, count = 4000;
  Array index = indexes(count, 0, height, 1), many = ragged(dtype, SHAPE(count, 19), 2);
  Array few = ragged(dtype, SHAPE(height, 19), 3);
  rowcl_row_options options =
      row_options(op, op <= ROWCL_OP_ADD || op == ROWCL_OP_MEAN ? 0.3 : 1, 0);
  rowcl_row_plan *plan;
  OK(rowcl_row_plan_create(ctx, arg(&index), &height, 1, 0, &plan));
  EACH (planned, 2) {
    Array out = ragged(dtype, shape_of(many), 4), dst = ragged(dtype, shape_of(few), 5);
    if (op <= ROWCL_OP_MUL) {
      OK(planned ? rowcl_row_plan_gather(plan, arg(&few), 1, arg(&out), &options)
                 : rowcl_gather_rows(ctx, arg(&few), arg(&index), arg(&out), &options));
      expect_digest("gather_rows", op, out);
    }
    if (op != ROWCL_OP_MUL) {
      OK(planned ? rowcl_row_plan_scatter(plan, arg(&dst), 1, arg(&many), &options)
                 : rowcl_scatter_rows(ctx, arg(&dst), arg(&index), arg(&many), &options));
      expect_digest("scatter_rows", op, dst);
    }
  }
  rowcl_row_plan_destroy(plan);
  if (op > ROWCL_OP_MUL) return;
  Array dst = ragged(dtype, shape_of(many), 6);
  OK(rowcl_copy_rows(ctx, arg(&dst), arg(&many), &options));
  expect_digest("copy_rows", op, dst);
}

static void digest_given_spans(uint32_t dtype, uint32_t op) {
  Array x = ragged(dtype, SHAPE(2, 2500, 19), 1), starts = indexes(90, 0, 1300, 2),
        ends = indexes(90, 900, 2501, 3);
  Array out = ragged(dtype, SHAPE(2, 90, 19), 4), grad = ragged(dtype, shape_of(out), 5);
  Array gradient = new_array(dtype, shape_of(x));
  rowcl_span_options options = span_options(op);
  OK(rowcl_span_reduce_grad(ctx, arg(&grad), arg(&x), arg(&starts), arg(&ends), arg(&gradient),
                            &options));
  options.accumulate = 1, options.alpha = 0.3;
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&out), NULL, &options));
  expect_digest("span_reduce", op, out);
  expect_digest("span_reduce_grad", op, gradient);
}

static void digest_all_spans(uint32_t dtype, uint32_t op, int64_t min_width, int64_t max_width) {
  int64_t count;
  OK(rowcl_span_count(300, min_width, max_width, &count));
  Array x = ragged(dtype, SHAPE(300, 20), 1), grad = ragged(dtype, SHAPE(count, 20), 2);
  Array out = new_array(dtype, shape_of(grad)), gradient = new_array(dtype, shape_of(x));
  rowcl_all_spans_options options = all_spans_options(op, ROWCL_LAYOUT_PACKED, min_width);
  OK(rowcl_all_spans(ctx, arg(&x), max_width, NULL, NULL, arg(&out), &options));
  OK(rowcl_all_spans_grad(ctx, arg(&grad), arg(&x), max_width, NULL, arg(&gradient), &options));
  expect_digest(min_width > 1 ? "all_wide_spans" : "all_spans", op, out);
  expect_digest(min_width > 1 ? "all_wide_spans_grad" : "all_spans_grad", op, gradient);
}

TEST(every_operation_gives_the_same_bits_everywhere) {
  mismatches = 0;
  EACH_CASE (dtype, FLOAT_TYPES, 3) {
    digest_masks(dtype);
    for (uint32_t op = ROWCL_OP_COPY; op <= ROWCL_OP_SUM && is_computable(dtype); op++) {
      if (op != ROWCL_OP_SUM) digest_rows(dtype, op);
      if (op < ROWCL_OP_MIN) continue;
      digest_given_spans(dtype, op);
      digest_all_spans(dtype, op, 1, 9);
      digest_all_spans(dtype, op, 125, 135);
    }
  }
  CHECK(mismatches == 0);
}

TEST(the_self_test_passes) {
  EACH_CASE (dtype, NUMBER_TYPES, 1)
    if (is_computable(dtype)) OK(rowcl_context_self_test(ctx, dtype));
  REFUSED(TYPE, "has type bool", rowcl_context_self_test(ctx, ROWCL_BOOL));
}
