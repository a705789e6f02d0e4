"""The error bounds of docs/reproducibility.md, against f64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl

BOUND = 2e-5
STARTS, ENDS = [0, 5, 77, 1000], [300_000, 6, 140, 200_001]
RANDOM = np.random.default_rng(0)
NOISE = RANDOM.normal(size=ENDS[0])
SHAPES = {
    "noise": NOISE,
    "far from zero": 1e6 + NOISE,
    "rising": np.linspace(-9, 9, ENDS[0]),
    "an outlier first": np.r_[-60, NOISE[1:]],
    "wide": 1e4 * NOISE,
}


def softmax(x):
    weights = np.exp(x - x.max(0))
    return weights / weights.sum(0)


def each_span(x):
    return [x[start:end].astype(float) for start, end in zip(STARTS, ENDS, strict=True)]


@pytest.mark.parametrize("shape", SHAPES)
def test_f32_results_stay_within_their_bounds(ctx, shape):
    x, values = SHAPES[shape].astype(np.float32), np.float32(NOISE[::-1])
    reduced = [rowcl.span_reduce(x, STARTS, ENDS, op, ctx=ctx) for op in ("logsumexp", "var")]
    pooled = rowcl.span_reduce(values, STARTS, ENDS, "mean", scores=x, ctx=ctx)
    for terms, own, log, var, mean in zip(
        each_span(x), each_span(values), *reduced, pooled, strict=True
    ):
        wanted = terms.max() + np.log(np.exp(terms - terms.max()).sum())
        assert abs(log - wanted) <= BOUND + 2**-23 * abs(wanted)
        assert abs(var - terms.var()) <= BOUND * terms.std() * np.ptp(terms)
        assert abs(mean - softmax(terms) @ own) <= BOUND * (softmax(terms) @ abs(own))
    assert_allclose(
        rowcl.span_softmax(x, [0], [len(x)], ctx=ctx),
        softmax(x.astype(float)),
        rtol=BOUND,
        atol=1e-37,
    )


def test_f64_has_the_precision_of_its_type(ctx):
    x = 30 * NOISE[:4000].reshape(2, -1)
    assert_allclose(rowcl.span_softmax(x, [0], [2], ctx=ctx), softmax(x), rtol=2e-15)
    assert_allclose(
        rowcl.span_reduce(x / 30, [0], [2], "logsumexp", ctx=ctx)[0],
        np.logaddexp(*x / 30),
        atol=1e-15,
        rtol=0,
    )


def test_the_gradient_of_a_variance_is_right_far_from_zero(ctx):
    x = np.float32(SHAPES["far from zero"][:5000])
    wanted = 2 * (x - x.mean(dtype=float)) / len(x)
    assert_allclose(
        rowcl.span_reduce_grad([1], x, [0], [len(x)], "var", ctx=ctx), wanted, atol=1e-5 / len(x)
    )


@pytest.mark.parametrize("layout", ["packed", "padded"])
def test_one_large_score_takes_its_own_spans_and_leaves_the_others_right(ctx, layout):
    x, scores = np.float32(NOISE[:480].reshape(2, 80, 3)), np.float32(NOISE[-80:])
    scores[9], lengths = 110, [80, 50]
    pooled = rowcl.all_spans(
        x, 70, "mean", scores=scores, layout=layout, lengths=lengths, empty=7, ctx=ctx
    )
    for i, (start, end) in enumerate(zip(*rowcl.span_bounds(80, 70), strict=True)):
        wanted = softmax(scores[start:end].astype(float)) @ x[:, start:end]
        wanted[np.less(lengths, end)] = 7
        assert_allclose(
            pooled[:, i] if layout == "packed" else pooled[:, start, end - start - 1],
            wanted,
            atol=1e-5,
        )


def test_bags_need_not_cover_their_index(ctx):
    for op, wanted in (("sum", [1, 6]), ("mean", [1, 3]), ("max", [1, 4])):
        assert_array_equal(
            rowcl.span_reduce(
                np.float32([1, 2, 4, 8]), [0, 1], [1, 3], op, index=range(4), ctx=ctx
            ),
            wanted,
        )
