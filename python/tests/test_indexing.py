"""Indexing and types against NumPy, on seeded random cases."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl
from helpers import ROOT

MOVED = ["f4", "?", "c16", "M8[ms]", "U3", [("a", "u1"), ("b", "f4")]]


def scrambled(random, array):
    """The same values, with the axes in any order and direction in memory."""
    order, steps = random.permutation(array.ndim), random.choice([1, 1, -1], array.ndim)
    flips = (*(slice(None, None, step) for step in steps), ...)
    return array[flips].transpose(order).copy().transpose(np.argsort(order))[flips]


def cases(dtype, count=60):
    """Gives a maker of arrays, an array, and one of its axes as given and as counted."""
    random = np.random.default_rng(0)

    def make(shape, low=0, high=99, dtype=dtype):
        return scrambled(random, np.asarray(random.integers(low, high, shape)).astype(dtype))

    for _ in range(count):
        x = make(random.integers(1, 6, random.integers(1, 5)))
        axis = int(random.integers(-x.ndim, x.ndim))
        yield random, make, x, axis, axis % x.ndim


@pytest.mark.parametrize("dtype", MOVED)
def test_gather_and_scatter_take_any_axis_and_any_index(ctx, dtype):
    for random, make, x, axis, number in cases(dtype):
        index = make(
            random.integers(4, size=random.integers(4)), -x.shape[axis], x.shape[axis], "i8"
        )
        wanted = np.asarray(np.take(x, index, axis), x.dtype)
        assert_array_equal(
            rowcl.gather_rows(x, index, axis=axis, negative="wrap", ctx=ctx), wanted, strict=True
        )
        out = rowcl.gather_rows(
            x, index, axis=axis, negative="wrap", out=make(wanted.shape), ctx=ctx
        )
        assert_array_equal(out, wanted)
        src, wanted = make(wanted.shape), x.copy()
        wanted[(slice(None),) * number + (index.copy(), ...)] = src.copy()
        assert_array_equal(
            rowcl.scatter_rows(x, index, src, axis=axis, negative="wrap", ctx=ctx), wanted
        )


@pytest.mark.parametrize("dtype", MOVED)
def test_elements_along_an_axis_and_masks(ctx, dtype):
    for random, make, x, axis, number in cases(dtype):
        shape = [random.choice([1, each]) for each in x.shape]
        shape[axis] = random.choice([0, 1, 3, 40])
        index = make(shape, -x.shape[axis], x.shape[axis], "i4")
        wanted = np.take_along_axis(x, index, axis)
        assert_array_equal(rowcl.take_along_axis(x, index, axis, ctx=ctx), wanted, strict=True)
        mask, full = make(x.shape[axis], 0, 2, "?"), make(x.shape, 0, 2, "?")
        assert_array_equal(
            rowcl.compress(mask, x, axis, ctx=ctx), np.compress(mask, x, axis), strict=True
        )
        assert_array_equal(rowcl.masked_select(x, full, ctx=ctx), x[full], strict=True)
        assert_array_equal(rowcl.where(full, x, x[:1], ctx=ctx), np.where(full, x, x[:1]))
        src, wanted = make(wanted.shape), x.copy()
        for i in range(index.shape[number]):
            np.put_along_axis(wanted, index.take([i], axis), src.take([i], axis), axis)
        assert_array_equal(rowcl.put_along_axis(x, index, src, axis, ctx=ctx), wanted)


@pytest.mark.parametrize("dtype", ["f4", "?", "i1", "u2", "u8"])
@pytest.mark.parametrize(
    ("op", "join"), [("sum", np.add), ("max", np.maximum), ("min", np.minimum)]
)
def test_scatters_reduce_as_ufuncs_do(ctx, dtype, op, join):
    for _, make, x, axis, number in cases(dtype, 10):
        index = make((2, 3), 0, x.shape[axis], "i8")
        src, wanted = make(np.take(x, index, axis).shape, -9), x.copy()
        join.at(wanted, (slice(None),) * number + (index,), src)
        assert_array_equal(rowcl.scatter_rows(x, index, src, axis=axis, op=op, ctx=ctx), wanted)
        index, places = make(x.shape, 0, x.shape[axis], "i8"), list(np.indices(x.shape))
        places[axis] = index
        join.at(wanted, tuple(places), x.copy())
        assert_array_equal(rowcl.put_along_axis(x, index, x, axis, op=op, ctx=ctx), wanted)


@pytest.mark.parametrize("dtype", ["f4", "?", "i1", "u1", "i2", "u4", "i8", "u8"])
@pytest.mark.parametrize("op", ["sum", "mean", "max", "min", "var"])
def test_spans_reduce_along_any_axis_in_the_types_of_numpy(ctx, dtype, op):
    for _, make, model, axis, _ in cases(dtype, 8):
        x = make(model.shape, -2 * (op != "var" or dtype != "u8"), 9)
        starts, ends = rowcl.span_bounds(x.shape[axis], 3)
        wanted = np.stack(
            [
                getattr(x.take(range(a, b), axis), op)(axis)
                for a, b in zip(starts, ends, strict=True)
            ],
            axis,
        )
        for got in (
            rowcl.span_reduce(x, starts, ends, op, axis=axis, ctx=ctx),
            rowcl.all_spans(x, 3, op, axis=axis, ctx=ctx),
        ):
            assert_allclose(got, wanted, rtol=1e-6 * (got.dtype.kind == "f"), strict=True)


def test_what_a_newcomer_tries_first(ctx):
    table, x = np.arange(8).reshape(4, 2), [[3, 6, 9], [2, 4, 8]]
    assert rowcl.span_reduce([True, False, True, True, True], [0, 2], [2, 5], ctx=ctx).tolist() == [
        1,
        3,
    ]
    assert rowcl.gather_rows(table, [[3, 0], [1, 1]], ctx=ctx).shape == (2, 2, 2)
    assert rowcl.gather_rows(table, 2, ctx=ctx).tolist() == [4, 5]
    assert rowcl.take_along_axis(x, [[-1], [0]], 1, ctx=ctx).tolist() == [[9], [2]]
    with pytest.raises(IndexError, match=r"index\[0, 0\] is 4"):
        rowcl.take_along_axis(x, [[4], [0]], 1, ctx=ctx)
    with pytest.raises(TypeError, match="no arithmetic"):
        rowcl.scatter_rows(np.zeros(2, "m8[s]"), [0], 1, op="add", ctx=ctx)


def test_choice_takes_populations_shapes_and_generators():
    flat, names = rowcl.choice(3, 6, seed=1), np.array(["cat", "dog", "eel"])
    assert_array_equal(rowcl.choice([10, 20, 30], (2, 3), seed=1), 10 + 10 * flat.reshape(2, 3))
    assert rowcl.choice(3, seed=1) == flat[0]
    assert rowcl.choice(names.tolist(), seed=1) == names[flat[0]]
    assert rowcl.Sampler([1, 2]).draw((2, 3)).shape == rowcl.permutation(names, rows=2).shape
    assert_array_equal(rowcl.choice(99, 9, seed=-1), rowcl.choice(99, 9, seed=2**64 - 1))
    ours, theirs = np.random.default_rng(0), np.random.default_rng(0)
    for _ in range(2):
        seed = int(theirs.integers(2**64, dtype=np.uint64))
        assert_array_equal(rowcl.choice(names, 9, seed=ours), rowcl.choice(names, 9, seed=seed))


@pytest.mark.parametrize("dtype", ["f4", "M8[ms]", "U3"])
def test_device_arrays_reshape_and_transpose_as_numpy_does(ctx, dtype):
    for random, _, x, _, _ in cases(dtype, 30):
        order, shape = random.permutation(x.ndim), [*random.permutation(x.shape)[1:], 1, -1]
        ours = rowcl.to_device(x, ctx=ctx)
        assert_array_equal(
            ours.transpose(order).reshape(shape).numpy(),
            x.transpose(order).reshape(shape),
            strict=True,
        )
        rowcl.copy_rows(ours.reshape(shape), np.zeros((), x.dtype))
        assert_array_equal(ours.numpy(), np.zeros_like(x))


def made_objects(ctx):
    p = np.float32([1, 0, 3])
    made = (
        rowcl.Sampler(p, ctx=ctx),
        rowcl.RowPlan([2, -1], 3, negative="zero", ctx=ctx),
        rowcl.to_device(p, ctx=ctx)[::-1],
        rowcl.Groups([1, -1, 0, 1], 3, negative="skip", ctx=ctx),
    )
    p[:] = 7
    return made


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda each: pickle.loads(pickle.dumps(each))])
def test_samplers_plans_arrays_and_groups_can_be_copied_and_pickled(ctx, clone):
    stored = [
        pickle.loads(path.read_bytes()) for path in ROOT.glob("tests/consumers/frozen/*/*.pickle")
    ]
    assert {len(each) for each in stored} == {3, 4}
    for sampler, plan, array, *groups in (clone(made_objects(ctx)), *stored):
        assert_array_equal(sampler.draw(50, seed=1), rowcl.choice(3, 50, p=[1, 0, 3], seed=1))
        assert plan.gather([np.arange(3)]).tolist() == [2, 0]
        assert array.numpy().tolist() == [3, 0, 1]
        for each in groups:
            assert rowcl.group_reduce([1, 2, 4, 8], each).tolist() == [4, 9, 0]


def test_a_pickle_from_a_later_release_is_refused():
    restore, (version, *rest) = rowcl.Sampler([1]).__reduce__()
    with pytest.raises(ValueError, match="needs a later rowcl"):
        restore(version + 1, *rest)
