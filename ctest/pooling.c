// Bags, weights, scores, logsumexp, variance and softmax, against sums in doubles.
#include "arrays.h"

enum { BATCH = 2 };

typedef struct {
  uint32_t dtype, op;
  int64_t rows, terms, spans, width;
  Array x, starts, ends, index, factors, grad;
  bool has_index, has_factors;
  // The result, and the gradients of x and of the factors.
  double *wanted[3];
} Case;

static int64_t element_of(const Case *c, int64_t batch, int64_t term, int64_t column) {
  return (batch * c->rows + (c->has_index ? (int64_t)get(c->index, term) : term)) * c->width +
         column;
}

static void work_out(Case *c, int64_t batch, int64_t span, int64_t column) {
  int64_t start = get(c->starts, span), end = get(c->ends, span), n = end - start;
  int64_t place = (batch * c->spans + span) * c->width + column;
  double total = 0, mean = 0, result = 0, grad = get(c->grad, place);
#define EACH_TERM for (int64_t i = start; i < end; i++)
#define X get(c->x, element_of(c, batch, i, column))
#define FACTOR get(c->factors, batch * c->terms + i)
#define SHARE (c->op == ROWCL_OP_SUM ? FACTOR : exp(c->op == ROWCL_OP_MEAN ? FACTOR : X) / total)
  EACH_TERM total += exp(c->op == ROWCL_OP_MEAN ? FACTOR : X), mean += X / n;
  EACH_TERM result += c->has_factors ? SHARE * X : (X - mean) * (X - mean) / n;
  if (c->op == ROWCL_OP_LOGSUMEXP) result = log(total);
  if (c->op == ROWCL_OP_STD) result = result < 1e-20 ? 0 : sqrt(result);
  c->wanted[0][place] = result;
  EACH_TERM {
    double slope = c->op == ROWCL_OP_VAR   ? 2 * (X - mean) / n
                   : c->op != ROWCL_OP_STD ? SHARE
                   : result                ? (X - mean) / n / result
                                           : 0;
    c->wanted[1][element_of(c, batch, i, column)] += grad * slope;
    c->wanted[2][batch * c->terms + i] += grad * (c->op == ROWCL_OP_SUM ? X : slope * (X - result));
  }
}

static void expect_all_near(Array array, const double *wanted, double least_scale) {
  double scale = least_scale, error = array.view.dtype == ROWCL_F64
                                          ? 1e-13
                                          : MAX(2e-5, 2 * epsilon_of(array.view.dtype));
  EACH (i, count_of(array)) scale = isfinite(wanted[i]) ? MAX(scale, fabs(wanted[i])) : scale;
  EACH (i, count_of(array)) expect_near(array, i, wanted[i], error * scale);
}

static void check_pooling(uint32_t dtype, uint32_t op) {
  Case c = {.dtype = dtype, .op = op, .has_index = one_in(2), .has_factors = op <= ROWCL_OP_SUM};
  c.terms = any_extent(brief       ? 40
                       : one_in(4) ? 1200
                                   : 90),
  c.rows = c.has_index ? 1 + any_extent(9) : c.terms;
  c.spans = any_extent(brief ? 2 : 9), c.width = any_extent(brief && style == STRIDED ? 1 : 17);
  note("%s, op %d, %d terms in %d spans of width %d", name_of(dtype), op, (int)c.terms,
       (int)c.spans, (int)c.width);
  c.x = new_numbers(dtype, SHAPE(BATCH, c.rows, c.width), -3, 3),
  c.grad = new_numbers(dtype, SHAPE(BATCH, c.spans, c.width), -2, 2);
  c.starts = new_numbers(any_index_type(), SHAPE(c.spans), 0, c.terms / 2),
  c.ends = new_numbers(any_index_type(), SHAPE(c.spans), c.terms / 3, c.terms);
  if (c.spans) set(c.starts, 0, 0), set(c.ends, 0, c.terms);
  c.index = new_numbers(any_index_type(), SHAPE(c.terms), 0, MAX(c.rows - 1, 0)),
  c.factors = new_numbers(dtype, SHAPE(BATCH, c.terms), -3, 3);
  Array outs[] = {new_array(dtype, shape_of(c.grad)), new_array(dtype, shape_of(c.x)),
                  new_array(dtype, shape_of(c.factors))};
  const rowcl_array *index = c.has_index ? arg(&c.index) : NULL,
                    *weights = op == ROWCL_OP_SUM ? arg(&c.factors) : NULL,
                    *scores = op == ROWCL_OP_MEAN ? arg(&c.factors) : NULL;
  rowcl_span_options options = span_options(op);
  OK(rowcl_span_pool(ctx, arg(&c.x), arg(&c.starts), arg(&c.ends), index, weights, scores, NULL,
                     arg(outs), NULL, &options));
  OK(rowcl_span_pool_grad(ctx, arg(&c.grad), arg(&c.x), arg(&c.starts), arg(&c.ends), index,
                          weights, scores, arg(outs + 1), c.has_factors ? arg(outs + 2) : NULL,
                          &options));
  EACH (i, 3) c.wanted[i] = calloc(count_of(outs[i]) + 1, sizeof(double));
  EACH (i, count_of(c.grad))
    work_out(&c, i / c.width / c.spans, i / c.width % c.spans, i % c.width);
  EACH (i, 2 + c.has_factors) expect_all_near(outs[i], c.wanted[i], 3 + 3 * i * c.spans);
  EACH (i, 3) free(c.wanted[i]);
  settle();
}

TEST(pooling_and_its_gradients_match_the_oracle) {
  EACH_CASE (dtype, FLOAT_TYPES, 10)
    for (uint32_t op = ROWCL_OP_MEAN;
         op <= (brief ? ROWCL_OP_VAR : ROWCL_OP_STD) && is_computable(dtype); op++)
      check_pooling(dtype, op);
}

TEST(a_bag_has_the_bits_of_a_gather_and_a_reduction) {
  EACH_CASE (dtype, NUMBER_TYPES, brief ? dtype == ROWCL_F32 : 6) {
    int64_t terms = any_extent(brief ? 40 : 1500), width = any_extent(20);
    uint32_t op = ROWCL_OP_MIN + random_below(4);
    if (!tries(dtype, op)) continue;
    Array table = new_array(dtype, SHAPE(30, width)),
          index = new_numbers(any_index_type(), SHAPE(terms), 0, 29);
    EACH (i, count_of(table))
      set(table, i, is_float(dtype) ? random_below(999) / 777.0 : random_below(999));
    Array starts = new_numbers(ROWCL_I32, SHAPE(5), 0, terms / 2),
          ends = new_numbers(ROWCL_I64, SHAPE(5), 0, terms);
    Array rows = new_array(dtype, SHAPE(terms, width)), bags = new_array(dtype, SHAPE(5, width)),
          sums = new_array(dtype, SHAPE(5, width));
    rowcl_span_options options = span_options(op);
    OK(rowcl_span_pool(ctx, arg(&table), arg(&starts), arg(&ends), arg(&index), NULL, NULL, NULL,
                       arg(&bags), NULL, &options));
    OK(rowcl_gather_rows(ctx, arg(&table), arg(&index), arg(&rows), NULL));
    OK(rowcl_span_reduce(ctx, arg(&rows), arg(&starts), arg(&ends), NULL, arg(&sums), NULL,
                         &options));
    EACH (i, count_of(rows)) expect_bits(rows, i, result_bits(rows, i));
    EACH (i, count_of(sums))
      expect_bits(sums, i, result_bits(sums, i)), expect_bits(bags, i, result_bits(sums, i));
  }
}

TEST(softmax_and_its_gradient_match_the_oracle) {
  EACH_CASE (dtype, FLOAT_TYPES, 12) {
    if (!is_computable(dtype)) continue;
    int64_t spans = any_extent(brief ? 2 : 9),
            width = any_extent(brief && style == STRIDED ? 1 : 9), length = 0;
    Array starts = new_array(any_index_type(), SHAPE(spans)),
          ends = new_array(any_index_type(), SHAPE(spans));
    EACH (i, spans)
      set(starts, i, length += random_below(3)),
          set(ends, i, length += i == 1 ? (brief ? 40 : 1100) : random_below(9));
    Shape shape = SHAPE(length + random_below(3), width);
    Array x = new_numbers(dtype, shape, -3, 3), factors = new_numbers(dtype, shape, 0, 1),
          y = new_array(dtype, shape), gradient = new_array(dtype, shape);
    OK(rowcl_span_softmax(ctx, arg(&x), arg(&starts), arg(&ends), arg(&y), NULL));
    OK(rowcl_span_softmax_grad(ctx, arg(&x), arg(&factors), arg(&starts), arg(&ends),
                               arg(&gradient), NULL));
    double *wanted = calloc(2 * count_of(x) + 1, sizeof *wanted), *slopes = wanted + count_of(x);
    EACH (i, spans * width) {
      double total = 0, dot = 0;
#define EACH_IN_SPAN                                                                             \
  for (int64_t j = get(starts, i / width) * width + i % width; j < get(ends, i / width) * width; \
       j += width)
      EACH_IN_SPAN total += exp(get(x, j)), dot += get(x, j) * get(factors, j);
      EACH_IN_SPAN wanted[j] = exp(get(x, j)) / total,
                   slopes[j] = get(factors, j) * (get(x, j) - dot);
    }
    expect_all_near(y, wanted, 1e-3), expect_all_near(gradient, slopes, 1);
    free(wanted);
  }
}

TEST(a_value_that_is_not_finite_spoils_only_its_own_spans) {
  Array x = VALUES(ROWCL_F32, -INFINITY, -INFINITY, NAN, 1, INFINITY, -900, -900);
  Array starts = VALUES(ROWCL_I32, 0, 0, 2, 3, 5), ends = VALUES(ROWCL_I32, 0, 2, 4, 5, 7);
  Array out = new_array(ROWCL_F32, SHAPE(5)), spread = new_array(ROWCL_F32, SHAPE(5));
  rowcl_span_options logsumexp = span_options(ROWCL_OP_LOGSUMEXP), var = span_options(ROWCL_OP_VAR);
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&out), NULL, &logsumexp));
  OK(rowcl_span_reduce(ctx, arg(&x), arg(&starts), arg(&ends), NULL, arg(&spread), NULL, &var));
  EXPECT(out, -INFINITY, -INFINITY, NAN, INFINITY, -900 + log(2));
  EXPECT(spread, 0, NAN, NAN, NAN, 0);
}

TEST(bad_pooling_is_named_and_nothing_is_written) {
  Array x = VALUES(ROWCL_F32, 1, 2, 3), out = new_array(ROWCL_F32, SHAPE(2)),
        all = new_array(ROWCL_F32, SHAPE(3));
  Array starts = VALUES(ROWCL_I32, 0, 1), ends = VALUES(ROWCL_I32, 2, 3),
        index = VALUES(ROWCL_I32, 0, 3, -1), two = slice(x, 0, 0, 1, 2),
        complex = new_array(ROWCL_C64, SHAPE(3));
#define POOL(index, weights, scores)                                                               \
  rowcl_span_pool(ctx, arg(&x), arg(&starts), arg(&ends), index, weights, scores, NULL, arg(&out), \
                  NULL, NULL)
  REFUSED(INDEX, "index[1] is 3", POOL(arg(&index), NULL, NULL));
  REFUSED(VALUE, "weights has shape (2,)", POOL(NULL, arg(&two), NULL));
  REFUSED(TYPE, "weights has type c64", POOL(NULL, arg(&complex), NULL));
  REFUSED(VALUE, "only a mean takes scores", POOL(NULL, NULL, arg(&x)));
  REFUSED(VALUE, "span [1] is [1, 3); here spans must ascend",
          rowcl_span_softmax(ctx, arg(&x), arg(&starts), arg(&ends), arg(&all), NULL));
  REFUSED(INDEX, "index[1] is 3",
          rowcl_span_pool_grad(ctx, arg(&out), NULL, arg(&starts), arg(&ends), arg(&index), NULL,
                               NULL, arg(&all), NULL, NULL));
}
