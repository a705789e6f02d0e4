"""Counts what a card of 132 multiprocessors would execute, and fails if a job is over its budget.

The stand-in for NVIDIA's driver runs each job twice, and the second run counts.
"""

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rowcl

FIELDS = (
    "calls failing_call failing_code live pending allocations "
    "launches instructions serial_path sectors counts_sectors"
)
COUNTERS = (ctypes.c_int64 * len(FIELDS.split())).in_dll(ctypes.CDLL("libcuda.so.1"), "stand_in")
# What each is printed in, and how many counts make that.
UNITS = {
    "launches": ("", 1),
    "instructions": (" M", 1e6),
    "serial_path": (" k", 1e3),
    "sectors": (" MB", 1e6 / 32),
}
RANDOM = np.random.default_rng(0)
ANY = math.inf

Job = tuple[str, tuple[float, ...], Callable[[], Any]]
"""Its name, its budgets in the order of UNITS, and its call."""


def floats(*shape: int) -> Any:
    return rowcl.to_device(3 * RANDOM.standard_normal(shape, np.float32))


def rows(height: int, *shape: int) -> Any:
    return rowcl.to_device(RANDOM.integers(height, size=shape))


def segments(length: int, count: int) -> list[Any]:
    edges = np.r_[0, np.sort(RANDOM.integers(length, size=count - 1)), length]
    return [rowcl.to_device(edges[:-1]), rowcl.to_device(edges[1:])]


def job(
    name: str, budgets: tuple[float, ...], operation: Any, *arguments: Any, **named: Any
) -> Job:
    return name, budgets, lambda: operation(*arguments, **named)


def moves() -> Iterator[Job]:
    many, add = 10**5, {"op": "add"}
    yield job(
        "gather, 100,000 x 127",
        (2, 8, ANY, 160),
        rowcl.gather_rows,
        floats(many, 127),
        rows(many, many),
    )
    mask = rowcl.to_device(RANDOM.random((4096, 2048)) < 0.5)
    yield job(
        "masked_select, 4,096 x 2,048",
        (3, 9, ANY, 75),
        rowcl.masked_select,
        floats(4096, 2048),
        mask,
    )
    x = floats(many, 128)
    yield job(
        "scatter-add, 100,000 x 128",
        (6, 14, 40, ANY),
        rowcl.scatter_rows,
        floats(many, 128),
        rows(many, many),
        x,
        **add,
    )
    column = floats(10**6)
    yield job(
        "scatter-add, 1e6 scalars into 1,000",
        (5, 12, ANY, 130),
        rowcl.scatter_rows,
        floats(1000),
        rows(1000, 10**6),
        column,
        **add,
    )
    # One launch only looks for long spans that overlap. Without it they would be quadratic.
    yield job(
        "1e6 scalars in 10,000 segments",
        (4, 2, ANY, 8),
        rowcl.span_reduce,
        column,
        *segments(10**6, 10**4),
    )
    bags, index = segments(many, 4096), rows(many, many)
    yield job(
        "100,000 rows of 128 in 4,096 bags",
        (4, 4, ANY, ANY),
        rowcl.span_reduce,
        x,
        *bags,
        index=index,
    )
    yield job(
        "their gradient",
        (9, 30, 48, 170),
        rowcl.span_reduce_grad,
        floats(4096, 128),
        x,
        *bags,
        index=index,
    )
    table, ids, index = (
        x[:10_000],
        rowcl.Groups(rows(10**4, many), 10**4),
        rowcl.Groups(rows(10**4, many), 10**4),
    )
    edges = {"index": index, "weights": floats(many)}
    yield job(
        "100,000 weighted messages of 128",
        (3, 7, 9, 80),
        rowcl.group_reduce,
        table,
        ids,
        **edges,
    )
    yield job(
        "their gradients", (2, 18, 16, 190), rowcl.group_reduce_grad, table, table, ids, **edges
    )
    yield job(
        "a softmax of their 4 heads",
        (1, 8, 100, 26),
        rowcl.group_softmax,
        floats(many, 4),
        ids,
    )


def logits() -> Iterator[Job]:
    batch = floats(64, 128_256)
    yield job("top 50 of 64 x 128,256", (3, 16, ANY, ANY), rowcl.top_k, batch, 50)
    for name, launches, path, settings in (
        ("greedy", 2, 15, {"temperature": 0}),
        ("with a temperature", 3, 30, {"temperature": 0.8}),
        ("top-k 50 and top-p 0.9", 3, 60, {"top_k": 50, "top_p": 0.9}),
        ("top-p 0.9", 6, 120, {"top_p": 0.9}),
    ):
        yield job(
            f"one row of logits, {name}",
            (launches, ANY, path, ANY),
            rowcl.sample_logits,
            batch[0],
            seed=1,
            **settings,
        )
    yield job(
        "filter_logits of that row, top-p 0.9",
        (6, ANY, 120, ANY),
        rowcl.filter_logits,
        batch[0],
        top_p=0.9,
    )
    yield job(
        "its penalties, 2,000 tokens",
        (2, 0.03, 3, 0.4),
        rowcl.penalize_logits,
        batch[0],
        rows(9999, 2000),
        presence=1,
    )
    weights = rowcl.to_device(RANDOM.random(128_256, np.float32))
    for replace in True, False:
        yield job(
            f"a weighted draw from such a row, {replace=}",
            (4, 1, 33, 2),
            rowcl.choice,
            128_256,
            1,
            replace,
            weights,
            seed=1,
        )


def counted(call: Callable[[], Any]) -> list[float]:
    places = [FIELDS.split().index(name) for name in UNITS]
    for counts in False, True:
        COUNTERS[-1], before = counts, [COUNTERS[place] for place in places]
        call()
    return [
        (COUNTERS[place] - old) / unit
        for place, old, (_, unit) in zip(places, before, UNITS.values(), strict=True)
    ]


def main(only: str = "") -> bool:
    is_over = False
    for family in moves, logits:
        for name, budgets, call in (each for each in family() if only in each[0]):
            cells = [
                f"{count:.3g}{unit}"
                + f" of {budget:g}" * (budget < ANY)
                + " OVER" * (not 0 < count <= budget)
                for count, budget, (unit, _) in zip(
                    counted(call), budgets, UNITS.values(), strict=True
                )
            ]
            is_over |= any(cell.endswith("OVER") for cell in cells)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return is_over


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
