"""Results at the ends of a type's range, and where a span has nothing to reduce."""

import numpy as np
import pytest

import rowcl

INF = np.inf


def whole(x, op, ctx, **settings):
    return rowcl.span_reduce(x, [0], [len(x)], op, ctx=ctx, **settings)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [3, 600, 30_000])
def test_filters_keep_tokens_that_are_too_unlikely_to_be_drawn(ctx, dtype, length):
    logits = np.full(length, -100, dtype)
    logits[:3] = 30, 0, -5
    for setting in {"top_k": 2}, {"min_p": 1e-14}, {"top_k": 3, "min_p": 1e-14}:
        kept = rowcl.filter_logits(logits, ctx=ctx, **setting)
        assert kept[:2].tolist() == [30, 0]
        assert (kept[2:] == -INF).all()
    assert rowcl.filter_logits(logits, min_p=1e-13, ctx=ctx)[1] == -INF


@pytest.mark.parametrize(
    ("dtype", "size"),
    [
        *[(np.float32, size) for size in (1e20, 3e38, 1e-25, 1e-36)],
        *[(np.float64, size) for size in (1e200, 1.7e308, 1e-200)],
    ],
)
@pytest.mark.parametrize("shape", [(2,), (2100,), (70, 19)])
def test_std_and_its_gradient_scale_with_the_data(ctx, dtype, size, shape):
    unit = np.random.default_rng(0).uniform(-1, 1, shape)
    unit[0], unit[1] = 1, -1
    x = (unit * size).astype(dtype)
    np.testing.assert_allclose(whole(x, "std", ctx) / size, unit.std(0), rtol=2e-5)
    # Nearer the ends, the gradient of a deviation is itself out of range on the way.
    if np.finfo(dtype).tiny * 1e8 < size < np.finfo(dtype).max / 1e8:
        grad = np.ones((1, *shape[1:]), dtype)
        got = rowcl.span_reduce_grad(grad, x, [0], [len(x)], "std", ctx=ctx)
        wanted = (unit - unit.mean(0)) / unit.std(0) / len(x)
        np.testing.assert_allclose(got, wanted, atol=1e-4 / len(x))


def test_a_variance_fits_though_its_sum_of_squares_does_not(ctx):
    x = np.tile(np.float32([1e17, -1e17]), 50_000)
    assert whole(x, "var", ctx) == pytest.approx(1e34, rel=2e-5)
    assert whole(np.float32([1e20, -1e20]), "var", ctx) == INF


def test_a_column_out_of_range_leaves_the_bits_of_its_neighbours(ctx):
    x = np.random.default_rng(1).normal(size=(100, 16)).astype(np.float32)
    wanted = whole(x, "std", ctx)
    x[:, :3] *= np.float32([1e30, 1e-30, np.nan])
    got = whole(x, "std", ctx)
    assert (got[3:] == wanted[3:]).all()
    np.testing.assert_allclose(got[:3], wanted[:3] * [1e30, 1e-30, np.nan], rtol=2e-5)


@pytest.mark.parametrize("op", ["var", "std"])
def test_too_few_terms_for_ddof_give_nan(ctx, op):
    x = np.float32([1, 2])
    assert np.isnan(whole(x, op, ctx, ddof=2))
    assert np.isnan(rowcl.span_reduce_grad([1], x, [0], [2], op, ddof=2, ctx=ctx)).all()
    assert np.isnan(rowcl.group_reduce(x, [1, 1], op, ddof=1, ctx=ctx)).tolist() == [True, False]
    assert rowcl.group_reduce(x, [1, 1], op, ctx=ctx)[0] == 0
    assert rowcl.group_reduce(x, [1, 1], op, ddof=1, empty=7, ctx=ctx)[0] == 7


def test_the_gradient_of_wide_weights_is_wide(ctx):
    x, weights = np.float16([600]), np.float32([1])
    for _, got in (
        rowcl.span_reduce_grad(np.float16([1000]), x, [0], [1], weights=weights, ctx=ctx),
        rowcl.group_reduce_grad(np.float16([1000]), x, [0], weights=weights, ctx=ctx),
    ):
        assert (got.dtype, got.tolist()) == (np.float32, [6e5])


@pytest.mark.parametrize("each", [1, 1500])
def test_only_weights_that_are_all_zero_make_a_mean_empty(ctx, each):
    x = np.float32([3, 1, 2, 2, 5, 6]).repeat(each)
    weights = np.float32([1, -1, 1, -1, 0, -0.0]).repeat(each)
    ids = np.arange(3).repeat(2 * each)
    means = rowcl.group_reduce(x, ids, "mean", weights=weights, empty=7, ctx=ctx)
    np.testing.assert_array_equal(means, [INF, np.nan, 7])
    of_x, _ = rowcl.group_reduce_grad([1, 1, 1], x, ids, "mean", weights=weights, ctx=ctx)
    assert of_x[::each].tolist() == [INF, -INF, INF, -INF, 0, 0]


@pytest.mark.parametrize("width", [1, 4, 19])
def test_scores_that_are_all_minus_infinity_make_a_span_empty(ctx, width):
    x, scores = np.float32([[1], [2], [3], [5]]).repeat(width, 1), np.float32([-INF, -INF, 0, -INF])
    spans, grad = ([0, 2], [2, 4]), np.ones((2, width), np.float32)
    assert rowcl.span_reduce(x, *spans, "mean", scores=scores, ctx=ctx)[:, 0].tolist() == [0, 3]
    for of_x, of_scores in (
        rowcl.span_reduce_grad(grad, x, *spans, "mean", scores=scores, ctx=ctx),
        rowcl.group_reduce_grad(grad, x, [0, 0, 1, 1], "mean", scores=scores, ctx=ctx),
    ):
        assert (of_x[:, 0].tolist(), of_scores.tolist()) == ([0, 0, 1, 0], [0] * 4)
    logits = scores[:, None].repeat(width, 1)
    softmax = rowcl.span_softmax(logits, *spans, ctx=ctx)
    assert softmax[:, -1].tolist() == [0, 0, 1, 0]
    assert not rowcl.span_softmax_grad(x, softmax, *spans, ctx=ctx).any()
    assert rowcl.span_reduce_grad(grad, logits, *spans, "logsumexp", ctx=ctx)[0, 0] == 0


def test_a_nan_among_masked_scores_still_shows(ctx):
    scores = np.float32([-INF, np.nan])
    assert np.isnan(whole(np.float32([1, 2]), "mean", ctx, scores=scores))
    assert np.isnan(rowcl.span_softmax(scores, [0], [2], ctx=ctx)).all()


BOTH = [True, True]
STORES = {
    "scatter max": lambda x, out, **k: rowcl.scatter_rows(out, [0, 1], x, op="max", **k),
    "scatter": lambda x, out, **k: rowcl.scatter_rows(out, [0, 1], x, **k),
    "put": lambda x, out, **k: rowcl.put_along_axis(out, [0, 1], x, 0, **k),
    "copy": lambda x, out, **k: rowcl.copy_rows(out, x, **k),
    "gather": lambda x, out, **k: rowcl.gather_rows(x, [0, 1], out=out, **k),
    "take": lambda x, out, **k: rowcl.take_along_axis(x, [0, 1], 0, out=out, **k),
    "plan": lambda x, out, **k: rowcl.RowPlan([0, 1], 2, **k).gather(x, out=out),
    "where": lambda x, out, **k: rowcl.where(BOTH, x, x, out=out, **k),
    "assign": lambda x, out, **k: rowcl.assign_where(out, BOTH, x, **k),
    "masked": lambda x, out, **k: rowcl.masked_scatter(out, BOTH, x, **k),
    "compress": lambda x, out, **k: rowcl.compress(BOTH, x, 0, out=out, **k),
    "span": lambda x, out, **k: rowcl.span_reduce(x, [0, 1], [1, 2], "max", out=out, **k),
    "all": lambda x, out, **k: rowcl.all_spans(x, 1, "min", out=out, **k),
    "group": lambda x, out, **k: rowcl.group_reduce(x, [0, 1], "max", out=out, **k),
}


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize(
    ("wide", "narrow"), [(np.int64, np.int8), (np.uint8, np.int8), (np.uint64, np.uint16)]
)
def test_only_sums_and_products_wrap(ctx, store, wide, narrow):
    largest, out = np.iinfo(narrow).max, np.zeros(2, narrow)
    with pytest.raises(ValueError, match=f"{largest + 1} does not fit"):
        STORES[store](np.array([100, largest + 1], wide), out, ctx=ctx)
    assert not out.any()
    STORES[store](np.array([100, largest], wide), out, ctx=ctx)
    assert out.tolist() == [100, largest]


def test_what_is_not_selected_need_not_fit(ctx):
    x, out = np.array([-128, 999]), np.zeros(2, np.int8)
    assert rowcl.gather_rows(x, [0, 0], out=out, ctx=ctx).tolist() == [-128, -128]
    assert rowcl.where([True, False], x, 1, out=out, ctx=ctx).tolist() == [-128, 1]
    assert rowcl.copy_rows(out, x, op="add", ctx=ctx).tolist() == [0, 1000 - 1024]


def test_values_that_do_not_fit_leave_the_positions_alone(ctx):
    out = np.zeros(1, np.int8), np.array([7])
    with pytest.raises(ValueError, match="18446744073709551615"):
        rowcl.top_k(np.uint64([1, 2**64 - 1]), 1, out=out, ctx=ctx)
    assert [each.tolist() for each in out] == [[0], [7]]


def as_the_manual_sums(terms):
    def node(terms):
        size = len(terms) // 32
        return terms[0] if not size else left_to_right(map(node, terms.reshape(32, size)))

    def left_to_right(values):
        return np.cumsum(np.float32(list(values)))[-1]

    sets = []
    while len(terms):
        size = max(32**level for level in range(8) if 32**level <= len(terms))
        taken = len(terms) // size * size
        sets.append(left_to_right(map(node, terms[:taken].reshape(-1, size))))
        terms = terms[taken:]
    return left_to_right(sets)


def test_sums_have_the_order_that_the_manual_states(ctx):
    x = np.zeros(1057, np.float32)
    x[0], x[1024], x[1056] = 2**24, 1, 1
    assert whole(x, "sum", ctx) == as_the_manual_sums(x) == 16777216
    random = np.random.default_rng(2)
    for count in 31, 33, 100, 1023, 3300, 35_000:
        x = random.normal(size=count).astype(np.float32)
        assert whole(x, "sum", ctx) == as_the_manual_sums(x)
