// top_k, logits and span_choice. The Python tests hold the draws to their specification.
#include "arrays.h"

static const uint32_t ORDERED_TYPES[] = {ROWCL_I8,  ROWCL_U16, ROWCL_F16, ROWCL_BF16, ROWCL_I32,
                                         ROWCL_F32, ROWCL_I64, ROWCL_F64, 0};

typedef struct {
  double value;
  int64_t position;
} Ranked;

static int sign;

static int compare(const void *first, const void *second) {
  const Ranked *a = first, *b = second;
  int order = isnan(a->value) || isnan(b->value) ? !!isnan(a->value) - !!isnan(b->value)
                                                 : (a->value > b->value) - (a->value < b->value);
  return order ? sign * order : a->position < b->position ? -1 : 1;
}

// The positions of one row, best first.
static int64_t *ranking(Array x, int64_t row, int64_t n, bool largest) {
  Ranked *all = malloc((n + 1) * sizeof *all);
  int64_t *positions = malloc((n + 1) * sizeof *positions);
  EACH (i, n) all[i] = (Ranked){get(x, row * n + i), i};
  sign = largest ? -1 : 1;
  qsort(all, n, sizeof *all, compare);
  EACH (i, n) positions[i] = all[i].position;
  free(all);
  return positions;
}

static void check_top_k(uint32_t dtype, int64_t rows, int64_t n, int64_t k) {
  note("%s, %d of %d x %d", name_of(dtype), (int)k, (int)rows, (int)n);
  Array x = new_numbers(dtype, SHAPE(rows, n), dtype == ROWCL_U16 ? 0 : -100, one_in(3) ? 1 : 100);
  EACH (i, is_float(dtype) ? rows * n / 9 : 0)
    set(x, random_below(rows * n), (double[]){NAN, -NAN, INFINITY, -INFINITY, -0.0}[i % 5]);
  Array values = new_array(dtype, SHAPE(rows, k)),
        index = new_array(any_index_type(), SHAPE(rows, k));
  bool largest = one_in(2);
  OK(rowcl_top_k(ctx, arg(&x), k, largest, arg(&values), arg(&index)));
  EACH (row, rows) {
    int64_t *order = ranking(x, row, n, largest);
    EACH (i, k)
      expect(index, row * k + i, order[i]),
          expect_bits(values, row * k + i, bits_of(x, row * n + order[i]));
    free(order);
  }
  settle();
}

TEST(top_k_matches_a_stable_sort) {
  EACH_CASE (dtype, ORDERED_TYPES, 12) {
    int64_t n = any_extent(brief ? 140 : 3000);
    check_top_k(dtype, any_extent(brief ? 1 : 3), n,
                random_below(round_ % 2 ? n + 1 : MIN(n + 1, 20)));
  }
  EACH_EDGE (k, brief ? 0 : 2048) check_top_k(ROWCL_F32, 1, 70000, k);
  if (!brief) check_top_k(ROWCL_F32, 3000, 7, 3);
  // Keys of 64 bits are sorted beside their positions: in one launch, and by digits.
  check_top_k(ROWCL_I64, 2, 40, 30);
  if (!brief) check_top_k(ROWCL_I64, 1, 3000, 2500);
}

TEST(top_k_refuses_what_has_no_answer) {
  Array x = VALUES(ROWCL_F32, 1, 2), index = new_array(ROWCL_I64, SHAPE(3)),
        complex = new_array(ROWCL_C64, SHAPE(3));
  REFUSED(VALUE, "k is 3", rowcl_top_k(ctx, arg(&x), 3, 1, NULL, arg(&index)));
  REFUSED(TYPE, "no order", rowcl_top_k(ctx, arg(&complex), 3, 1, NULL, arg(&index)));
}

TEST(a_token_is_allowed_and_among_the_top_k_whatever_the_batch) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? 1 : 8) {
    int64_t rows = brief ? 2 : 5, n = 1 + any_extent(brief ? 40 : 4000), words = (n + 31) / 32;
    Array logits = new_numbers(dtype, SHAPE(rows, n), -3, 3),
          allowed = new_array(ROWCL_U32, SHAPE(rows, words));
    EACH (row, rows) set(allowed, row * words, (uint32_t)get(allowed, row * words) | 1);
    Array top_k = new_numbers(any_index_type(), SHAPE(rows), 1, n),
          seeds = new_numbers(ROWCL_I64, SHAPE(rows), 0, 999);
    Array top_p = new_values(ROWCL_F32, SCALAR, (double[]){0.9}),
          tokens = new_array(any_index_type(), SHAPE(rows));
    OK(rowcl_sample_logits(ctx, arg(&logits), arg(&tokens), arg(&allowed), NULL, arg(&top_k),
                           arg(&top_p), NULL, arg(&seeds), NULL, NULL));
    EACH (row, rows) {
      int64_t *order = ranking(logits, row, n, true), token = result(tokens, row), better = 0;
      CHECK(token >= 0 && token < n);
#define IS_ALLOWED(i) ((uint32_t)get(allowed, row * words + (i) / 32) >> (i) % 32 & 1)
      for (int64_t i = 0; order[i] != token; i++) better += IS_ALLOWED(order[i]);
      free(order);
      CHECK(IS_ALLOWED(token) && better < get(top_k, row));
      expect(tokens, row, token);
    }
    Array last[] = {logits, allowed, top_k, seeds}, alone = new_array(ROWCL_I32, SHAPE(1));
    EACH (i, COUNT(last)) last[i] = slice(last[i], 0, rows - 1, 1, 1);
    OK(rowcl_sample_logits(ctx, arg(last), arg(&alone), arg(last + 1), NULL, arg(last + 2),
                           arg(&top_p), NULL, arg(last + 3), NULL, NULL));
    EXPECT(alone, result(tokens, rows - 1));
  }
}

TEST(a_bad_setting_or_logit_is_named_with_its_row_and_nothing_is_written) {
  Array logits = new_values(ROWCL_F32, SHAPE(2, 2), (double[]){0, 1, 2, NAN}),
        out = new_array(ROWCL_I64, SHAPE(2));
  Array bad = VALUES(ROWCL_F32, 1, -2), first = VALUES(ROWCL_I32, 1), none = VALUES(ROWCL_I32, 0);
#define SAMPLE(allowed, temperature, top_p, min_p)                                            \
  rowcl_sample_logits(ctx, arg(&logits), arg(&out), allowed, temperature, NULL, top_p, min_p, \
                      NULL, NULL, NULL)
  REFUSED(VALUE, "logit 1 in row 1 is NaN", SAMPLE(NULL, NULL, NULL, NULL));
  REFUSED(VALUE, "row 0 has nothing to draw", SAMPLE(arg(&none), NULL, NULL, NULL));
  REFUSED(VALUE, "temperature is -2.0 in row 1", SAMPLE(arg(&first), arg(&bad), NULL, NULL));
  REFUSED(VALUE, "top_p is -2.0 in row 1", SAMPLE(arg(&first), NULL, arg(&bad), NULL));
  REFUSED(VALUE, "min_p is -2.0 in row 1", SAMPLE(arg(&first), NULL, NULL, arg(&bad)));
}

// A GPU spreads a long row over its groups, but not one of many such rows.
TEST(filtered_logits_give_the_same_tokens_and_their_chances_in_any_batch) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? 1 : 8) {
    bool is_long = brief ? dtype == ROWCL_F32 : round_ % 2;
    int64_t rows = brief ? 1 : 3,
            n = is_long ? 29000 + random_below(4000) : 1 + any_extent(brief ? 40 : 3000);
    Array logits = new_array(dtype, SHAPE(rows, n)), allowed = new_mask(SHAPE(n), 0.8),
          kept = new_array(dtype, SHAPE(rows, n));
    double spread = one_in(3) ? 0.001 : 1;
    EACH (i, rows * n)
      set(logits, i, spread * (random_below(64) + random_below(64) + random_below(64)) / 16);
    set(allowed, 0, 1);
    Array top_k = new_numbers(ROWCL_I32, SHAPE(rows), 0, 0),
          top_p = new_array(ROWCL_F32, SHAPE(rows)),
          seeds = new_numbers(ROWCL_I64, SHAPE(rows), 0, 999),
          tokens = new_array(ROWCL_I64, SHAPE(rows)), again = new_array(ROWCL_I32, SHAPE(rows)),
          logprobs = new_array(ROWCL_F32, SHAPE(rows));
    EACH (row, rows)
      set(top_k, row, (int[]){0, 0, 1, 50, 700}[random_below(5)]),
          set(top_p, row, one_in(3) ? 1 : 0.9);
    OK(rowcl_filter_logits(ctx, arg(&logits), arg(&kept), arg(&allowed), NULL, arg(&top_k),
                           arg(&top_p), NULL));
    if (!brief)
      OK(rowcl_sample_logits(ctx, arg(&kept), arg(&again), NULL, NULL, NULL, NULL, NULL,
                             arg(&seeds), NULL, NULL));
    EACH (row, rows) {
      Array own[] = {logits, tokens, logprobs, top_k, top_p, seeds};
      EACH (i, COUNT(own)) own[i] = slice(own[i], 0, row, 1, 1);
      OK(rowcl_sample_logprobs(ctx, arg(own), arg(own + 1), arg(own + 2), arg(&allowed), NULL,
                               arg(own + 3), arg(own + 4), NULL, arg(own + 5), NULL, NULL));
      int64_t *order = ranking(logits, row, n, true), token = result(tokens, row), count = 0;
      double all = 0, total = 0, last = 0;
      bool has_ended = false;
      EACH (i, n) {
        int64_t at = row * n + order[i];
        bool is_allowed = get(allowed, order[i]),
             is_kept = is_allowed && !has_ended && result(kept, at) != -INFINITY;
        has_ended |= is_allowed && !is_kept;
        expect(kept, at, is_kept ? get(logits, at) : -INFINITY);
        if (is_allowed && (!get(top_k, row) || count++ < get(top_k, row)))
          all += exp(get(logits, at));
        if (is_kept) total += last = exp(get(logits, at));
      }
      free(order);
      CHECK(total / all > get(top_p, row) - 1e-5 && (total - last) / all < get(top_p, row) + 1e-5);
      expect(tokens, row, token),
          expect_near(logprobs, row, result(kept, row * n + token) - log(total), 1e-5);
      if (!brief) expect(again, row, token);
    }
  }
}

TEST(penalties_change_each_token_of_the_history_once) {
  // Converting an i32 is work in f64.
  uint32_t integers = is_computable(ROWCL_F64) ? ROWCL_I32 : ROWCL_I16;
  EACH_CASE (dtype, FLOAT_TYPES, 8) {
    if (!is_computable(dtype)) continue;
    int64_t rows = any_extent(3), n = 1 + any_extent(brief ? 9 : 900),
            length = any_extent(brief ? 9 : 2000);
    Array logits = new_numbers(dtype, SHAPE(rows, n), -9, 9),
          history = new_numbers(any_index_type(), SHAPE(rows, length), -2, n - 1),
          repetition = new_numbers(ROWCL_F32, SHAPE(rows), 1, 2),
          presence = new_numbers(dtype, SCALAR, 1, 3),
          frequency = new_numbers(integers, SHAPE(rows), -1, 1);
    OK(rowcl_penalize_logits(ctx, arg(&logits), arg(&history), arg(&repetition), arg(&presence),
                             arg(&frequency)));
    EACH (i, rows * n) {
      double seen = 0, logit = get(logits, i), factor = get(repetition, i / n);
      EACH (j, length) seen += get(history, i / n * length + j) == i % n;
      if (seen)
        expect(logits, i,
               (logit > 0 ? logit / factor : logit * factor) -
                   (get(presence, 0) + seen * get(frequency, i / n)));
    }
  }
}

TEST(a_bad_token_or_penalty_is_named_with_its_row_and_nothing_is_written) {
  Array logits = new_numbers(ROWCL_F32, SHAPE(2, 3), 1, 9), good = VALUES(ROWCL_I32, 0, 1),
        zero = VALUES(ROWCL_F32, 2, 0),
        bad = new_values(ROWCL_I64, SHAPE(2, 2), (double[]){0, 1, 2, 3}),
        wild = VALUES(ROWCL_F32, 1, INFINITY);
#define PENALIZE(history, ...) rowcl_penalize_logits(ctx, arg(&logits), arg(&history), __VA_ARGS__)
  REFUSED(INDEX, "token 1 of the history is 3 in row 1", PENALIZE(bad, NULL, NULL, NULL));
  REFUSED(VALUE, "repetition is 0.0 in row 1", PENALIZE(good, arg(&zero), NULL, NULL));
  REFUSED(VALUE, "presence is inf in row 1", PENALIZE(good, NULL, arg(&wild), NULL));
  REFUSED(VALUE, "frequency is inf in row 1", PENALIZE(good, NULL, NULL, arg(&wild)));
  REFUSED(VALUE, "top_p is 2.0 in row 0",
          rowcl_filter_logits(ctx, arg(&logits), arg(&logits), NULL, NULL, NULL, arg(&zero), NULL));
}

TEST(top_k_goes_along_any_axis) {
  Array x = new_values(ROWCL_F32, SHAPE(3, 2), (double[]){1, 6, 3, 2, 2, 5}),
        index = new_array(ROWCL_I32, SHAPE(2, 2));
  OK(rowcl_top_k_along(ctx, arg(&x), 2, 0, 1, NULL, arg(&index)));
  EXPECT(index, 1, 0, 2, 2);
}

static void check_span_choice(const Array *p, int64_t length, int64_t size, bool replace) {
  int64_t spans = brief ? 2 : 6;
  Array starts = new_numbers(any_index_type(), SHAPE(spans), 0, length / 2),
        ends = new_numbers(any_index_type(), SHAPE(spans), length / 3, length);
  Array out = new_array(any_index_type(), SHAPE(spans, size));
  rowcl_sample_options options = sample_options(random_bits());
  options.first_row = 7;
  OK(rowcl_span_choice(ctx, arg(&starts), arg(&ends), replace, p ? arg(p) : NULL, arg(&out),
                       &options));
  for (int64_t row = 0; row < spans; row++, options.first_row++) {
    int64_t start = get(starts, row), n = MAX(get(ends, row) - start, 0), positives = 0;
    EACH (i, n) positives += !p || get(*p, start + i) > 0;
    int64_t drawn = replace && positives ? size : MIN(size, positives);
    Array alone = new_array(ROWCL_I64, SHAPE(drawn)), own = p ? slice(*p, 0, start, 1, n) : alone;
    if (drawn) OK(rowcl_choice(ctx, n, replace, p ? arg(&own) : NULL, arg(&alone), &options));
    EACH (i, drawn) expect(alone, i, result(alone, i));
    EACH (i, size) expect(out, row * size + i, i < drawn ? start + result(alone, i) : -1);
  }
}

TEST(each_row_of_span_choice_is_a_choice_from_its_span) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? dtype == ROWCL_F32 : 16) {
    int64_t length = any_extent(brief        ? 40
                                : round_ % 2 ? 90
                                             : 2500),
            size = any_extent(brief ? 3 : length + 1);
    Array p = new_numbers(dtype, SHAPE(length), 0, 3);
    EACH (kind, 4) check_span_choice(kind % 2 ? &p : NULL, length, size, kind / 2);
  }
}

TEST(so_is_one_of_many_draws_from_a_long_span) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? 1 : 2) {
    int64_t length = brief ? 2100 : 12000;
    Array p = new_numbers(dtype, SHAPE(length), 0, 2), starts = VALUES(ROWCL_I32, 9),
          ends = new_numbers(ROWCL_I64, SHAPE(1), length, length),
          out = new_array(ROWCL_I32, SHAPE(1, 1030));
    if (!brief) {
      check_span_choice(&p, length, 3000, false);
      continue;
    }
    OK(rowcl_span_choice(ctx, arg(&starts), arg(&ends), 0, arg(&p), arg(&out), NULL));
    EACH (i, count_of(out)) CHECK(get(p, result(out, i)) > 0), expect(out, i, result(out, i));
  }
}

TEST(a_bad_span_or_weight_stops_span_choice) {
  Array starts = VALUES(ROWCL_I32, 0, 1), ends = VALUES(ROWCL_I32, 1, 3),
        out = new_array(ROWCL_I32, SHAPE(2, 2));
  Array p = VALUES(ROWCL_F32, 1, 1, -1), two = slice(p, 0, 0, 1, 2);
  REFUSED(VALUE, "p[2] is -1",
          rowcl_span_choice(ctx, arg(&starts), arg(&ends), 1, arg(&p), arg(&out), NULL));
  REFUSED(INDEX, "span [1] is [1, 3)",
          rowcl_span_choice(ctx, arg(&starts), arg(&ends), 0, arg(&two), arg(&out), NULL));
}
