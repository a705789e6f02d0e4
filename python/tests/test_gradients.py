"""What may reach a gradient, and what may not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl

POISON = np.float32([np.nan, np.inf, -np.inf])
KINDS = [(op, None) for op in ("sum", "mean", "max", "min", "logsumexp", "var", "std")]
KINDS += [("sum", "weights"), ("mean", "scores")]


def filled(array, where, values):
    where = where.reshape(where.shape + (1,) * (array.ndim - where.ndim))
    return np.where(where, np.resize(values, array.shape), array).astype(array.dtype)


def assert_poison_changes_nothing(gradients):
    clean, poisoned = (gradients(values) for values in (0, POISON))
    for each in zip(*(np.atleast_1d(*each) for each in (clean, poisoned)), strict=True):
        assert np.isfinite(each[0]).all()
        assert_array_equal(*each)


def pair(gradients):
    return gradients if isinstance(gradients, tuple) else (gradients, gradients)


@pytest.mark.parametrize(("op", "factors"), KINDS)
@pytest.mark.parametrize("indexed", [False, True])
def test_rows_outside_the_spans_reach_no_gradient(ctx, op, factors, indexed):
    random = np.random.default_rng(1)
    # The last three have a gradient of zero, and the one before them is empty.
    starts, ends = [3, 20, 90, 151, 7, 64, 0, 140], [9, 70, 140, 152, 7, 90, 160, 160]
    outside = np.ones(160, bool)
    for start, end in zip(starts[:4], ends[:4], strict=True):
        outside[start:end] = False
    x, grad, by_term = (random.random(shape, np.float32) for shape in ((160, 19), (8, 19), 160))
    grad[5:] = 0
    index = random.permutation(160) if indexed else None

    def gradients(values):
        rows = filled(x, outside[np.argsort(index)] if indexed else outside, values)
        named = {factors: filled(by_term, outside, values)} if factors else {}
        upstream = filled(grad, np.arange(8) == 4, values)
        return pair(
            rowcl.span_reduce_grad(upstream, rows, starts, ends, op, index=index, ctx=ctx, **named)
        )

    assert_poison_changes_nothing(gradients)


@pytest.mark.parametrize(("op", "factors"), [kind for kind in KINDS if kind[1] != "weights"])
def test_padding_reaches_no_gradient_of_all_spans(ctx, op, factors):
    random, lengths = np.random.default_rng(2), np.array([40, 17, 0])
    x, grad, scores = (
        random.random(shape, np.float32) for shape in ((3, 40, 19), (3, 40, 5, 19), (3, 40))
    )
    padding = np.arange(40) >= lengths[:, None]
    unused = np.arange(40)[:, None] + np.arange(5) >= lengths[:, None, None]

    def gradients(values):
        named = {"scores": filled(scores, padding, values)} if factors else {}
        arrays = filled(grad, unused, values), filled(x, padding, values)
        return pair(
            rowcl.all_spans_grad(*arrays, 5, op, layout="padded", lengths=lengths, ctx=ctx, **named)
        )

    assert_poison_changes_nothing(gradients)


def test_rows_outside_the_spans_reach_no_gradient_of_a_softmax(ctx):
    x, grad = np.random.default_rng(3).random((2, 90, 3), np.float32)
    rows, spans = np.arange(90), ([2, 50, 80], [45, 77, 88])
    outside = (rows < 2) | ((rows >= 45) & (rows < 50)) | (rows >= 77)

    def gradients(values):
        softmax = rowcl.span_softmax(filled(x, outside, values), *spans, ctx=ctx)
        upstream = filled(filled(grad, outside, values), rows >= 80, 0)
        return pair(rowcl.span_softmax_grad(upstream, softmax, *spans, ctx=ctx))

    assert_poison_changes_nothing(gradients)


def test_the_weight_of_a_nan_outside_the_span_has_no_gradient(ctx):
    x = np.float32([2, 3, np.nan])
    assert rowcl.span_reduce_grad([1], x, [0], [2], weights=[1] * 3, ctx=ctx)[1].tolist() == [
        2,
        3,
        0,
    ]


def test_a_span_of_minus_infinities_spoils_no_other_spans_gradient(ctx):
    x = np.float32([-np.inf, -np.inf, 0])
    gradient = rowcl.span_reduce_grad([0, 1], x, [0, 2], [2, 3], "logsumexp", ctx=ctx)
    assert gradient.tolist() == [0, 0, 1]


@pytest.mark.parametrize(("dtype", "low"), [("f4", -86.5), ("f4", -87.33), ("f8", -708.39)])
def test_a_softmax_reaches_the_least_normal_number(ctx, dtype, low):
    x = np.array([0, low], dtype)
    assert_allclose(rowcl.span_softmax(x, [0], [2], ctx=ctx), np.exp(x.astype(float)), rtol=1e-6)
