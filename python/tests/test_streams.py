"""The kernels draw what docs/sampling.md specifies."""

import numpy as np
import pytest

import reference_streams as reference
import rowcl
from helpers import ROOT


# From Random123's kat_vectors (D. E. Shaw Research): counter, key, result.
@pytest.mark.parametrize(
    "words",
    [
        "0 0 0 0 0 0 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
        "ffffffff " * 6 + "408f276d 41c83b0e a20bc7c6 6d5451fd",
        "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
    ],
)
def test_philox_gives_its_published_answers(words):
    numbers = tuple(int(word, 16) for word in words.split())
    assert reference.philox(numbers[:4], numbers[4:6]) == numbers[6:]


def test_the_known_answers_follow_from_the_specification():
    assert (ROOT / "ctest/known_answers.txt").read_text().splitlines() == [
        *reference.known_answers()
    ]


@pytest.mark.parametrize("replace", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_random_windows_follow_the_specification(ctx, replace, weighted):
    random = np.random.default_rng(1)
    for _ in range(25):
        n = 1 + int(random.integers(2 ** int(random.integers(1, 8 if weighted else 63))))
        spread = 10.0 ** random.uniform(-1, 2.4)
        p = 10.0 ** random.uniform(-spread, spread, n) if weighted else None
        seed, stream, row = random.integers(2**64, size=3, dtype=np.uint64).tolist()
        start = int(random.integers(n))
        size = 40 if replace else min(40, n - start)
        drawn = rowcl.choice(
            n, size, replace, p, seed=seed, stream=stream, first_row=row, start=start, ctx=ctx
        )
        weights = None if p is None else p.tolist()
        assert drawn.tolist() == reference.choice(
            n, size, replace, weights, seed, stream, row, start
        )


def test_the_race_runs_on_accurate_exponentials():
    words = np.random.default_rng(2).integers(2**32, size=(2000, 3))
    words[:, 0] >>= np.arange(2000) % 33
    for x, y, z in words.tolist():
        u = ((x >> 8 << 48) + (y >> 8 << 24) + (z >> 8) + 0.5) / 2**72
        assert reference.exponential(x, y, z) == pytest.approx(-np.log1p(-u), rel=2**-21, abs=0)


def test_no_seed_takes_fresh_entropy():
    assert rowcl.choice(2**62, 2).tolist() != rowcl.choice(2**62, 2).tolist()
