"""The loops that a user who cares for speed would write. NumPy allocates their results."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import prange


def all_spans(out: Any, x: Any) -> None:
    length = len(x)
    for start in prange(length):
        last, place = out[start], np.int64(start)
        for j in range(len(last)):
            last[j] = x[start, j]
        for width in range(1, min(8, length - start)):
            place += length - width + 1
            wider, terms = out[place], x[start + width]
            for j in range(len(last)):
                wider[j] = last[j] + terms[j]
            last = wider


@numba.njit(inline="always")
def _splitmix(i: Any) -> Any:
    z = np.uint64(i + 1) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ z >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ z >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return z >> np.uint64(32)


def choice(out: Any, n: int) -> None:
    for i in prange(len(out)):
        out[i] = _splitmix(i) * np.uint64(n) >> np.uint64(32)


def weighted_choice(out: Any, p: Any, sums: Any) -> None:
    total = 0.0
    for i in range(len(p)):
        total += p[i]
        sums[i] = total
    for i in prange(len(out)):
        out[i] = np.searchsorted(sums, _splitmix(i) * total / 2**32, side="right")


def _jitted(loop: Callable[..., Any], parallel: bool) -> Any:
    # Numba's cache goes by the name, so each version needs its own.
    own = types.FunctionType(loop.__code__, loop.__globals__)
    own.__qualname__ += "_parallel" * parallel
    return numba.njit(own, parallel=parallel, fastmath={"reassoc", "contract"}, cache=True)


@functools.cache
def versions(loop: Callable[..., Any]) -> dict[str, Any]:
    """On one thread, and on all if it has a `prange`. Sums may go in any order."""
    made = {"Numba": _jitted(loop, False)}
    if "prange" in loop.__code__.co_names:
        made["Numba prange"] = _jitted(loop, True)
    return made
