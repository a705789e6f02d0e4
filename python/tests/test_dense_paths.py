"""A CPU's paths for dense data give the general path's bits, for every type, width and op.

test_paths.py has one job for each path. These are drawn at random, around the sizes at which a
kernel changes what it does: a vector, a block of 32 terms, a window of 256, and a node of 1,024.
"""

import functools

import numpy as np
import pytest

import paths
import rowcl
from helpers import context

TYPES = ["f4", "f8", "f2", "i8", "i4", "u1"]
WIDTHS = [1, 1, 1, 2, 3, 4, 5, 8, 13, 16, 17, 40, 64, 65, 150]
FORCED = (
    "accumulators,column_lanes,column_any_order,dense_spans,column_grad,owner_grad,dense_grad,"
    "dense_dots,shared_weights,short_lists"
)


@functools.cache
def contexts():
    return [paths.context(forced, ROWCL_DEVICE="host") for forced in (FORCED, "general")]


def bits(result):
    """Devices need not agree on which NaN they give."""
    arrays = [np.asarray(each) for each in (result if isinstance(result, tuple) else [result])]
    return [np.where(each != each, each.dtype.type(7), each).tobytes() for each in arrays]


def assert_alike(taken, function, *arguments, **options):
    fast, general = contexts()
    ours, theirs = (function(*arguments, **options, ctx=ctx) for ctx in (fast, general))
    assert bits(ours) == bits(theirs)
    taken.update(fast._paths_taken())


def numbers(random, shape, dtype):
    if np.dtype(dtype).kind != "f":
        limits = np.iinfo(dtype)
        return random.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    x = random.standard_normal(shape).astype(dtype)
    odd = [[0.0, -0.0], [np.nan, np.inf, -np.inf, 0.0, -0.0]][random.integers(2)]
    share = random.choice([0, 0.001, 0.3, 1])
    return np.where(random.random(shape) < share, random.choice(odd, shape).astype(dtype), x)


def draw(random, types=TYPES):
    """Terms, and a number of spans or groups for them."""
    width = random.choice(WIDTHS)
    rows = int(random.choice([1, 15, 33, 700, 5000, 80_000 // width + 1]))
    x = numbers(random, (rows + 1, width + 1), random.choice(types))
    x = x[1:, 1:] if random.random() < 0.2 else x[1:, 1:].copy()
    return x, int(random.choice([1, 2, 40, rows // 3 + 1]))


def spans(random, length, count):
    edges = random.integers(length + 1, size=count + 1).astype(random.choice(["i4", "i8"]))
    if random.random() < 0.7:
        edges.sort()
    return edges[:-1][:300], edges[1:][:300]


def scattered(old, *arguments, **options):
    return rowcl.scatter_rows(old.copy(), *arguments, **options)


def reduced_into(old, step, *arguments, **options):
    out = old.copy()
    rowcl.span_reduce(*arguments, out=out[:, ::step], **options)
    return out


def test_spans():
    taken = set()
    for seed in range(600):
        random = np.random.default_rng(seed)
        x, count = draw(random)
        op = random.choice(["sum", "sum", "mean", "max", "min", "logsumexp"])
        options = {"empty": 3} if random.random() < 0.2 else {}
        if random.random() < 0.4:
            options["index"] = random.integers(len(x), size=len(x)).astype(
                random.choice(["i4", "i8"])
            )
        if op in ("sum", "mean") and random.random() < 0.4:
            options["weights"] = numbers(random, len(x), random.choice([x.dtype, "f4"]))
        bounds = spans(random, len(x), count)
        assert_alike(taken, rowcl.span_reduce, x, *bounds, op, **options)
    assert taken == {"column_lanes", "column_any_order", "dense_spans"}


def test_spans_into_an_output_of_any_type_and_layout():
    taken = set()
    for seed in range(200):
        random = np.random.default_rng(seed)
        x, count = draw(random, ["f4", "f8", "f2"])
        bounds = spans(random, len(x), count)
        step = random.integers(1, 3)
        old = numbers(random, (len(bounds[0]), x.shape[1] * step), random.choice([x.dtype, "f4"]))
        options = {"accumulate": random.random() < 0.5, "alpha": random.choice([1, -0.3])}
        assert_alike(taken, reduced_into, old, step, x, *bounds, **options)
    assert taken >= {"column_lanes", "dense_spans"}


@pytest.mark.parametrize("op", ["sum", "logsumexp"])
def test_a_column_with_every_level_of_the_tree(op):
    x = np.random.default_rng(0).standard_normal(1_200_000, "f4")
    ends = np.array([1024, 1025, 1056, 32 * 1024, 33 * 1024 + 70, 1024**2, len(x)])
    taken = set()
    assert_alike(taken, rowcl.span_reduce, x, ends * 0, ends, op)
    assert_alike(taken, rowcl.span_reduce_grad, x[:7], x, ends * 0, ends, op)
    assert "column_lanes" in taken


def test_groups_and_scatters():
    taken = set()
    for seed in range(400):
        random = np.random.default_rng(seed)
        x, count = draw(random)
        op = random.choice(["sum", "mean", "max", "min"])
        ids = random.integers(-1, count, size=len(x)).astype(random.choice(["i4", "i8"]))
        x, axis = (x.T.copy(), 1) if random.random() < 0.2 else (x, 0)
        options = {"count": count, "axis": axis, "negative": "skip"}
        options |= {"empty": 3} if random.random() < 0.2 else {}
        assert_alike(taken, rowcl.group_reduce, x, ids, op, **options)

        shape = [count if each == axis else x.shape[each] for each in range(2)]
        old = numbers(random, shape, "f8" if op == "mean" else x.dtype)
        options = {"op": op.replace("sum", "add"), "axis": axis}
        options["negative"] = random.choice(["skip", "wrap"])
        assert_alike(taken, scattered, old, ids, x, **options)
    assert "accumulators" in taken


def test_messages_in_both_passes():
    taken = set()
    for seed in range(300):
        random = np.random.default_rng(seed)
        dtype = random.choice(["f4", "f8", "f2"])
        heads, width = random.choice([1, 2, 7, 16, 40]), random.choice([1, 1, 2, 5, 8, 17, 48])
        rows, count, terms = (int(random.choice([1, 3, 50, 2500])) for _ in range(3))
        x = numbers(random, (rows, heads, width), dtype)
        grad = numbers(random, (count, heads, width), dtype)
        ids = random.integers(-1, count, size=terms)
        weights = numbers(random, [(terms,), (terms, heads)][random.integers(2)], dtype)
        options = {"index": random.integers(rows, size=terms), "negative": "skip"}
        if random.random() < 0.3:
            x = x[options.pop("index")]
        if random.random() < 0.8:
            options["weights"] = weights
        op = random.choice(["sum", "sum", "mean"])
        assert_alike(taken, rowcl.group_reduce, x, ids, op, count=count, **options)
        assert_alike(taken, rowcl.group_reduce_grad, grad, x, ids, op, **options)
    assert taken >= {"dense_spans", "dense_grad", "dense_dots"}


def test_top_k_of_short_lists():
    taken = set()
    for seed in range(300):
        random = np.random.default_rng(seed)
        dtype = random.choice(TYPES)
        longest = 3072 if np.dtype(dtype).itemsize == 8 else 4096
        n = int(random.choice([1, 3, 16, 17, 40, 257, 1000, longest]))
        x = numbers(random, (int(random.integers(1, 40)), n), dtype)
        if random.random() < 0.2:
            # The best then lie in few lanes, so that nearly all are candidates.
            x[:, np.arange(n) % 16 > 1] = 0
        k = int(min(random.choice([1, 2, 9, 40, 96]), n))
        largest = bool(random.integers(2))
        assert_alike(taken, rowcl.top_k, x, k, largest=largest)
    assert taken == {"short_lists"}


def test_gradients_over_spans_that_ascend():
    taken = set()
    for seed in range(200):
        random = np.random.default_rng(seed)
        x, count = draw(random, ["f4", "f8", "f2"])
        edges = np.sort(random.integers(len(x) + 1, size=2 * count))
        bounds = (edges[::2], edges[1::2]) if seed % 2 else (edges[:-1], edges[1:])
        grad = numbers(random, (len(bounds[0]), x.shape[1]), x.dtype)
        op = random.choice(["logsumexp", "var", "std", "prod"])
        assert_alike(taken, rowcl.span_reduce_grad, grad, x, *bounds, op)
    assert taken >= {"column_grad", "owner_grad"}


def test_draws_from_overlapping_spans_of_weights_of_any_size():
    taken = set()
    for seed in range(100):
        random = np.random.default_rng(seed)
        dtype = np.dtype(random.choice(["f2", "f4", "f8"]))
        length = int(random.choice([5, 700, 30_000]))
        limits = np.finfo(dtype)
        exponents = np.sort(random.integers(limits.minexp - limits.nmant, limits.maxexp - 1, 2))
        exponents = random.integers(*exponents, size=length, endpoint=True)
        p = np.ldexp(random.random(length), np.sort(exponents) if seed % 2 else exponents).astype(
            dtype
        )
        p[random.random(length) < random.choice([0, 0.5, 0.999])] = 0
        starts, ends = random.integers(length + 1, size=(2, 60))
        assert_alike(taken, rowcl.span_choice, starts, ends, 5, p=p, seed=seed)
    assert taken == {"shared_weights"}


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_shared_weights_name_the_first_bad_one_that_is_in_a_span(bad):
    p = np.ones(30_000, "f4")
    p[[5, 17_000, 21_000]] = bad
    starts, ends = np.array([18_000, 6]), np.array([30_000, 29_000])
    with pytest.raises(rowcl.Error, match=r"p\[17000\]"):
        rowcl.span_choice(starts, ends, 1, p=p, seed=0, ctx=contexts()[0])


@pytest.mark.parametrize("dtype", ["u1", "i1", "i2", "u4", "f2"])
def test_updates_of_narrow_types(dtype):
    random = np.random.default_rng(0)
    old, x = numbers(random, (2, 9, 101), dtype)
    with np.errstate(all="ignore"):
        for op, wanted in ("add", old + x), ("mul", old * x):
            out = rowcl.copy_rows(old.copy()[:, 1:], x[:, 1:], op=op, ctx=contexts()[0])
            assert bits(out) == bits(wanted[:, 1:])


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "i8"])
def test_gathers_of_every_short_width_in_both_layouts(dtype):
    random = np.random.default_rng(0)
    for width in [*range(1, 70), 127, 128, 129, 256, 257, 513, 2048, 2049]:
        x, index = numbers(random, (50, width), dtype), random.integers(-50, 50, size=300)
        for out in np.empty((300, width), dtype), np.empty((300, width), dtype, order="F"):
            rowcl.gather_rows(x, index, negative="wrap", out=out, ctx=contexts()[0])
            assert (out == x[index]).all()


@pytest.mark.parametrize("kind", ["host", "gpu"])
def test_a_softmax_with_far_more_groups_than_terms(kind):
    random = np.random.default_rng(0)
    x, ids = random.standard_normal((500, 3), "f4"), random.integers(-1, 40, size=500)
    dense, sparse = (
        rowcl.group_softmax(x, each, negative="skip", ctx=context(kind))
        for each in (ids, ids << 20)
    )
    assert bits(dense) == bits(sparse)
