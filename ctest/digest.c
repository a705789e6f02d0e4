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
  bool divides = op == ROWCL_OP_MEAN || op >= ROWCL_OP_LOGSUMEXP;
  if (divides && !device.has_rounded_division) return;
  const char *ops[] = {"copy", "add", "mul",       "min", "max",
                       "mean", "sum", "logsumexp", "var", "std"};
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

static void digest_pooling(uint32_t dtype, uint32_t op) {
  Array x = ragged(dtype, SHAPE(2, 50, 19), 1), index = indexes(2500, 0, 50, 2),
        factors = ragged(dtype, SHAPE(2, 2500), 3);
  Array starts = indexes(40, 0, 1300, 4), ends = indexes(40, 900, 2501, 5),
        grad = ragged(dtype, SHAPE(2, 40, 19), 6);
  Array out = new_array(dtype, shape_of(grad)), of_x = new_array(dtype, shape_of(x)),
        of_factors = ragged(dtype, shape_of(factors), 7);
  const rowcl_array *weights = op == ROWCL_OP_SUM ? arg(&factors) : NULL,
                    *scores = op == ROWCL_OP_MEAN ? arg(&factors) : NULL;
  rowcl_span_options options = span_options(op);
  OK(rowcl_span_pool(ctx, arg(&x), arg(&starts), arg(&ends), arg(&index), weights, scores, NULL,
                     arg(&out), NULL, &options));
  OK(rowcl_span_pool_grad(ctx, arg(&grad), arg(&x), arg(&starts), arg(&ends), arg(&index), weights,
                          scores, arg(&of_x), weights || scores ? arg(&of_factors) : NULL,
                          &options));
  expect_digest("span_pool", op, out);
  expect_digest("span_pool_grad", op, of_x);
  if (weights || scores) expect_digest("span_pool_factor_grad", op, of_factors);
}

static void digest_softmax(uint32_t dtype) {
  Array x = ragged(dtype, SHAPE(1200, 9), 1), starts = VALUES(ROWCL_I32, 1, 7, 1150),
        ends = VALUES(ROWCL_I32, 7, 1140, 1199);
  Array out = new_array(dtype, shape_of(x)), gradient = new_array(dtype, shape_of(x));
  Array scores = ragged(dtype, SHAPE(1200), 2), pooled = new_array(dtype, SHAPE(1200, 3, 9));
  rowcl_all_spans_options mean = all_spans_options(ROWCL_OP_MEAN, ROWCL_LAYOUT_PADDED, 2);
  OK(rowcl_span_softmax(ctx, arg(&x), arg(&starts), arg(&ends), arg(&out), NULL));
  OK(rowcl_span_softmax_grad(ctx, arg(&x), arg(&out), arg(&starts), arg(&ends), arg(&gradient),
                             NULL));
  OK(rowcl_all_spans_pool(ctx, arg(&x), 4, NULL, arg(&scores), NULL, arg(&pooled), &mean));
  expect_digest("span_softmax", ROWCL_OP_MEAN, out);
  expect_digest("span_softmax_grad", ROWCL_OP_MEAN, gradient);
  expect_digest("all_spans_pool", ROWCL_OP_MEAN, pooled);
}

static void digest_choosing(uint32_t dtype) {
  Array x = ragged(dtype, SHAPE(12, 3000), 1), best = new_array(dtype, SHAPE(12, 40)),
        places = new_array(ROWCL_I64, SHAPE(12, 40));
  Array top_k = VALUES(ROWCL_I32, 0, 0, 0, 1, 5, 50, 512, 513, 900, 2000, 0, 0),
        top_p = new_array(ROWCL_F32, SHAPE(12));
  EACH (i, 12) set(top_p, i, i % 3 ? 0.08 * i : 1);
  Array tokens = new_array(ROWCL_I64, SHAPE(12)), p = new_array(dtype, SHAPE(3000)),
        drawn = new_array(ROWCL_I64, SHAPE(40, 5));
  Array starts = indexes(40, 0, 1500, 2), ends = indexes(40, 1000, 3001, 3);
  EACH (i, 3000) set(p, i, fabs(get(x, i)));
  rowcl_sample_options seeded = sample_options(0);
  OK(rowcl_top_k(ctx, arg(&x), 40, 1, arg(&best), arg(&places)));
  OK(rowcl_sample_logits(ctx, arg(&x), arg(&tokens), NULL, NULL, arg(&top_k), arg(&top_p), NULL,
                         NULL, NULL, &seeded));
  OK(rowcl_span_choice(ctx, arg(&starts), arg(&ends), 0, arg(&p), arg(&drawn), &seeded));
  expect_digest("top_k", ROWCL_OP_MAX, best);
  Array draws[] = {places, tokens, drawn};
  EACH (i, COUNT(draws)) {
    char name[64];
    snprintf(name, sizeof name, "%s_of_%s",
             (const char *[]){"top_k", "sample_logits", "span_choice"}[i], name_of(dtype));
    expect_digest(name, ROWCL_OP_COPY, draws[i]);
  }
}

TEST(every_operation_gives_the_same_bits_everywhere) {
  mismatches = 0;
  EACH_CASE (dtype, FLOAT_TYPES, 3) {
    digest_masks(dtype);
    digest_choosing(dtype);
    if (is_computable(dtype)) digest_softmax(dtype);
    for (uint32_t op = ROWCL_OP_MEAN; op <= ROWCL_OP_STD && is_computable(dtype); op++)
      digest_pooling(dtype, op);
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
