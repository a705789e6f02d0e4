"""Missing values, scans and the best of each group, against pandas on seeded random data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl
from helpers import ROOT, python

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
SHAPES = [(0, 1, 3), (7, 3, 9), (300, 1, 40), (2500, 5, 3), (900, 37, 12)]


def random_table(seed, terms, width, count, has_holes):
    """The last group is empty. With holes, the first has nothing but holes in one column."""
    random = np.random.default_rng(seed)
    x = random.uniform(0.9, 1.1, (terms, width)) * random.choice([-1, 1], (terms, width))
    ids = random.integers(count - 1, size=terms)
    if has_holes:
        x[random.random(x.shape) < 0.3] = np.nan
        x[ids == 0, 0] = np.nan
    return x, ids


def grouped(x, ids, count):
    return pd.DataFrame(x).groupby(pd.Categorical(ids, range(count)), observed=False)


def as_spans(x, ids, count):
    order = np.argsort(ids, kind="stable")
    offsets = np.searchsorted(ids[order], np.arange(count + 1))
    return order, offsets[:-1], offsets[1:]


def by_pandas(x, ids, count, op):
    if op == "logsumexp":
        return np.log(grouped(np.exp(x), ids, count).sum(min_count=1).to_numpy())
    return getattr(grouped(x, ids, count), op)().to_numpy()


OPS = ["sum", "prod", "mean", "var", "std", "max", "min", "logsumexp", "count", "first", "last"]


@pytest.mark.parametrize("has_holes", [False, True])
@pytest.mark.parametrize("op", OPS)
def test_reductions_that_skip_agree_with_pandas(ctx, op, has_holes):
    settings = {"nan": "skip", "ddof": int(op in ("var", "std")), "ctx": ctx}
    for seed, (terms, width, count) in enumerate(SHAPES):
        x, ids = random_table(seed, terms, width, count, has_holes)
        order, *spans = as_spans(x, ids, count)
        result = rowcl.group_reduce(x, ids, op, count=count, **settings)
        assert_allclose(result, by_pandas(x, ids, count, op), rtol=1e-9, atol=1e-12)
        for same in (
            rowcl.group_reduce(x, rowcl.Groups(ids, count, ctx=ctx), op, **settings),
            rowcl.group_reduce(x.T.copy(), ids, op, count=count, axis=1, **settings).T,
            rowcl.span_reduce(x[order], *spans, op, **settings),
            rowcl.span_reduce(x, *spans, op, index=order, **settings),
        ):
            assert_array_equal(same, result, strict=True)


@pytest.mark.parametrize("op", ["count", "first", "last"])
def test_without_skipping_a_hole_is_a_term_like_any_other(ctx, op):
    for seed, (terms, width, count) in enumerate(SHAPES):
        x, ids = random_table(seed, terms, width, count, True)
        if op == "count":
            wanted = grouped(x, ids, count).size().to_numpy()[:, None].repeat(width, 1)
        else:
            wanted = getattr(grouped(x, ids, count), op)(skipna=False).to_numpy()
        assert_array_equal(
            rowcl.group_reduce(x, ids, op, count=count, ctx=ctx), wanted, strict=True
        )


@pytest.mark.parametrize("op", ["sum", "prod", "max", "min", "first", "last"])
def test_min_count_agrees_with_pandas(ctx, op):
    x, ids = random_table(0, 300, 4, 40, True)
    result = rowcl.group_reduce(x, ids, op, count=40, nan="skip", min_count=6, ctx=ctx)
    wanted = getattr(grouped(x, ids, 40), op)(min_count=6).to_numpy()
    assert 0 < np.isnan(wanted).mean() < 1
    assert_allclose(result, wanted, rtol=1e-9)


@pytest.mark.parametrize("op", ["sum", "mean", "var", "max", "min", "count"])
def test_all_spans_of_one_width_are_a_rolling_window(ctx, op):
    x, _ = random_table(0, 400, 3, 2, True)
    least = 0 if op == "count" else 30
    settings = {"nan": "skip", "min_count": least, "ddof": int(op == "var"), "ctx": ctx}
    wanted = getattr(pd.DataFrame(x).rolling(45, min_periods=least), op)()[44:]
    assert_allclose(rowcl.all_spans(x, 45, op, min_width=45, **settings), wanted, atol=1e-9)


SCANS = {"sum": "cumsum", "prod": "cumprod", "max": "cummax", "min": "cummin", "last": "ffill"}


@pytest.mark.parametrize("has_holes", [False, True])
@pytest.mark.parametrize("op", SCANS)
def test_scans_agree_with_pandas(ctx, op, has_holes):
    for seed, (terms, width, count) in enumerate(SHAPES):
        x, ids = random_table(seed, terms, width, count, has_holes)
        wanted = getattr(grouped(x, ids, count), SCANS[op])().to_numpy()
        result = rowcl.group_scan(x, ids, op, nan="skip" if has_holes else "propagate", ctx=ctx)
        # At a hole pandas shows the hole, and rowcl the result so far.
        shown = ~np.isnan(x) | (op == "last")
        assert_allclose(result[shown], wanted[shown], rtol=1e-9, atol=1e-12)


def test_an_exclusive_count_numbers_the_terms_of_each_group(ctx):
    x, ids = random_table(0, 3000, 1, 9, False)
    for reverse in False, True:
        numbers = rowcl.group_scan(x[:, 0], ids, "count", exclusive=True, reverse=reverse, ctx=ctx)
        assert_array_equal(numbers, grouped(x, ids, 9).cumcount(not reverse), strict=True)


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize("k", [1, 3, 50])
def test_the_best_of_each_group_agree_with_pandas(ctx, k, largest):
    for seed, (terms, _, count) in enumerate(SHAPES):
        x, ids = random_table(seed, terms, 1, count, False)
        x = x[:, 0].round(2)
        ranked = pd.Series(x).sort_values(ascending=not largest, kind="stable").index
        wanted = np.full((count, k), -1)
        for group, rows in pd.Series(ranked).groupby(ids[ranked]):
            wanted[group, : len(rows)] = rows[:k]
        values, positions = rowcl.group_top_k(x, ids, k, count=count, largest=largest, ctx=ctx)
        assert_array_equal(positions, wanted, strict=True)
        assert_array_equal(values, np.append(x, -np.inf if largest else np.inf)[wanted])


ON_A_CLUSTER = """
import dask.array as da, distributed, numpy as np, pandas as pd
from dask_groups import mean_and_variance

if __name__ == "__main__":
    random = np.random.default_rng(0)
    x, ids = 1e6 + random.standard_normal((9000, 3)), random.integers(40, size=9000) ** 2 // 40
    x[random.random(x.shape) < 0.3] = np.nan
    x[ids == 1, 0] = np.nan
    ids[0] = 39
    groups = pd.DataFrame(x).groupby(pd.Categorical(ids, range(41)), observed=False)
    chunked = da.from_array(x, (1300, 2)), da.from_array(ids, 4000)
    with distributed.Client(n_workers=2, host="127.0.0.1", dashboard_address=None):
        mean, variance = mean_and_variance(*chunked, 41)
    np.testing.assert_allclose(mean, groups.mean(), rtol=1e-13)
    np.testing.assert_allclose(variance, groups.var(), rtol=1e-7)
"""


def test_dask_merges_the_moments_of_its_chunks_as_pandas_has_them(tmp_path):
    (tmp_path / "cluster.py").write_text(ON_A_CLUSTER)
    run = python(tmp_path / "cluster.py", PYTHONPATH=f"{ROOT}/python:{ROOT}/examples")
    assert run.returncode == 0, run.stderr
