"""What a server of language models needs, and the recipes of examples/serving.py."""

import runpy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rowcl
from helpers import ROOT

RECIPES = runpy.run_path(str(ROOT / "examples/serving.py"))
LOGITS = 3 * np.random.default_rng(0).standard_normal((3, 100), np.float32)
DRAWS = 40_000


def softmax(logits):
    weights = np.exp(logits - logits.max(-1, keepdims=True), dtype=float)
    return weights / weights.sum(-1, keepdims=True)


def largest_deviation(tokens, shares):
    """In standard deviations. A token with no share must never come."""
    counts = np.bincount(tokens, minlength=len(shares))
    assert not counts[shares == 0].any()
    spread = np.sqrt(len(tokens) * shares * (1 - shares))
    return (abs(counts - len(tokens) * shares)[shares > 0] / spread[shares > 0]).max()


@pytest.mark.parametrize("off", [-1, [-1, 0, -1]])
def test_a_top_k_of_minus_one_is_off(ctx, off):
    assert_array_equal(rowcl.filter_logits(LOGITS, top_k=off, ctx=ctx), LOGITS)
    tokens = rowcl.sample_logits(LOGITS, top_k=off, seed=1, ctx=ctx)
    assert_array_equal(tokens, rowcl.sample_logits(LOGITS, seed=1, ctx=ctx))


def test_a_request_without_a_seed_gets_a_fresh_one(ctx):
    flat = np.zeros((3, 1000), np.float32)
    runs = np.array([rowcl.sample_logits(flat, seed=[1, None, 3], ctx=ctx) for _ in range(9)])
    assert (runs[:, ::2] == rowcl.sample_logits(flat[:2], seed=[1, 3], ctx=ctx)).all()
    assert len(set(runs[:, 1])) > 4


@pytest.mark.parametrize("settings", [{}, {"temperature": 0}, {"top_k": 5}, {"top_p": 0.9}])
def test_tokens_past_a_bitmask_are_not_allowed(ctx, settings):
    words = np.random.default_rng(0).integers(1 << 31, size=(3, 2), dtype=np.int32)
    padded = np.pad(words, [(0, 0), (0, 2)])
    for function, more in (rowcl.filter_logits, {}), (rowcl.sample_logits, {"seed": 1}):
        ours, wanted = (
            function(LOGITS, allowed=mask, **settings, **more, ctx=ctx) for mask in (words, padded)
        )
        assert_array_equal(ours, wanted)


def test_the_error_says_which_request_failed(ctx):
    spoilt = LOGITS.copy()
    spoilt[1, 7] = np.nan
    for logits, settings in (spoilt, {}), (LOGITS, {"top_p": [1, 7, 1]}):
        with pytest.raises(rowcl.Error) as caught:
            rowcl.sample_logits(logits, **settings, ctx=ctx)
        assert caught.value.position[0] == 1


def test_log_probabilities_are_those_of_a_log_softmax():
    tokens = np.array([5, 0, 99])
    chosen, best, best_tokens = RECIPES["logprobs"](LOGITS, tokens, 4)
    wanted = np.log(softmax(LOGITS))
    assert_allclose(chosen, wanted[range(3), tokens], atol=1e-5)
    assert_array_equal(best_tokens, np.argsort(-wanted)[:, :4])
    assert_allclose(best, -np.sort(-wanted)[:, :4], atol=1e-5)


def test_llama_cpps_order_filters_before_the_temperature():
    logits = LOGITS[0] / 2
    ranked = np.argsort(-logits)[:20]
    shares = softmax(logits[ranked])
    kept = ranked[(shares.cumsum() - shares < 0.8) & (shares >= 0.05 * shares[0])]
    wanted = np.zeros(100)
    wanted[kept] = softmax(logits[kept] / 3)
    batch, filters = np.tile(logits, (DRAWS, 1)), {"top_k": 20, "top_p": 0.8, "min_p": 0.05}
    assert largest_deviation(RECIPES["sample_as_llama_cpp"](batch, 3, 1, 0, **filters), wanted) < 4
    assert not np.isin(rowcl.sample_logits(batch, temperature=3, seed=1, **filters), kept).all()


def test_speculative_decoding_has_the_targets_distribution_only_with_three_streams():
    draft, target = np.array([0.5, 0.1, 0.3, 0.1, 0]), np.array([0.2, 0.3, 0, 0.3, 0.2])
    batches = np.tile(draft, (DRAWS, 1)), np.tile(target, (DRAWS, 1))
    tokens, is_accepted = RECIPES["speculate"](*batches, 1, 7)
    assert largest_deviation(tokens, target) < 4
    assert is_accepted.mean() == pytest.approx(np.minimum(draft, target).sum(), abs=0.01)
    assert largest_deviation(RECIPES["speculate"](*batches, 1, 7, (0, 0, 0))[0], target) > 20
    assert RECIPES["speculate"](batches[1], batches[1], 1, 7)[1].all()
