"""The statistical tests fail on a generator whose kernel source has been spoiled."""

import pytest

from helpers import ROOT, python

FEW_ROUNDS = ("PHILOX_ROUNDS 10", "PHILOX_ROUNDS 1")
SHORT_FEISTEL = ("n <= 1 << 8 ? MOST_ROUNDS : n <= 1 << 16 ? 24 : 12", "4")
NO_TIE_BITS = ("| blocks.w >> 3", "")


@pytest.mark.parametrize(
    ("edit", "tests"),
    [
        (
            FEW_ROUNDS,
            ["all_orderings", "each_position", "neighbouring_seeds", "ordered_pairs", "are_odd"],
        ),
        (SHORT_FEISTEL, ["adjacent_pairs"]),
        (NO_TIE_BITS, ["no_drift"]),
    ],
)
def test_a_weakened_generator_is_caught(edit, tests):
    spy = {
        "OPENCL_DYLIB_PATH": str(ROOT / "build/ctest/libspy.so"),
        "SPY_OLD": edit[0],
        "SPY_NEW": edit[1],
    }
    selection = f"gpu and ({' or '.join(tests)})"
    run = python(
        "-m", "pytest", "python/tests/test_statistics.py", "-k", selection, "--tb=no", "-vv", **spy
    )
    failures = [
        line
        for line in run.stdout.splitlines()
        if line.startswith("FAILED") and " - assert" in line
    ]
    assert [test for test in tests if not any(test in line for line in failures)] == [], run.stdout
