// Every sum has one order, wherever its terms lie and whichever operation adds them.

#include "arrays.h"

static float node(const float *terms, int64_t size) {
  if (size == 1) return *terms;
  float sum = node(terms, size / 32);
  for (int i = 1; i < 32; i++) sum += node(terms + i * size / 32, size / 32);
  return sum;
}

// As docs/reproducibility.md has it.
static float ordered_sum(const float *terms, int64_t count) {
  float total = -0.0f;
  for (int64_t size = 1 << 30; size > 0; size /= 32) {
    float siblings = -0.0f;
    for (; count >= size; count -= size, terms += size) siblings += node(terms, size);
    total += siblings;
  }
  return total;
}

static Array new_of_mixed_scales(int64_t rows, int64_t width) {
  Array x = new_array(ROWCL_F32, SHAPE(rows, width));
  EACH (i, count_of(x)) set(x, i, ldexp(random_below(2000) / 999.0 - 1, random_below(7)));
  return x;
}

static void expect_sum(Array out, int64_t row, Array x, int64_t start, int64_t count) {
  int64_t width = x.view.shape[1];
  float *terms = malloc((count + 1) * sizeof *terms);
  EACH (column, width) {
    EACH (i, count) terms[i] = get(x, (start + i) * width + column);
    expect(out, row * width + column, count ? ordered_sum(terms, count) : 0);
  }
  free(terms);
}

static void check_every_way(int64_t count, int64_t width) {
  int64_t offset = random_below(70), length = offset + count + random_below(3), one = 1;
  note("%d terms of width %d at %d", (int)count, (int)width, (int)offset);
  Array x = new_of_mixed_scales(length, width), terms = slice(x, 0, offset, 1, count);
  Array starts = VALUES(ROWCL_I64, offset), ends = VALUES(ROWCL_I32, offset + count);
  Array zeros = new_numbers(ROWCL_I32, SHAPE(count), 0, 0), sums[4];
  EACH (i, 4) sums[i] = new_numbers(ROWCL_F32, SHAPE(1, width), 0, 0);
  // The bag's rows lie the other way round.
  Array backwards = slice(x, 0, length - 1, -1, length),
        index = new_array(any_index_type(), SHAPE(length));
  EACH (i, length) set(index, i, length - 1 - i);
  Array all = new_array(ROWCL_F32, SHAPE(length - count + 1, width));

  rowcl_row_options add = row_options(ROWCL_OP_ADD, 1, 0);
  rowcl_all_spans_options only = all_spans_options(ROWCL_OP_SUM, ROWCL_LAYOUT_PACKED, count);
  rowcl_row_plan *plan;
  OK(rowcl_scatter_rows(ctx, arg(sums), arg(&zeros), arg(&terms), &add));
  OK(rowcl_row_plan_create(ctx, arg(&zeros), &one, 1, 0, &plan));
  OK(rowcl_row_plan_scatter(plan, arg(sums + 1), 1, arg(&terms), &add));
  rowcl_row_plan_destroy(plan);
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(sums + 2), NULL, NULL));
  OK(rowcl_span_pool(ctx, arg(&backwards), arg(&starts), arg(&ends), arg(&index), NULL, NULL, NULL,
                     arg(sums + 3), NULL, NULL));
  OK(rowcl_all_spans(ctx, arg(&x), count, NULL, NULL, arg(&all), &only));
  EACH (i, 4) expect_sum(sums[i], 0, x, offset, count);
  EACH (start, length - count + 1) expect_sum(all, start, x, start, count);
  settle();
}

TEST(a_scatter_a_plan_a_span_a_bag_and_all_spans_add_alike) {
  int64_t counts[] = {20, 160, 1, 31, 32, 33, 64, 127, 1023, 1024, 1088, 2048, 2117, 33792, 70001};
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, 0}), brief ? 1 : 4)
    EACH (i, brief ? 2 : COUNT(counts) + 8) {
      int64_t count = i < COUNT(counts) ? counts[i] : 1 + random_below(5000);
      check_every_way(count, brief || count > 9999 || one_in(2) ? 1 : any_extent(20) + 1);
    }
}

TEST(all_spans_adds_alike_at_every_width_that_it_passes) {
  int64_t length = brief ? 34 : 1130, count;
  OK(rowcl_span_count(length, 1, length, &count));
  Array x = new_of_mixed_scales(length, 1), out = new_array(ROWCL_F32, SHAPE(count, 1));
  OK(rowcl_all_spans(ctx, arg(&x), length, NULL, NULL, arg(&out), NULL));
  EACH (i, count) expect_bits(out, i, result_bits(out, i));
  for (int64_t terms = 1, first = 0; terms <= length; first += length - terms++ + 1)
    expect_sum(out, first, x, 0, terms);
}

// A few long spans have nodes of their own, and many share sliding ones. Alone, a span must give
// what it does in either company.
static void check_company(uint32_t op, int64_t length, int64_t spans, int64_t width) {
  note("op %d, %d spans in %d rows of %d", op, (int)spans, (int)length, (int)width);
  Array x = new_of_mixed_scales(length, width), out = new_array(ROWCL_F32, SHAPE(spans, width));
  Array starts = new_numbers(ROWCL_I32, SHAPE(spans), 0, length / 8),
        ends = new_numbers(ROWCL_I64, SHAPE(spans), length / 2, length);
  set(ends, 1, get(starts, 1) + 40), set(ends, 2, get(starts, 2) + 100);
  Array zero = VALUES(ROWCL_I32, 0), alone = new_array(ROWCL_F32, SHAPE(1, width));
  rowcl_span_options options = span_options(op);
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&out), NULL, &options));
  EACH (i, count_of(out)) expect_bits(out, i, result_bits(out, i));
  EACH (i, MIN(spans, brief ? 1 : 12)) {
    Array own = slice(x, 0, get(starts, i), 1, get(ends, i) - get(starts, i));
    Array end = VALUES(ROWCL_I32, own.view.shape[0]);
    OK(rowcl_span_reduce(ctx, arg(&own), arg(&zero), arg(&end), NULL, arg(&alone), NULL, &options));
    EACH (j, width) expect_bits(out, i * width + j, result_bits(alone, j));
  }
  EACH (j, width) expect_bits(alone, j, result_bits(alone, j));
  settle();
}

TEST(a_span_gives_the_same_bits_in_any_company) {
  uint32_t ops[] = {ROWCL_OP_SUM, ROWCL_OP_MAX, ROWCL_OP_LOGSUMEXP, ROWCL_OP_VAR};
  EACH_CASE (dtype, ((uint32_t[]){ROWCL_F32, 0}), brief ? 1 : 3)
    EACH (i, brief ? 1 : COUNT(ops))
      for (int64_t length = 150; length < (brief ? 200 : 100000); length *= 24)
        for (int64_t spans = 3; spans < 200; spans *= 40)
          check_company(ops[i], length, spans, brief || length > 9999 ? 1 : any_extent(19) + 1);
}
