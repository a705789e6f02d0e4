"""A CPU has other loops for narrow rows. They must give the bits of the general ones."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rowcl
from helpers import context


@pytest.fixture
def host():
    return context("host")


def same_bits(ours, wanted):
    ours, wanted = (np.where(np.isnan(each), np.nan, each) for each in (ours, wanted))
    assert (ours.dtype, ours.shape) == (wanted.dtype, wanted.shape)
    assert_array_equal(ours.view(f"u{ours.itemsize}"), wanted.view(f"u{ours.itemsize}"))


@pytest.mark.parametrize("weighs", [False, True])
@pytest.mark.parametrize("op", ["sum", "mean"])
def test_a_column_of_a_bag_does_not_depend_on_its_neighbours(host, op, weighs):
    random = np.random.default_rng(0)
    x, index = random.standard_normal((30_000, 20), "f4"), random.integers(30_000, size=9000)
    index[:3000] = 7
    edges = np.r_[0, 0, 1, 33, np.sort(random.integers(33, 4000, size=99)), 9000]
    ids, grad = np.repeat(np.arange(len(edges) - 1), np.diff(edges)), x[: len(edges) - 1].copy()
    grad[5] = -0.0
    more = {"op": op, "weights": random.random(9000, "f4") if weighs else None, "ctx": host}

    def gradient(*arguments, **index):
        found = rowcl.group_reduce_grad(*arguments, ids, **index, **more)
        return found[0] if weighs else found

    def results(width):
        table, upstream = x[:, :width].copy(), grad[:, :width].copy()
        return (
            rowcl.span_reduce(table, edges[:-1], edges[1:], index=index, **more),
            rowcl.span_reduce(table[:9000], edges[:-1], edges[1:], **more),
            gradient(upstream, table, index=index),
            gradient(upstream, table[:9000]),
        )

    wide = results(20)
    same_bits(wide[3], gradient(grad, x[:9000], index=np.arange(9000)))
    for width in range(1, 17):
        for narrow, wanted in zip(results(width), wide, strict=True):
            same_bits(narrow, wanted[:, :width].copy())


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2"])
@pytest.mark.parametrize("op", ["std", "var", "logsumexp", "prod"])
def test_rolling_windows_have_the_bits_of_listed_spans(host, op, dtype):
    random = np.random.default_rng(1)
    for shape in (401,), (401, 1), (2, 3, 333, 3), (300, 15):
        x = (2 + random.standard_normal(shape)).astype(dtype)
        if dtype != "i2":
            x.flat[[50, 390, 395]] = np.nan, np.inf, -np.inf
        for least, most in (1, 4), (31, 33), (256, 256):
            bounds = rowcl.span_bounds(shape[max(len(shape) - 2, 0)], most, min_width=least)
            more = {"ctx": host} | ({"ddof": 1} if op == "var" else {})
            for data in x, x[::-1]:
                rolled = rowcl.all_spans(data, most, op, min_width=least, **more)
                same_bits(rolled, rowcl.span_reduce(data, *bounds, op, **more))


@pytest.mark.parametrize("negative", ["error", "wrap", "skip"])
@pytest.mark.parametrize("op", ["copy", "add", "max"])
def test_scalars_are_scattered_as_a_column_of_rows_is(host, op, negative):
    random = np.random.default_rng(2)
    index = random.integers(0 if negative == "error" else -90, 90, size=5003)
    if negative == "skip":
        index[9] = -(2**40)
    src, dst = random.standard_normal((5003, 2), "f4"), random.standard_normal((99, 2), "f4")
    plan = rowcl.RowPlan(index, 99, negative=negative, ctx=host)
    wanted = rowcl.scatter_rows(dst.copy(), index, src, op=op, negative=negative, ctx=host)
    for column in src[:, 0], src[:, 0].copy():
        same_bits(plan.scatter(dst.copy()[:, 0], column, op=op), wanted[:, 0])
        ours = dst[:, 0].copy()
        rowcl.scatter_rows(ours, index, column, op=op, negative=negative, ctx=host)
        same_bits(ours, wanted[:, 0])


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("op", ["mean", "max", "min"])
def test_a_column_of_all_spans_gradient_does_not_depend_on_its_neighbours(host, op, dtype):
    random = np.random.default_rng(3)
    x = random.integers(99, size=(2, 3001, 17)).astype(dtype)
    x[0, 1000] = np.nan
    for least, most in (1, 4), (20, 20), (150, 151):
        more = {"min_width": least, "lengths": [3001, 2500], "ctx": host}
        grad = random.standard_normal(rowcl.all_spans(x, most, op, **more).shape).astype(dtype)
        wide = rowcl.all_spans_grad(grad, x, most, op, **more)
        for width in 1, 2, 3, 7, 16:
            for form in np.ascontiguousarray, np.asarray:
                narrow = form(grad[..., :width]), form(x[..., :width])
                same_bits(rowcl.all_spans_grad(*narrow, most, op, **more), wide[..., :width].copy())
