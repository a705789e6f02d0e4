"""top_k, logits and span_choice."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import reference_streams as reference
import rowcl
from test_statistics import assert_fits


def tokens(ctx, logits, rows=20_000, **settings):
    return rowcl.sample_logits(
        np.broadcast_to(logits, (rows, len(logits))), seed=1, ctx=ctx, **settings
    )


def test_top_k_puts_any_nan_first_and_ties_in_order(ctx):
    x = np.float32([2, -np.nan, np.inf, 5])
    assert rowcl.top_k(x, 2, ctx=ctx)[1].tolist() == [1, 2]
    assert rowcl.top_k(x, 2, largest=False, ctx=ctx)[1].tolist() == [0, 3]
    assert rowcl.top_k(np.float32([7] * 4), 2, ctx=ctx)[1].tolist() == [0, 1]
    with pytest.raises(ValueError, match="k is 5"):
        rowcl.top_k(x, 5, ctx=ctx)


@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "u4", "u8", "f2", "f8"])
def test_top_k_takes_every_type_with_an_order_in_any_view(dtype):
    x = np.random.default_rng(0).integers(-99, 99, (700, 3, 2)).astype(dtype).T[:, ::-1]
    for k in (0, 1, 9, 700):
        values, index = rowcl.top_k(x, k, largest=False)
        assert_array_equal(index, np.argsort(x, kind="stable")[..., :k])
        assert_array_equal(values, np.take_along_axis(x, index, -1), strict=True)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_tokens_follow_the_specification(ctx, dtype):
    random = np.random.default_rng(1)
    for n in (1, 2, 33, 700, 1025, 4999, 5000):
        logits = (
            random.normal(size=n).round(random.integers(3)) * random.choice([0.01, 1, 6])
        ).astype(dtype)
        logits[1:][random.random(n - 1) < (0.7 if n % 2 else 0.1)] = -np.inf
        choices = (
            [0, 0.3, 1, 1, 50],
            [0, 0, 1, 40, 600, 3000],
            [1, 1, 0, 0.2, 0.9, 0.9999],
            [0, 0, 0, 0.05, 1],
        )
        settings = [
            random.choice(each, 24).astype("i8" if i == 1 else "f4")
            for i, each in enumerate(choices)
        ]
        named = dict(zip(("temperature", "top_k", "top_p", "min_p"), settings, strict=True))
        drawn = tokens(ctx, logits, 24, stream=5, start=9, first_row=3, **named)
        for row, own in enumerate(zip(*(each.tolist() for each in settings), strict=True)):
            assert drawn[row] == reference.sample_logits(logits.tolist(), own, 1, 5, 3 + row, 9), (
                n,
                own,
            )


def test_the_known_tokens_never_change(ctx):
    logits = np.float32(np.arange(1, 3001) * 7919 % 61 / 8)
    assert tokens(ctx, logits, 6).tolist() == [543, 718, 2722, 2406, 1436, 2030]
    assert tokens(ctx, logits, 6, temperature=0.7, top_k=600, top_p=0.9, min_p=0.1).tolist() == [
        537,
        720,
        2722,
        2406,
        1441,
        2029,
    ]


@pytest.mark.parametrize(
    ("chances", "settings", "wanted"),
    [
        ([0.125, 0.5, 0.125, 0.25], {}, [1, 4, 1, 2]),
        ([0.125, 0.5, 0.125, 0.25], {"top_p": 0.7499}, [0, 2, 0, 1]),
        ([0.6, 0.3, 0.1], {"temperature": 2, "top_p": 0.85}, np.sqrt([6, 3, 1])),
        ([0.4, 0.3, 0.2, 0.1], {"top_k": 3, "min_p": 0.6}, [4, 3, 0, 0]),
        ([0.4, 0.3, 0.2, 0.1], {"top_k": 2, "allowed": [0b1101]}, [2, 0, 1, 0]),
        (
            np.linspace(1, 9, 1100),
            {"top_k": 600},
            np.linspace(1, 9, 1100) * (np.arange(1100) >= 500),
        ),
    ],
)
def test_tokens_have_their_exact_chances(ctx, chances, settings, wanted):
    settings = {
        name: np.int32(each) if name == "allowed" else each for name, each in settings.items()
    }
    assert_fits(tokens(ctx, np.log(np.float32(chances)), 6000, **settings), wanted)


def test_the_likeliest_token_is_always_kept(ctx):
    assert set(tokens(ctx, np.log(np.float32([4, 3, 2, 1])), 99, top_k=2, top_p=0.5)) == {0}
    for settings in ({"top_p": 1e-4}, {"top_p": 0}, {"temperature": 1e-4}, {"temperature": 0}):
        assert set(tokens(ctx, np.float16([9, 12, 11]), 99, **settings)) == {1}


def test_a_request_has_its_tokens_in_any_batch(ctx):
    logits, seeds = (
        np.random.default_rng(0).random((9, 300), np.float32),
        [-1, 2**64 - 2, *range(7)],
    )
    batch = rowcl.sample_logits(logits, seed=seeds, start=range(9), first_row=4, ctx=ctx)
    assert batch.tolist() == [
        rowcl.sample_logits(logits[i], seed=seeds[i], start=i) for i in range(9)
    ]


def test_penalties_follow_the_history(ctx):
    logits, settings = np.float32([6, -3, 1]), {"repetition": 1.5, "presence": 1, "frequency": 0.5}
    assert rowcl.penalize_logits(logits, [0, 0, 1, -1], **settings, ctx=ctx) is logits
    assert logits.tolist() == [2, -6, 1]
    rows = np.ones((2, 2), ">f2")
    rowcl.penalize_logits(rows, [[0], [1]], repetition=None, presence=[None, 3], ctx=ctx)
    assert rows.tolist() == [[1, 1], [1, -2]]


def test_a_filter_keeps_the_first_of_equal_logits(ctx):
    logits = np.float32([5, 5, 5, 0])
    assert rowcl.filter_logits(logits, top_k=2, ctx=ctx).tolist() == [5, 5, -np.inf, -np.inf]
    rowcl.filter_logits(logits, top_k=2, allowed=[False, True, True, True], out=logits, ctx=ctx)
    assert logits.tolist() == [-np.inf, 5, 5, -np.inf]


@pytest.mark.parametrize("n", [7, 1500, 33_000])
def test_filtered_logits_give_the_same_tokens_under_every_mix_of_settings(ctx, n):
    random = np.random.default_rng(n)
    mixes = list(itertools.product([0, 0.6, None], [None, 3, 600], [None, 0.8], [None, 0.02]))
    settings = dict(
        zip(("temperature", "top_k", "top_p", "min_p"), zip(*mixes, strict=True), strict=True)
    )
    logits, seeds = np.float32(random.normal(0, 2, (len(mixes), n)).round(2)), range(len(mixes))
    for allowed in None, np.arange(n) % 3 > 0:
        drawn, logprobs = rowcl.sample_logits(
            logits, **settings, allowed=allowed, seed=seeds, return_logprob=True, ctx=ctx
        )
        kept = rowcl.filter_logits(logits, **settings, allowed=allowed, ctx=ctx)
        assert_array_equal(kept[kept > -np.inf], logits[kept > -np.inf])
        assert_array_equal(
            rowcl.sample_logits(kept, temperature=settings["temperature"], seed=seeds, ctx=ctx),
            drawn,
        )
        scaled = kept.astype(float) / [[each or 1] for each in settings["temperature"]]
        assert_allclose(logprobs, scaled[seeds, drawn] - np.logaddexp.reduce(scaled, 1), atol=1e-5)
        for row, mix in enumerate(mixes):
            own = dict(zip(settings, mix, strict=True), allowed=allowed, seed=row)
            assert rowcl.sample_logits(logits[row], **own, return_logprob=True, ctx=ctx) == (
                drawn[row],
                logprobs[row],
            )


@pytest.mark.parametrize("order", [np.sort, lambda x: -np.sort(x), np.zeros_like, lambda x: x % 9])
def test_top_k_takes_ordered_data_along_any_axis(ctx, order):
    x = np.float32(order(np.random.default_rng(0).integers(10**6, size=(2, 40_000)))).T
    for k in 1, 20, 300:
        assert_array_equal(
            rowcl.top_k(x, k, axis=0, ctx=ctx)[1], np.argsort(-x, 0, kind="stable")[:k]
        )


def test_span_choice_draws_each_pair_alike_and_pads(ctx):
    drawn = rowcl.span_choice([0] * 9000 + [4, 4], [4] * 9001 + [5], 2, False, seed=1, ctx=ctx)
    assert drawn[-2:].tolist() == [[-1, -1], [4, -1]]
    assert_fits(drawn[:-2] @ [4, 1], [a != b for a, b in itertools.product(range(4), repeat=2)])
    p = np.float32([np.nan, 1, 0, 3])
    assert_fits(rowcl.span_choice([1] * 90, [4] * 90, 90, p=p, seed=1, ctx=ctx), [0, 1, 0, 3])
