"""Arrays as users hold them."""

import re
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rowcl
from helpers import FORMS, context


class Exported:
    """An array of a library that rowcl knows only through DLPack."""

    def __init__(self, array):
        self.array, self.__dlpack_device__ = array, array.__dlpack_device__

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class EarlyExported(Exported):
    def __dlpack__(self):
        return self.array.__dlpack__()


WRITABLE = {
    "reversed": lambda x, ctx: x[::-1].copy()[::-1],
    "strided": lambda x, ctx: np.repeat(x, 2, axis=-1)[..., ::2],
    "column-major": lambda x, ctx: np.array(x, order="F"),
    **{name: lambda x, ctx, hold=hold: hold(x) for name, hold in FORMS.items()},
    "DLPack": lambda x, ctx: Exported(x.copy()),
    "device": lambda x, ctx: rowcl.to_device(x.T[::-1], ctx=ctx)[::-1].T,
}
READABLE = {
    **WRITABLE,
    "read-only": lambda x, ctx: np.broadcast_to(x, x.shape),
    "read-only DLPack": lambda x, ctx: Exported(np.broadcast_to(x, x.shape)),
    "early DLPack": lambda x, ctx: EarlyExported(x),
    "list": lambda x, ctx: x.tolist(),
}

X = np.arange(1, 36, dtype=np.float32).reshape(7, 5) % 11
MASK, INDEX = X % 3 == 0, np.array([6, 0, 3, 3, 1, 6, 6])


@pytest.mark.parametrize("form", READABLE)
def test_inputs_of_any_form_give_the_result_of_clean_ones(ctx, form):
    x, mask, index = (READABLE[form](each, ctx) for each in (X, MASK, INDEX))
    assert_array_equal(rowcl.where(mask, x, -1, ctx=ctx), np.where(MASK, X, -1))
    assert_array_equal(rowcl.masked_select(x, mask, ctx=ctx), X[MASK])
    assert_array_equal(rowcl.flatnonzero(mask, ctx=ctx), np.flatnonzero(MASK))
    assert_array_equal(rowcl.gather_rows(x, index, ctx=ctx), X[INDEX])
    assert_array_equal(rowcl.RowPlan(index, 7, ctx=ctx).gather([x]), X[INDEX])
    assert_array_equal(
        rowcl.choice(5, 3, False, x, seed=1, ctx=ctx), rowcl.choice(5, 3, False, X, seed=1)
    )
    assert_array_equal(rowcl.Sampler(x, ctx=ctx).draw(9, seed=1), rowcl.choice(5, 9, p=X, seed=1))
    assert_array_equal(rowcl.all_spans(x, 2, min_width=2, ctx=ctx), X[:-1] + X[1:])
    assert_array_equal(
        rowcl.span_reduce(x, [0] * 7, index, ctx=ctx), [X[:end].sum(0) for end in INDEX]
    )


@pytest.mark.parametrize("form", WRITABLE)
def test_outputs_of_any_form_are_written_in_place(ctx, form):
    dst, wanted = WRITABLE[form](X, ctx), X.copy()
    assert rowcl.scatter_rows(dst, INDEX, X, op="add", ctx=ctx) is dst
    np.add.at(wanted, INDEX, X)
    assert rowcl.masked_scatter(dst, MASK, -X, ctx=ctx) is dst
    np.place(wanted, MASK, -X)
    assert rowcl.assign_where(dst, MASK[:, [2]], 0.5, ctx=ctx) is dst
    np.copyto(wanted, 0.5, where=MASK[:, [2]])
    assert_array_equal(getattr(dst, "array", dst), wanted)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (np.int8([1, 2]), 3),
        (np.int8([1, 2]), np.uint8([200, 4])),
        (np.int32([1, 2]), 0.5),
        (np.float16([1, 2]), 0.1),
        (np.float32([1, 2]), np.float64(0.1)),
        (np.float32([1, 2]), 1j),
        ([1, 2], [True, False]),
        (1, 2.5),
    ],
)
def test_types_are_promoted_as_numpy_does(a, b):
    assert_array_equal(rowcl.where([2, 0], a, b), np.where([2, 0], a, b), strict=True)


def test_empty_arrays_give_empty_results(ctx):
    nothing = np.zeros((0, 5), np.float32)
    assert rowcl.where(np.zeros((0, 1), bool), nothing, 1, ctx=ctx).shape == (0, 5)
    assert rowcl.gather_rows(X, [], ctx=ctx).shape == (0, 5)
    assert rowcl.masked_select(X, False, ctx=ctx).shape == (0,)
    assert rowcl.permutation(0, ctx=ctx).shape == (0,)
    assert rowcl.all_spans(nothing, 3, ctx=ctx).shape == (0, 5)
    assert_array_equal(rowcl.span_reduce(nothing, [0], [0], empty=7, ctx=ctx), np.full((1, 5), 7))


@pytest.mark.parametrize(
    ("kind", "text", "call"),
    [
        (ValueError, r"\(7, 1\)", lambda: rowcl.where(MASK[:, 0], X, X)),
        (IndexError, r"index\[1\] is 7", lambda: rowcl.gather_rows(X, [0, 7])),
        (
            IndexError,
            "18446744073709551615",
            lambda: rowcl.gather_rows(X, np.uint64([2**64 - 1]), negative="wrap"),
        ),
        (TypeError, "must hold integers", lambda: rowcl.gather_rows(X, [0.5])),
        (ValueError, "out must be given", lambda: rowcl.gather_rows(X, [0], op="add")),
        (ValueError, "'copy' or 'add' or 'mul'", lambda: rowcl.gather_rows(X, [0], op="max")),
        (ValueError, "read-only", lambda: rowcl.assign_where(np.broadcast_to(X, X.shape), True, 0)),
        (TypeError, "must be an array", lambda: rowcl.assign_where([1], True, 0)),
        (TypeError, "cannot be assigned", lambda: rowcl.assign_where(INDEX.copy(), True, 0.5)),
        (ValueError, "does not fit", lambda: rowcl.assign_where(np.int8([0]), True, 300)),
        (TypeError, "does not take", lambda: rowcl.gather_rows([None], [0])),
        (TypeError, "mask would be lost", lambda: rowcl.to_device(np.ma.array(X))),
        (ValueError, "rank 8", lambda: rowcl.to_device(np.zeros((1,) * 9))),
        (ValueError, "stream is -1", lambda: rowcl.choice(5, 1, stream=-1)),
        (MemoryError, "no memory", lambda: rowcl.permutation(2**55)),
        (RuntimeError, "matches no device", lambda: rowcl.Context("no such device")),
    ],
)
def test_errors_are_of_the_kind_that_numpy_raises_and_name_the_cause(kind, text, call):
    with pytest.raises(kind, match=text) as caught:
        call()
    assert isinstance(caught.value, rowcl.Error)


@pytest.mark.parametrize("profile", ["gpu", "host"])
def test_an_asynchronous_fault_is_raised_once_by_the_next_read(profile):
    ctx = context(profile, asynchronous=True)
    x, index = rowcl.to_device(X, ctx=ctx), rowcl.to_device([9], ctx=ctx)
    rowcl.gather_rows(x, index)
    with pytest.raises(IndexError, match="an earlier gather_rows"):
        x.numpy()
    assert_array_equal(x.numpy(), X)


@pytest.mark.parametrize("dtype", ["Int64", "Float32", "boolean"])
def test_a_missing_value_in_a_mask_is_not_taken_for_true(dtype):
    for hold in (pd.array, pd.Series):
        with pytest.raises(rowcl.Error, match="mask"):
            rowcl.masked_select([4, 5, 6], hold([0, None, 1], dtype=dtype))
        assert rowcl.masked_select([4, 5, 6], hold([0, 0, 1], dtype=dtype)).tolist() == [6]
    assert rowcl.masked_select([4, 5], np.array([0, np.nan])).tolist() == [5]


@pytest.mark.parametrize("form", ["byte-swapped", "unaligned", "record"])
@pytest.mark.parametrize("negative", ["wrap", "skip", "zero"])
def test_a_few_rows_of_an_array_that_needs_converting_are_all_that_is_converted(form, negative):
    table = np.arange(10**6, dtype=np.float32).reshape(1000, 1000)
    held, out, wanted = WRITABLE[form](table, None), np.ones((3, 1000)), np.ones((3, 1000))
    tracemalloc.start()
    rowcl.gather_rows(held, [999, -2, 5], out=out, alpha=2, negative=negative)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    rowcl.gather_rows(table.astype(float), [999, -2, 5], out=wanted, alpha=2, negative=negative)
    assert_array_equal(out, wanted)
    assert peak < table.nbytes / 10
    with pytest.raises(IndexError, match=r"index\[1\] is 1000"):
        rowcl.gather_rows(held, [0, 1000])


def test_an_array_in_place_of_n_is_drawn_from():
    assert_array_equal(rowcl.choice(X, 4, False, seed=1), X[rowcl.choice(7, 4, False, seed=1)])
    assert_array_equal(rowcl.permutation([5, 7, 9], seed=1), 5 + 2 * rowcl.permutation(3, seed=1))


PAIR = rowcl.RowPlan([(0, 0), (1, 0)], [7, 7])


@pytest.mark.parametrize(
    "call",
    [
        lambda: rowcl.span_reduce(X.astype(complex), [0], [2], "max"),
        lambda: rowcl.span_reduce(X, 0, 2),
        lambda: rowcl.span_reduce(X, [0], [2, 3]),
        lambda: rowcl.span_reduce(INDEX, [0], [2], "max", weights=INDEX),
        lambda: rowcl.span_reduce_grad(INDEX, INDEX, INDEX, INDEX, "mean"),
        lambda: rowcl.span_reduce_grad(X, X, [0], [1]),
        lambda: rowcl.span_reduce_grad(1.0, 1.0, [0], [1]),
        lambda: rowcl.all_spans(MASK, 2, "mean", axis=2),
        lambda: rowcl.all_spans_grad(MASK, MASK, 1, "mean"),
        lambda: rowcl.gather_rows(5, [0]),
        lambda: rowcl.gather_rows(MASK, [0], alpha=2),
        lambda: rowcl.where([True, False], X, X),
        lambda: rowcl.choice(5, 1, p=X, rows=2),
        lambda: rowcl.permutation(5, count=6),
        lambda: PAIR.gather([X, X[:, :2]]),
        lambda: PAIR.gather([MASK, MASK], alpha=2),
        lambda: PAIR.scatter([Y := X.copy(), Y], X[:2]),
    ],
)
def test_no_error_blames_an_argument_that_was_left_out(call):
    with pytest.raises(rowcl.Error) as caught:
        call()
    assert not re.search(r"\b(out|empty|start|count)\b|dsts and dsts", str(caught.value))
