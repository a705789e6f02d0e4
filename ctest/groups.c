// Groups, and what spans have gained with them. Bits are held to those of spans and scatters, and
// gradients to their formulas in doubles.
#include "arrays.h"

static void expect_same(Array array, Array other) {
  EACH (i, count_of(array)) expect_bits(array, i, result_bits(other, i));
}

typedef struct {
  uint32_t dtype, op;
  int64_t terms, rows, count, width;
  bool has_index, has_weights, has_scores;
  Array x, ids, index, factors;
  rowcl_span_options options;
} Case;

// Half of the terms are in one group.
static Case new_case(uint32_t dtype, uint32_t op, int64_t most_terms) {
  Case c = {dtype,
            op,
            any_extent(most_terms),
            .count = 1 + any_extent(brief ? 2 : 9),
            .width = any_extent(brief && style == STRIDED ? 1 : 17),
            .has_index = one_in(2),
            .options = span_options(op)};
  c.has_weights =
      (op == ROWCL_OP_SUM || op == ROWCL_OP_MEAN) && (one_in(2) || (brief && op == ROWCL_OP_SUM));
  c.has_scores = op == ROWCL_OP_MEAN && !c.has_weights && one_in(2);
  c.options.ddof = (op == ROWCL_OP_VAR || op == ROWCL_OP_STD) && one_in(2);
  int64_t lowest = -one_in(2);
  c.options.negative = lowest ? ROWCL_NEGATIVE_SKIP : ROWCL_NEGATIVE_ERROR;
  c.rows = c.has_index ? 1 + random_below(one_in(2) ? 2 : 30) : c.terms;
  note("%s, op %d, %d terms of width %d", name_of(dtype), op, (int)c.terms, (int)c.width);
  int64_t most = op == ROWCL_OP_PROD ? 1 : 3;
  c.x = new_numbers(dtype, SHAPE(c.rows, c.width), -most, most);
  EACH (i, op == ROWCL_OP_PROD ? count_of(c.x) : 0)
    if (!get(c.x, i) && !one_in(1 + c.terms / 9)) set(c.x, i, 1);
  c.ids = new_numbers(any_index_type(), SHAPE(c.terms), lowest, c.count - 1);
  EACH (i, c.terms / 2) set(c.ids, random_below(c.terms), 0), set(c.ids, 2 * i, 0);
  c.index = new_numbers(any_index_type(), SHAPE(c.terms), lowest, MAX(c.rows - 1, 0));
  c.factors = new_numbers(dtype, SHAPE(c.terms), 0, 3);
  return c;
}

static int64_t row_of(const Case *c, int64_t term) {
  return c->has_index ? get(c->index, term) : term;
}

static bool is_in(const Case *c, int64_t term, int64_t group) {
  return get(c->ids, term) == group && row_of(c, term) >= 0;
}

static rowcl_groups *maybe_groups(const Case *c, const Array *ids, int64_t count) {
  rowcl_groups *groups = NULL;
  if (one_in(2)) OK(rowcl_groups_create(ctx, arg(ids), count, c->options.negative, &groups));
  return groups;
}

#define TERMS(c, groups, rows)                                                            \
  groups ? NULL : arg(&c.ids), groups, c.has_index && !rows ? arg(&c.index) : NULL, rows, \
      c.has_weights ? arg(&c.factors) : NULL, c.has_scores ? arg(&c.factors) : NULL

static const uint32_t OPS[] = {ROWCL_OP_SUM,       ROWCL_OP_MEAN, ROWCL_OP_MAX, ROWCL_OP_PROD,
                               ROWCL_OP_LOGSUMEXP, ROWCL_OP_VAR,  ROWCL_OP_MIN, ROWCL_OP_STD};

static bool takes(uint32_t dtype, uint32_t op) {
  bool is_whole =
      op == ROWCL_OP_SUM || op == ROWCL_OP_PROD || op == ROWCL_OP_MIN || op == ROWCL_OP_MAX;
  return is_computable(dtype) && (is_whole || is_float(dtype));
}

static void check_against_spans(uint32_t dtype, uint32_t op) {
  Case c = new_case(dtype, op, brief ? 20 : one_in(4) ? 2500 : 90);
  EACH (i, is_float(dtype) ? count_of(c.x) : 0)
    set(c.x, i, get(c.x, i) * (1 + random_below(99) / 777.0));
  Array order = new_numbers(ROWCL_I64, SHAPE(c.terms), 0, 0),
        rows = new_numbers(ROWCL_I64, SHAPE(c.terms), 0, 0),
        sorted = new_numbers(dtype, SHAPE(c.terms), 0, 0),
        edges = new_numbers(ROWCL_I64, SHAPE(c.count + 1), 0, 0);
  for (int64_t group = 0, place = 0; group < c.count; set(edges, ++group, place))
    EACH (i, c.terms)
      if (is_in(&c, i, group))
        set(order, place, i), set(rows, place, row_of(&c, i)),
            set(sorted, place++, get(c.factors, i));
  Shape shape = SHAPE(c.count, c.width);
  Array out = new_array(dtype, shape), bags = new_array(dtype, shape),
        winners = new_array(any_index_type(), shape), places = new_array(ROWCL_I64, shape),
        starts = slice(edges, 0, 0, 1, c.count), ends = slice(edges, 0, 1, 1, c.count);
  bool wins = op == ROWCL_OP_MAX || op == ROWCL_OP_MIN;
  rowcl_groups *groups = maybe_groups(&c, &c.ids, c.count),
               *by_row = c.has_index ? maybe_groups(&c, &c.index, c.rows) : NULL;
  OK(rowcl_group_reduce(ctx, arg(&c.x), TERMS(c, groups, by_row), NULL, arg(&out),
                        wins ? arg(&winners) : NULL, &c.options));
  rowcl_groups_destroy(groups), rowcl_groups_destroy(by_row);
  c.options.negative = ROWCL_NEGATIVE_ERROR;
  OK(rowcl_span_pool(ctx, arg(&c.x), arg(&starts), arg(&ends), arg(&rows),
                     c.has_weights ? arg(&sorted) : NULL, c.has_scores ? arg(&sorted) : NULL, NULL,
                     arg(&bags), wins ? arg(&places) : NULL, &c.options));
  accept_result(bags), expect_same(out, bags);
  if (wins) accept_result(places);
  EACH (i, wins ? count_of(out) : 0)
    expect(winners, i, result(places, i) < 0 ? -1 : get(order, result(places, i)));
  settle();
}

TEST(a_group_has_the_bits_of_a_span_of_its_terms) {
  EACH_CASE (dtype, NUMBER_TYPES, 8)
    EACH (i, brief ? 4 : COUNT(OPS))
      if (takes(dtype, OPS[i]) && (!brief || i == 3 || dtype == ROWCL_F32))
        check_against_spans(dtype, OPS[i]);
}

TEST(a_group_has_the_bits_of_a_scatter) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? 0 : 4) {
    if (!is_computable(dtype)) continue;
    Case c = new_case(dtype, ROWCL_OP_SUM, 5000);
    Array x = new_array(dtype, SHAPE(c.terms, c.width)),
          out = new_array(dtype, SHAPE(c.count, c.width)),
          sums = new_numbers(dtype, shape_of(out), 0, 0);
    EACH (i, count_of(x)) set(x, i, (1 + random_below(999)) / 777.0);
    rowcl_row_options adding = row_options(ROWCL_OP_ADD, 1, c.options.negative);
    OK(rowcl_scatter_rows(ctx, arg(&sums), arg(&c.ids), arg(&x), &adding));
    OK(rowcl_group_reduce(ctx, arg(&x), arg(&c.ids), NULL, NULL, NULL, NULL, NULL, NULL, arg(&out),
                          NULL, &c.options));
    accept_result(sums), expect_same(out, sums);
  }
}

// Adds what one column of a group gives to the gradients of x and of the factors.
static void differentiate(const Case *c, int64_t group, int64_t column, double grad, double *of_x,
                          double *of_factors) {
  double n = 0, mean = 0, total = 0, weighted = 0, squares = 0, best = -INFINITY, product = 1,
         zeros = 0;
  int64_t winner = -1;
#define EACH_TERM    \
  EACH (i, c->terms) \
    if (is_in(c, i, group))
#define X get(c->x, row_of(c, i) * c->width + column)
#define WEIGHT                                             \
  (c->has_weights                ? get(c->factors, i)      \
   : c->has_scores               ? exp(get(c->factors, i)) \
   : c->op == ROWCL_OP_LOGSUMEXP ? exp(X)                  \
                                 : 1)
  EACH_TERM {
    n++, mean += X, total += WEIGHT, weighted += WEIGHT * X, product *= X ? X : 1, zeros += !X;
    double height = c->op == ROWCL_OP_MIN ? -X : X;
    if (height > best) best = height, winner = i;
  }
  EACH_TERM squares += (X - mean / n) * (X - mean / n);
  double freedom = n - c->options.ddof;
  EACH_TERM {
    double slope = total ? WEIGHT / total : 0;
    switch (c->op) {
      case ROWCL_OP_SUM:
        slope = WEIGHT;
        break;
      case ROWCL_OP_MAX:
      case ROWCL_OP_MIN:
        slope = i == winner;
        break;
      case ROWCL_OP_PROD:
        slope = zeros > !X ? 0 : product / (X ? X : 1);
        break;
      case ROWCL_OP_VAR:
        slope = 2 * (X - mean / n) / freedom;
        break;
      case ROWCL_OP_STD:
        slope = squares < 1e-20 ? 0 : (X - mean / n) / sqrt(squares * freedom);
    }
    of_x[row_of(c, i) * c->width + column] += grad ? grad * slope : 0;
    of_factors[i] += grad * (c->op == ROWCL_OP_SUM ? X
                             : total ? (X - weighted / total) / total * (c->has_scores ? WEIGHT : 1)
                                     : 0);
  }
}

static void expect_all_near(Array array, const double *wanted, double scale) {
  double error =
      array.view.dtype == ROWCL_F64 ? 1e-13 : MAX(2e-5, 2 * epsilon_of(array.view.dtype));
  EACH (i, count_of(array)) expect_near(array, i, wanted[i], error * MAX(scale, fabs(wanted[i])));
}

static void check_gradients(uint32_t dtype, uint32_t op, bool as_spans) {
  Case c = new_case(dtype, op, brief ? 20 : one_in(4) ? 2500 : 90);
  Array edges = new_numbers(any_index_type(), SHAPE(c.count + 1), 0, 0);
  for (int64_t group = 0; group < c.count && as_spans; group++) {
    int64_t start = get(edges, group),
            end = group == c.count - 1 ? c.terms : start + random_below(c.terms - start + 1);
    set(edges, group + 1, end);
    for (int64_t i = start; i < end; i++) set(c.ids, i, group);
  }
  // Spans that descend take the way of those that overlap.
  bool descend = as_spans && one_in(2);
  Array starts = slice(edges, 0, descend ? c.count - 1 : 0, descend ? -1 : 1, c.count),
        ends = slice(edges, 0, descend ? c.count : 1, descend ? -1 : 1, c.count);
  Array grad = new_numbers(dtype, SHAPE(c.count, c.width), -2, 2),
        of_x = new_array(dtype, shape_of(c.x)), of_factors = new_array(dtype, SHAPE(c.terms));
  double *wanted = calloc(count_of(c.x) + c.terms + 1, sizeof *wanted),
         *more = wanted + count_of(c.x);
  // One term has no variance with ddof, and its NaN has no set sign.
  EACH (group, c.options.ddof ? c.count : 0) {
    int64_t n = 0;
    EACH (i, c.terms) n += is_in(&c, i, group);
    EACH (i, n == 1 ? c.width : 0)
      set(grad, (descend ? c.count - 1 - group : group) * c.width + i, 0);
  }
  EACH (i, count_of(grad))
    differentiate(&c, descend ? c.count - 1 - i / c.width : i / c.width, i % c.width, get(grad, i),
                  wanted, more);
  const rowcl_array *second = c.has_weights || c.has_scores ? arg(&of_factors) : NULL;
  if (as_spans) {
    OK(rowcl_span_pool_grad(ctx, arg(&grad), arg(&c.x), arg(&starts), arg(&ends),
                            c.has_index ? arg(&c.index) : NULL,
                            c.has_weights ? arg(&c.factors) : NULL,
                            c.has_scores ? arg(&c.factors) : NULL, arg(&of_x), second, &c.options));
  } else {
    rowcl_groups *groups = maybe_groups(&c, &c.ids, c.count),
                 *by_row = c.has_index ? maybe_groups(&c, &c.index, -1) : NULL;
    OK(rowcl_group_reduce_grad(ctx, arg(&grad), arg(&c.x), TERMS(c, groups, by_row), arg(&of_x),
                               second, &c.options));
    rowcl_groups_destroy(groups), rowcl_groups_destroy(by_row);
  }
  expect_all_near(of_x, wanted, 3 * c.count);
  if (second) expect_all_near(of_factors, more, 3 * c.width);
  free(wanted), settle();
}

TEST(gradients_of_groups_and_of_padded_bags_match_their_formulas) {
  EACH_CASE (dtype, FLOAT_TYPES, 12)
    EACH (i, COUNT(OPS))
      if (is_computable(dtype) &&
          (!brief || (i < 6 && (i >= 3 || dtype == ROWCL_F32 || (i < 2 && dtype == ROWCL_F64)))))
        check_gradients(dtype, OPS[i], round_ % 4 > 1);
}

TEST(a_softmax_of_groups_has_the_bits_of_one_of_spans) {
  EACH_CASE (dtype, FLOAT_TYPES, brief ? dtype == ROWCL_F32 : 6) {
    if (!is_computable(dtype)) continue;
    int64_t terms = any_extent(brief ? 9 : 2500), width = any_extent(brief ? 2 : 9),
            count = 1 + any_extent(5);
    Array ids = new_numbers(any_index_type(), SHAPE(terms), -1, count - 1),
          order = new_array(any_index_type(), SHAPE(terms)),
          offsets = new_array(any_index_type(), SHAPE(count + 1)),
          x = new_numbers(dtype, SHAPE(terms, width), -3, 3), all[5];
    EACH (i, 5) all[i] = new_array(dtype, shape_of(x));
    Array starts = slice(offsets, 0, 0, 1, count), ends = slice(offsets, 0, 1, 1, count);
    rowcl_span_options options = span_options(ROWCL_OP_SUM);
    options.negative = ROWCL_NEGATIVE_SKIP;
    rowcl_groups *groups;
    OK(rowcl_groups_create(ctx, arg(&ids), count, options.negative, &groups));
    OK(rowcl_groups_order(groups, arg(&order)));
    OK(rowcl_groups_offsets(groups, arg(&offsets)));
    OK(rowcl_group_softmax(ctx, arg(&x), arg(&ids), NULL, -1, arg(all), &options));
    OK(rowcl_group_softmax_grad(ctx, arg(&x), arg(all), NULL, groups, -1, arg(all + 1), NULL));
    rowcl_groups_destroy(groups);
    OK(rowcl_gather_rows(ctx, arg(&x), arg(&order), arg(all + 2), NULL));
    OK(rowcl_span_softmax(ctx, arg(all + 2), arg(&starts), arg(&ends), arg(all + 3), NULL));
    OK(rowcl_span_softmax_grad(ctx, arg(all + 2), arg(all + 3), arg(&starts), arg(&ends),
                               arg(all + 4), NULL));
    EACH (i, 3) accept_result(all[2 + i]);
    for (int64_t group = 0, place = 0; group <= count; group++) {
      expect(offsets, group, place);
      EACH (i, terms) {
        if (get(ids, i) != (group < count ? group : -1)) continue;
        EACH (j, 2 * width)
          expect_bits(all[j % 2], i * width + j / 2,
                      result_bits(all[3 + j % 2], place * width + j / 2));
        expect(order, place++, i);
      }
    }
  }
}

TEST(bad_groups_are_named_and_nothing_is_written) {
  Array x = VALUES(ROWCL_F32, 1, 2, 3), out = new_array(ROWCL_F32, SHAPE(2)),
        good = VALUES(ROWCL_I32, 0, 1, 0), bad = VALUES(ROWCL_I32, 0, 3, -1),
        two = slice(good, 0, 0, 1, 2);
  rowcl_groups *four, *none;
  OK(rowcl_groups_create(ctx, arg(&good), 4, ROWCL_NEGATIVE_ERROR, &four));
#define REDUCE(ids, groups, index, index_groups)                                                  \
  rowcl_group_reduce(ctx, arg(&x), ids, groups, index, index_groups, NULL, NULL, NULL, arg(&out), \
                     NULL, NULL)
  REFUSED(INDEX, "ids[1] is 3, which is out of range for 2 groups",
          REDUCE(arg(&bad), NULL, NULL, NULL));
  REFUSED(INDEX, "index[1] is 3", REDUCE(arg(&good), NULL, arg(&bad), NULL));
  REFUSED(VALUE, "ids has 2 terms, and x has 3", REDUCE(arg(&two), NULL, NULL, NULL));
  REFUSED(VALUE, "ids has 4 groups", REDUCE(NULL, four, NULL, NULL));
  REFUSED(VALUE, "index has 4 groups", REDUCE(arg(&good), NULL, NULL, four));
  REFUSED(VALUE, "ids is given both", REDUCE(arg(&good), four, NULL, NULL));
  REFUSED(VALUE, "ids is NULL", REDUCE(NULL, NULL, NULL, NULL));
  REFUSED(INDEX, "ids[2] is -1, which is negative; with `negative` set to skip",
          rowcl_groups_create(ctx, arg(&bad), -1, ROWCL_NEGATIVE_ERROR, &none));
  int64_t count = 0;
  OK(rowcl_groups_count(four, &count));
  rowcl_groups_destroy(four);
  CHECK(count == 4 && !none);
}
