"""Scans, the best few of each span, and the rules for missing values."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl
from helpers import FORMS

F, NAN = np.float32, np.nan
SCANS = ["sum", "prod", "max", "min", "logsumexp", "count", "last"]
# Their lengths cross one, two and three levels of the tree, and some rows are in no span.
STARTS, ENDS = np.array([2, 5, 5, 40, 1200]), np.array([5, 5, 38, 1130, 36_000])
LENGTH = 36_003


def random_terms(shape, op, nan, dtype=F, seed=0):
    random = np.random.default_rng(seed)
    x = random.standard_normal(shape)
    x = (1 + x / 300 if op == "prod" else x).astype(dtype)
    if nan == "skip":
        x[random.random(shape) < 0.3] = NAN
    return x


def prefixes(exclusive):
    """For each row, the span whose reduction it gets."""
    starts, ends = np.zeros((2, LENGTH), int)
    for start, end in zip(STARTS, ENDS, strict=True):
        starts[start:end], ends[start:end] = start, np.arange(start, end) + (not exclusive)
    return starts, ends


def assert_same_bits(ours, theirs):
    assert_array_equal(ours, theirs, strict=True)
    assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[ours == 0]))


@pytest.mark.parametrize("nan", ["propagate", "skip"])
@pytest.mark.parametrize("op", SCANS)
def test_each_row_of_a_scan_has_the_bits_of_its_prefix(ctx, op, nan):
    for width, exclusive in (1, False), (1, True), (19, False):
        x = random_terms((LENGTH, width), op, nan)
        settings = {"exclusive": exclusive, "nan": nan, "ctx": ctx}
        wanted = rowcl.span_reduce(x, *prefixes(exclusive), op, nan=nan, ctx=ctx)
        assert_same_bits(rowcl.span_scan(x, STARTS, ENDS, op, **settings), wanted)
        mirrored = LENGTH - ENDS[::-1], LENGTH - STARTS[::-1]
        backwards = rowcl.span_scan(x[::-1], *mirrored, op, reverse=True, **settings)
        assert_same_bits(backwards[::-1], wanted)


@pytest.mark.parametrize("nan", ["propagate", "skip"])
@pytest.mark.parametrize("op", SCANS)
def test_a_group_scans_as_a_span_of_its_terms(ctx, op, nan):
    ids = np.random.default_rng(0).choice([-1, 0, 2, 3], 3000, p=[0.05, 0.8, 0.14, 0.01])
    order = np.argsort(ids, kind="stable")
    offsets = np.searchsorted(ids[order], range(5))
    groups = rowcl.Groups(ids, negative="skip", ctx=ctx)
    for width, exclusive, reverse in itertools.product([1, 3, 70], [False, True], [False, True]):
        x = random_terms((3000, width), op, nan)
        settings = {"exclusive": exclusive, "reverse": reverse, "nan": nan, "ctx": ctx}
        wanted = rowcl.span_scan(x[order], offsets[:-1], offsets[1:], op, **settings)
        for result in (
            rowcl.group_scan(x, ids, op, negative="skip", **settings),
            rowcl.group_scan(x, groups, op, **settings),
            rowcl.group_scan(x.T.copy(), groups, op, axis=-1, **settings).T,
        ):
            assert_same_bits(result[order], wanted)


@pytest.mark.parametrize("dtype", ["f2", "f8", "i1", "u2", "i4", "i8", "u8", "?"])
@pytest.mark.parametrize("op", ["sum", "max", "min", "count", "last"])
def test_a_scan_has_the_type_and_the_values_of_the_reduction(ctx, op, dtype):
    x = np.random.default_rng(0).integers(-99, 99, (2, 80, 3)).astype(dtype)
    starts, ends = np.repeat([0, 50], [50, 30]), np.arange(80)
    wanted = rowcl.span_reduce(x, starts, ends, op, ctx=ctx)
    settings = {"exclusive": True, "ctx": ctx}
    assert_array_equal(rowcl.span_scan(x, [0, 50], [50, 80], op, **settings), wanted, strict=True)
    assert_array_equal(
        rowcl.group_scan(x, starts // 50, op, axis=1, **settings), wanted, strict=True
    )


@pytest.mark.parametrize("form", [*FORMS.values(), lambda x: x[::-1].copy()[::-1]])
def test_any_view_gives_the_result_of_a_clean_array(ctx, form):
    x, ids = random_terms(200, "sum", "skip"), np.arange(200) % 3
    for call in (
        lambda x, ids: rowcl.group_scan(x, ids, nan="skip", ctx=ctx),
        lambda x, ids: rowcl.group_reduce(x, ids, "mean", nan="skip", ctx=ctx),
        lambda x, ids: rowcl.group_top_k(x, ids, 40, ctx=ctx),
        lambda x, ids: rowcl.span_top_k(x, ids, ids + 90, 4, ctx=ctx),
    ):
        assert_array_equal(call(form(x), form(ids)), call(x, ids))


def test_a_scan_may_write_over_its_terms(ctx):
    for scan, runs in (rowcl.span_scan, ([0], [2000])), (rowcl.group_scan, ([0] * 2000,)):
        x = np.ones(2000, F)
        assert_array_equal(scan(x, *runs, exclusive=True, out=x, ctx=ctx), np.arange(2000))


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u2", "i4", "u8"])
def test_the_best_of_a_span_are_those_of_top_k(ctx, dtype, largest):
    random = np.random.default_rng(0)
    x = random.integers(0, 120, 40_000).astype(dtype)
    if x.dtype.kind == "f":
        x[random.integers(len(x), size=9)] = NAN
    starts, ends = [7, 0, 900, 33, 5], [39_990, 3, 3000, 33, 70]
    values, positions = rowcl.span_top_k(x, starts, ends, 30, largest=largest, ctx=ctx)
    nothing = rowcl.span_reduce(x, [0], [0], "max" if largest else "min", ctx=ctx)
    for row, (start, end) in enumerate(zip(starts, ends, strict=True)):
        k = min(30, end - start)
        best, places = rowcl.top_k(x[start:end], k, largest=largest, ctx=ctx)
        assert_array_equal(values[row], [*best, *nothing.repeat(30 - k)])
        assert_array_equal(positions[row], [*(places + start), *[-1] * (30 - k)])


def test_with_nothing_left_the_results_are_those_of_pandas(ctx):
    def reduced(op, **settings):
        return rowcl.span_reduce(F([NAN, NAN]), [0, 0], [2, 0], op, nan="skip", **settings, ctx=ctx)

    wanted = {"sum": 0, "count": 0, "prod": 1}
    for op in [*wanted, "mean", "var", "std", "max", "min", "logsumexp", "first", "last"]:
        assert_array_equal(reduced(op), [wanted.get(op, NAN)] * 2)
        assert_array_equal(reduced(op, empty=7), [7, 7])
    assert_array_equal(reduced("sum", min_count=1), [NAN, NAN])
    assert rowcl.span_reduce([5], [0], [0], "first", ctx=ctx).tolist() == [0]
    assert rowcl.span_reduce([5, 6], [0, 0], [1, 2], min_count=2, empty=-1, ctx=ctx).tolist() == [
        -1,
        11,
    ]


def test_a_skipped_term_keeps_its_place_in_the_tree(ctx):
    for op, identity in ("sum", 0), ("prod", 1), ("logsumexp", -np.inf):
        x = random_terms((5000, 3), op, "skip")
        filled = rowcl.span_reduce(np.where(np.isnan(x), F(identity), x), [0], [5000], op, ctx=ctx)
        assert_same_bits(rowcl.span_reduce(x, [0], [5000], op, nan="skip", ctx=ctx), filled)


def test_a_skipped_term_has_no_weight_and_no_gradient(ctx):
    x, ids, weights = F([[2, NAN], [NAN, 3], [8, 5]]), [0, 0, 0], F([1, 1, 3])
    settings = {"weights": weights, "nan": "skip", "ctx": ctx}
    assert rowcl.group_reduce(x, ids, "mean", **settings).tolist() == [[6.5, 4.5]]
    of_x, of_weights = rowcl.group_reduce_grad(F([[4, 4]]), x, ids, "mean", **settings)
    assert of_x.tolist() == [[1, 0], [0, 1], [3, 3]]
    assert of_weights.tolist() == [-4.5, -1.5, 2]


@pytest.mark.parametrize("size", [1e-25, 1e20])
def test_the_gradient_of_a_product_is_right_where_the_product_is_out_of_range(ctx, size):
    x = F([size, size])
    for gradient in (
        rowcl.span_reduce_grad([1], x, [0], [2], "prod", ctx=ctx),
        rowcl.group_reduce_grad([1], x, [0, 0], "prod", ctx=ctx),
        rowcl.all_spans_grad([1], x, 2, "prod", min_width=2, ctx=ctx),
        rowcl.span_scan_grad(F([0, 1]), x, [0], [2], "prod", ctx=ctx),
    ):
        assert_allclose(gradient, x, rtol=1e-6)


X = F([1, 2, 3, 4])
REFUSALS = {
    r"group_scan: ids\[2\] is 9": lambda out, ctx: rowcl.group_scan(
        X, [0, 1, 9, 9], count=2, out=out, ctx=ctx
    ),
    r"group_scan: ids\[1\] is -1": lambda out, ctx: rowcl.group_scan(
        X, [0, -1, 1, 1], out=out, ctx=ctx
    ),
    r"group_reduce: ids\[3\] is 4": lambda out, ctx: rowcl.group_reduce(
        X, [0, 1, 1, 4], "mean", nan="skip", out=out, ctx=ctx
    ),
    r"group_top_k: ids\[2\] is 5": lambda _, ctx: rowcl.group_top_k(
        X, [0, 1, 5, 6], 1, count=2, ctx=ctx
    ),
    r"span_scan: span \[1\] is \[1, 4\)": lambda out, ctx: rowcl.span_scan(
        X, [0, 1], [2, 4], out=out, ctx=ctx
    ),
    r"span_scan: span \[0\] is \[0, 5\)": lambda out, ctx: rowcl.span_scan(
        X, [0], [5], out=out, ctx=ctx
    ),
    r"span_top_k: span \[1\] is \[0, 9\)": lambda _, ctx: rowcl.span_top_k(
        X, [0, 0], [1, 9], 1, ctx=ctx
    ),
    "span_top_k: k is -1": lambda _, ctx: rowcl.span_top_k(X, [0], [1], -1, ctx=ctx),
    "group_top_k: k is -2": lambda _, ctx: rowcl.group_top_k(X, [0] * 4, -2, ctx=ctx),
    "group_reduce: min_count is -1": lambda out, ctx: rowcl.group_reduce(
        X, range(4), min_count=-1, out=out, ctx=ctx
    ),
    "span_scan: op is 'mean'": lambda out, ctx: rowcl.span_scan(
        X, [0], [4], "mean", out=out, ctx=ctx
    ),
    "all_spans: nan is 'omit'": lambda out, ctx: rowcl.all_spans(
        X, 1, nan="omit", out=out, ctx=ctx
    ),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_input_is_named_and_nothing_is_written(ctx, message):
    out = np.full(4, 7, F)
    with pytest.raises(rowcl.Error, match=message) as caught:
        REFUSALS[message](out, ctx)
    assert out.tolist() == [7] * 4
    if "[" in message:
        assert caught.value.position == (int(message.split("[")[1][0]),)
