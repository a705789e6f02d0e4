"""Every type, in every form that NumPy has it, converted only where a job touches it."""

import itertools
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rowcl
from helpers import FORMS, python

REAL = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"]
NUMBERS = [*REAL, "c8", "c16"]


def test_every_pair_of_types_is_promoted_as_numpy_does():
    arrays = [np.array([1, 0], each) for each in NUMBERS]
    for a, b in itertools.product(arrays, [*arrays, True, 3, 0.5, 2j]):
        assert_array_equal(rowcl.where([1, 0], a, b), np.where([1, 0], a, b), strict=True)
        assert_array_equal(rowcl.where([1, 0], b, a), np.where([1, 0], b, a), strict=True)


def test_sums_of_i32_do_not_wrap_unless_out_asks_for_it(ctx):
    x = np.int32([1.5e9, 1.5e9])
    assert_array_equal(rowcl.span_reduce(x, [0], [2], ctx=ctx), [3 * 10**9], strict=True)
    assert rowcl.all_spans(rowcl.to_device(x, ctx=ctx), 2, min_width=2).numpy() == 3e9
    assert rowcl.span_reduce(x, [0], [2], out=np.int32([0]), ctx=ctx) == -1_294_967_296


def test_lists_and_numbers_take_the_work_type(ctx):
    assert rowcl.span_reduce(np.float16([0.01]), [0], [1], weights=[1e6], ctx=ctx) == 10_000
    assert rowcl.span_reduce(np.float64([1]), [0], [1], weights=[0.1], ctx=ctx) == 0.1
    assert rowcl.copy_rows(np.float16([-60_000]), 70_000, op="add", ctx=ctx) == 10_000


def test_the_gradient_of_scores_stays_wide_until_the_end(ctx):
    x, upstream = np.float16([[2], [2.0078]]).repeat(2048, 1), np.full((1, 2048), 20, np.float16)
    _, of_scores = rowcl.span_reduce_grad(
        upstream, x, [0], [2], "mean", scores=np.float16([0, 0]), ctx=ctx
    )
    assert_array_equal(of_scores, np.float16([-80, 80]), strict=True)


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("f64.*i32", lambda: rowcl.span_reduce([0.5], [0], [1], out=np.int32([0]))),
        (
            "f32.*i64",
            lambda: rowcl.span_reduce([1], [0], [1], weights=np.ones(1, "f4"), out=np.int64([0])),
        ),
        ("i64.*u8", lambda: rowcl.copy_rows(np.uint8([0]), np.int64([1]))),
        ("f64.*i16", lambda: rowcl.copy_rows(np.int16([0]), 1, alpha=0.5)),
        ("c128.*f64", lambda: rowcl.gather_rows(np.array([1j]), [0], out=np.zeros(1))),
        ("u64.*i64", lambda: rowcl.scatter_rows(np.int64([0]), [0], np.uint64([1]), op="max")),
    ],
)
def test_a_conversion_that_makes_no_sense_names_both_types(text, call):
    with pytest.raises(rowcl.Error, match=text):
        call()


def every_result(hold, dtype, ctx):
    """Of each operation, with all its inputs and outputs in one form."""
    x, index = hold((np.arange(1, 121).reshape(6, 20) % 7).astype(dtype)), hold(np.int32([5, 0, 5]))
    spans, mask = (
        [hold(np.int64(each)) for each in ([0, 3], [3, 6])],
        hold(np.float32([0, 2, 0, 1, 1, 0])),
    )
    along, p = hold(np.int16(np.arange(12).reshape(6, 2))), x[0]

    def room(*shape, dtype=dtype):
        return hold(np.ones(shape, dtype))

    on = {"ctx": ctx}
    yield rowcl.where(mask[:, None], x, x[0], out=room(6, 20), **on)
    yield rowcl.masked_select(x, mask[:, None], **on)
    yield rowcl.masked_scatter(room(6, 20), mask[:, None], x, **on)
    yield rowcl.compress(mask, x, 0, out=room(3, 20), **on)
    yield rowcl.gather_rows(x, index, **on)
    yield rowcl.gather_rows(x, index, out=room(3, 20), op="add", **on)
    yield rowcl.take_along_axis(x, along, 1, out=room(6, 2), **on)
    plan = rowcl.RowPlan(index, 6, **on)
    yield plan.gather([x])
    for op in "copy", "add":
        yield rowcl.scatter_rows(room(6, 20), index, x[:3], op=op, **on)
        yield rowcl.put_along_axis(room(6, 20), along, x[:, :2], 1, op=op, **on)
        yield plan.scatter(room(6, 20), x[:3], op=op)
    if x.dtype.kind == "c":
        return
    yield from rowcl.top_k(x, 3, out=(room(6, 3), room(6, 3, dtype="i4")), **on)
    yield rowcl.choice(20, 4, False, p, seed=1, out=room(4, dtype="i8"), **on)
    yield rowcl.Sampler(p, **on).draw(4, seed=1, out=room(4, dtype="i4"))
    yield rowcl.span_choice(*spans, 2, p=p, seed=1, out=room(2, 2, dtype="i8"), **on)
    yield rowcl.sample_logits(
        x[:3], top_k=index, top_p=mask[3], seed=index, out=room(3, dtype="i8"), **on
    )
    for op in "sum", "max":
        yield rowcl.span_reduce(x, *spans, op, out=room(2, 20), **on)
        yield rowcl.all_spans(x, 2, op, lengths=index[0], out=room(11, 20), **on)
        yield rowcl.span_reduce_grad(x[:2], x, *spans, op, **on)
        yield rowcl.all_spans_grad(x[:5], x, 2, op, min_width=2, **on)
    yield rowcl.span_reduce(x, [0], [3], index=index, weights=p[:3], **on)
    yield rowcl.span_reduce(x, *spans, "mean", scores=p[:6], **on)
    yield rowcl.span_softmax(x, *spans, out=room(6, 20, dtype="f4"), **on)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", ["i2", "u8", "f2", "f4", "f8", "c8"])
def test_the_form_of_an_array_changes_no_result(ctx, form, dtype):
    for ours, wanted in zip(
        every_result(FORMS[form], dtype, ctx), every_result(np.copy, dtype, None), strict=True
    ):
        assert_array_equal(ours, wanted)


def test_swapping_bytes_keeps_every_bit(ctx):
    bits = np.uint32([0x7F800001, 0xFFC12345, 1, 0x80000000])
    swapped = bits.byteswap().view(np.dtype("f4").newbyteorder())
    assert_array_equal(rowcl.gather_rows(swapped, range(4), ctx=ctx).view("u4"), bits)


@pytest.mark.parametrize("form", [None, *FORMS])
def test_threads_that_add_to_different_rows_lose_nothing(ctx, form):
    totals = FORMS.get(form, np.copy)(np.zeros((2, 3000), np.int16))

    def add(row):
        for _ in range(50):
            rowcl.scatter_rows(totals, [row], 1, op="add", ctx=ctx)

    threads = [threading.Thread(target=add, args=(row,)) for row in range(2)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert (totals == 50).all()


HUGE = """
import ctypes, mmap, numpy as np, rowcl

# Any touch outside the named rows is a crash.
rows, named, page = 1 << 20, [3, 900_000, 17, 3, 5], mmap.PAGESIZE
memory = mmap.mmap(-1, rows * page + page, mmap.MAP_PRIVATE | 0x4000)
start = np.frombuffer(memory, np.uint8).ctypes.data
protect = ctypes.CDLL(None).mprotect
protect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
assert not protect(start, len(memory), 0)
for row in named:
    assert not protect(start + row * page, page, 3)
for dtype, offset in ("i1", 0), ("?", 0), (">f4", 0), ("f8", 1), ("f4", 0):
    size = np.dtype(dtype).itemsize
    table = np.ndarray((rows, 4, 6), dtype, memory, offset, (page, 10 * size, size))
    table[named] = 1
    assert (rowcl.span_reduce(table, [0], [5], axis=0, index=named) == 5).all()
    assert (rowcl.span_reduce(table, [3], [4], "mean", axis=0) == 1).all()
    assert (rowcl.gather_rows(table, named, out=np.zeros((5, 4, 6))) == 1).all()
    assert (rowcl.take_along_axis(table, np.reshape(named, (5, 1, 1)), 0) == 1).all()
    assert (rowcl.RowPlan(named, rows).gather(table) == 1).all()
    rowcl.scatter_rows(table, named, False, op="min")
    assert not table[named].any()
"""


def test_five_rows_of_a_huge_table_are_all_that_is_touched():
    run = python("-c", HUGE)
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    "function", ["span_reduce", "all_spans", "span_reduce_grad", "permutation"]
)
def test_an_error_names_the_function_that_was_called(function):
    x = np.ones(3)
    arguments, named = {
        "span_reduce": ((x, [0], [1]), {"index": [9]}),
        "all_spans": ((x, 2, "mean"), {"scores": x[:2]}),
        "span_reduce_grad": (([1], x, [0], [9]), {"weights": x}),
        "permutation": ((x,), {"count": 9}),
    }[function]
    with pytest.raises(rowcl.Error, match=f"^{function}: "):
        getattr(rowcl, function)(*arguments, **named)
