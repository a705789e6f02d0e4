"""Seeded tests of the draws' distribution. test_weakened.py shows that they can fail."""

import itertools
import math

import numpy as np
import pytest

import rowcl

# Standard deviations. A sound generator passes any one test but for 1 seed in 150,000.
LIMIT = 4.5


def assert_fits(cells, chances):
    """Pearson's chi-square on both sides, through Wilson and Hilferty's normal approximation."""
    chances = np.ravel(chances) / np.sum(chances)
    counts, possible = np.bincount(np.ravel(cells), minlength=len(chances)), chances > 0
    assert not counts[~possible].any()
    expected = counts.sum() * chances[possible]
    freedom = len(expected) - 1
    ratio = ((counts[possible] - expected) ** 2 / expected).sum() / freedom
    assert abs(ratio ** (1 / 3) - 1 + 2 / (9 * freedom)) < LIMIT * math.sqrt(2 / (9 * freedom))


def assert_share(events, chance):
    assert abs(np.mean(events) - chance) < LIMIT * math.sqrt(
        chance * (1 - chance) / np.size(events)
    )


def ranks(orders):
    """Each row's Lehmer code."""
    return [(orders[:, i + 1 :] < orders[:, [i]]).sum(axis=1) for i in range(orders.shape[1])]


@pytest.mark.parametrize("n", range(2, 8))
def test_all_orderings_are_equally_likely(ctx, n):
    orders = rowcl.permutation(n, seed=n, rows=300_000, ctx=ctx)
    assert_fits(np.ravel_multi_index(ranks(orders), range(n, 0, -1)), np.ones(math.factorial(n)))


@pytest.mark.parametrize("n", [16, 17, 33, 256, 257])
def test_each_item_is_equally_likely_in_each_position(ctx, n):
    orders = rowcl.permutation(n, seed=1, rows=20_000, ctx=ctx)
    for position in (0, 1, n // 2, n - 1):
        assert_fits(orders[:, position], np.ones(n))
    # One position a row keeps the cells independent.
    positions = np.random.default_rng(0).integers(n, size=len(orders))
    assert_fits((orders[np.arange(len(orders)), positions] - positions) % n, np.ones(n))


@pytest.mark.parametrize("n", [16, 17, 33, 64, 257])
def test_adjacent_pairs_are_equally_likely(ctx, n):
    pairs = rowcl.permutation(n, seed=2, start=n // 3, count=2, rows=700_000, ctx=ctx)
    assert_fits(pairs[:, 0] * n + pairs[:, 1], 1 - np.eye(n))


@pytest.mark.parametrize("n", [65_537, 10**7, 2**40 + 1, 2**63 - 1])
def test_neighbours_in_a_long_permutation_are_unrelated(ctx, n):
    order = rowcl.permutation(
        n, seed=3, count=min(n // 64, 2**17), rows=max(1, 2**23 // n), ctx=ctx
    )
    for lag in (1, 2, 256):
        first, second = order.reshape(-1, 2, lag).transpose(1, 0, 2)
        assert_fits(first % 16 * 16 + second % 16, np.ones(256))
        assert_fits(first // (n // 16 + 1) * 16 + second // (n // 16 + 1), np.ones(256))
        assert_fits((first - second) % 251, np.ones(251))


def is_odd(order):
    order, swaps = order.tolist(), 0
    for i in range(len(order)):
        while (j := order[i]) != i:
            order[i], order[j], swaps = order[j], j, swaps + 1
    return swaps % 2


@pytest.mark.parametrize("n", [256, 255, 1000])
def test_half_of_all_permutations_are_odd(ctx, n):
    assert_share([is_odd(rowcl.permutation(n, seed=seed, ctx=ctx)) for seed in range(600)], 0.5)


@pytest.mark.parametrize("name", ["seed", "stream", "first_row"])
@pytest.mark.parametrize("replace", [True, False])
def test_neighbouring_seeds_streams_and_rows_are_unrelated(ctx, name, replace):
    draws = [rowcl.choice(2**30, 4096, replace, **{"seed": 0, name: i}, ctx=ctx) for i in range(64)]
    first, second = np.array(draws[::2]), np.array(draws[1::2])
    for shift in (0, 26):
        assert_fits((first >> shift) % 16 * 16 + (second >> shift) % 16, np.ones(256))


def test_draws_with_replacement_have_no_modulo_bias(ctx):
    n = 3 * 2**61
    draws = rowcl.choice(n, 300_000, seed=4, ctx=ctx)
    assert_fits(draws >> 61, np.ones(3))
    assert_fits(draws % 3, np.ones(3))


@pytest.mark.parametrize("replace", [True, False])
def test_weighted_ordered_pairs_have_their_exact_chances(ctx, replace):
    p = np.array([5, 0, 0.3, 17, 1, 2.5, 0.05], np.float32)
    pairs = rowcl.choice(7, 2, replace, p, seed=5, rows=100_000, ctx=ctx)
    chances = np.zeros((7, 7))
    for i, j in itertools.product(range(7), repeat=2):
        chances[i, j] = p[i] * p[j] / (1 if replace else p.sum() - p[i]) * (replace or i != j)
    assert_fits(pairs[:, 0] * 7 + pairs[:, 1], chances)


def test_the_last_of_more_than_two_to_the_24_weights_is_drawn(ctx):
    p = np.zeros(2**24 + 1, np.float32)
    p[-1] = 1
    for replace in (True, False):
        assert rowcl.choice(len(p), 1, replace, p, seed=0, ctx=ctx).tolist() == [16777216]


def test_small_weights_after_a_large_total_keep_their_share(ctx):
    p = np.repeat(np.float32([2, 1]), 2**23)
    assert_share(rowcl.choice(len(p), 300_000, p=p, seed=6, ctx=ctx) >= 2**23, 1 / 3)


def test_equal_weights_show_no_drift_toward_low_indexes(ctx):
    draws = rowcl.choice(10**7, 10**6, False, np.ones(10**7, np.float32), seed=7, ctx=ctx)
    assert len(np.unique(draws)) == len(draws)
    # Ties that go to the lower index would make more than half of the steps rise.
    assert_share(draws[1::2] > draws[::2], 0.5)
    assert_fits(np.arange(10**6) // 10**5 * 10 + draws // 10**6, np.ones(100))
