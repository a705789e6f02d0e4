"""Ordinary input is taken, and an error says what to do about the rest."""

import dask.array as da
import jax
import numpy as np
import pandas as pd
import pint
import polars as pl
import pytest

import rowcl

MASKED = np.ma.array([1, 2], mask=[False, True])
METRES = pint.UnitRegistry().Quantity(np.ones(2), "m")


class GivesMasked:
    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (METRES, "units"),
        ([METRES[0], METRES[1]], "units"),
        (da.from_array(MASKED), "mask would be lost"),
        ([MASKED, MASKED], "mask would be lost"),
        ([[1, np.ma.masked]], "mask would be lost"),
        (GivesMasked(), "mask would be lost"),
        (pl.Series([2**53 + 1, None]), "missing"),
        (pl.Series([1.5, None]), "missing"),
        (pl.DataFrame({"a": [1, None]}), "missing"),
        (pd.Series([2**53 + 1, None], dtype="Int64"), "missing"),
        (pd.array([1, None], dtype="Int64"), "missing"),
        (pd.Series([1, None], dtype="int64[pyarrow]"), "missing"),
        (pd.Series([1, None], dtype="category"), "missing"),
    ],
)
def test_what_an_array_would_drop_is_refused(value, cause):
    with pytest.raises(rowcl.Error, match=cause):
        rowcl.top_k(value, 1)
    with pytest.raises(rowcl.Error, match=cause):
        rowcl.where(True, 0.0, value)


@pytest.mark.parametrize("hold", [pl.Series, pd.Series, pd.Index, da.from_array, list])
def test_a_nan_is_not_a_missing_value(hold):
    assert np.isnan(rowcl.gather_rows(hold(np.array([1, np.nan])), [1])).all()
    assert rowcl.gather_rows(hold(np.array([2**53 + 1])), [0]).tolist() == [2**53 + 1]


def test_bools_add_with_an_alpha_of_zero(ctx):
    dst = np.array([False, True])
    assert rowcl.scatter_rows(dst, [0], [True], op="add", alpha=0, ctx=ctx).tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_have_sums_and_means(ctx, dtype):
    x = np.array([1 + 2j, 3 - 1j, 5j], dtype)
    sums = rowcl.span_reduce(x, [0, 1], [2, 1], ctx=ctx)
    assert (sums.dtype, sums.tolist()) == (dtype, [4 + 1j, 0])
    assert rowcl.all_spans(x, 2, "mean", min_width=2, ctx=ctx).tolist() == [2 + 0.5j, 1.5 + 2j]
    assert rowcl.group_reduce(x, [1, 0, 1], weights=[1, 1, 2], ctx=ctx).tolist() == [
        3 - 1j,
        1 + 12j,
    ]
    grad = np.array([1j, 2], dtype)
    assert rowcl.span_reduce_grad(grad, x, [0, 1], [2, 3], ctx=ctx).tolist() == [1j, 2 + 1j, 2]
    assert rowcl.all_spans_grad(grad, x, 2, min_width=2, ctx=ctx).tolist() == [1j, 2 + 1j, 2]
    of_x, of_weights = rowcl.group_reduce_grad(grad, x, [1, 0, 1], weights=[1, 1, 2], ctx=ctx)
    assert (of_x.tolist(), of_weights.tolist()) == ([2, 1j, 4], [2, -1, 0])
    with pytest.raises(ValueError, match="empty must be 0"):
        rowcl.span_reduce(x, [0], [0], empty=1j, ctx=ctx)


@pytest.mark.parametrize("dtype", [np.uint32, np.uint64])
def test_positions_may_be_unsigned(ctx, dtype):
    out = np.zeros(2), np.zeros(2, dtype)
    assert rowcl.top_k([1.0, 5, 3], 2, out=out, ctx=ctx)[1].tolist() == [1, 2]
    assert rowcl.choice(2, 2, p=[0, 1], out=out[1], ctx=ctx).tolist() == [1, 1]
    with pytest.raises(TypeError, match="out has type"):
        rowcl.span_choice([0], [0], 2, out=out[1][None], ctx=ctx)


@pytest.mark.parametrize("large", [np.int64(2**58), np.int64(2**45), np.uint64(2**64 - 1)])
def test_a_huge_id_is_named(ctx, large):
    ids = np.array([5, large], large.dtype)
    for call in rowcl.Groups, lambda ids, ctx: rowcl.group_reduce([1, 2], ids, ctx=ctx):
        with pytest.raises(IndexError, match=rf"ids\[1\] is {large}.*number the keys from 0"):
            call(ids, ctx=ctx)


DATES = np.array(["2020-01-01"], "M8[D]")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: rowcl.span_reduce(DATES, [0], [1]), r"datetime64\[D\].*view\('int64'\)"),
        (lambda: rowcl.copy_rows(DATES, DATES, op="add"), r"datetime64\[D\].*view\('int64'\)"),
        (lambda: rowcl.Groups(["a", "b"]), "<U1.*number keys from 0"),
        (lambda: rowcl.Groups(pd.Series(["a", "b"])), "strings.*number any keys from 0"),
        (lambda: jax.jit(lambda x: rowcl.gather_rows(x, [0]))(np.ones(2)), "pure_callback"),
        (lambda: rowcl.span_bounds(2**63 - 1, 2**63 - 1, min_width=2**63 - 1), "past the limit"),
        (lambda: rowcl.span_bounds(2**63 - 1, 2**63 - 1), "past the limit"),
    ],
)
def test_errors_use_the_callers_terms(call, words):
    with pytest.raises(rowcl.Error, match=words):
        call()


def test_a_max_width_may_be_far_past_the_length():
    assert [each.tolist() for each in rowcl.span_bounds(2, 2**63 - 1)] == [[0, 1, 0], [1, 2, 2]]
