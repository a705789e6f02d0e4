"""Counts what a card of 132 multiprocessors would execute, and fails if a job is over its budget.

The stand-in for NVIDIA's driver runs each job twice, and the second run counts.
"""

import ctypes
import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

import ml_dtypes
import numpy as np

import rowcl

FIELDS = (
    "calls failing_call failing_code live pending allocations "
    "launches instructions serial_path chain sectors counts_sectors"
)
COUNTERS = (ctypes.c_int64 * len(FIELDS.split())).in_dll(ctypes.CDLL("libcuda.so.1"), "stand_in")

Units = dict[str, tuple[str, float]]
"""What each counter is printed in, and how many counts make that."""
UNITS: Units = {
    "launches": ("", 1),
    "instructions": (" M", 1e6),
    "serial_path": (" k", 1e3),
    "sectors": (" MB", 1e6 / 32),
}
# The chain is the loads and barriers that one warp must wait for, one after another.
CHAIN_UNITS: Units = {"launches": ("", 1), "chain": (" steps", 1)}
# For uniform ids and for Zipf's.
CHAIN_BUDGETS = {
    "scatter-add by Groups": [(1, 8), (2, 64)],
    "scatter-add by a plan": [(1, 8), (2, 64)],
    "scatter-add by an index": [(4, 30), (4, 84)],
    "bags": [(2, 14), (3, 100)],
    "segments of a column": [(2, 22), (3, 125)],
}
RANDOM = np.random.default_rng(0)
ANY = math.inf

Job = tuple[str, tuple[float, ...], Callable[[], Any]]
"""Its name, its budgets in the order of its units, and its call."""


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
    yield job(
        "1e6 scalars in 10,000 segments",
        (2, 2, ANY, 8),
        rowcl.span_reduce,
        column,
        *segments(10**6, 10**4),
    )
    bags, index = segments(many, 4096), rows(many, many)
    yield job(
        "100,000 rows of 128 in 4,096 bags",
        (3, 4, ANY, ANY),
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


def chains() -> Iterator[Job]:
    """The largest of the Zipf groups has over 700 terms, which one warp would load in 175 steps."""
    terms, count = 4096, 1024
    chances = np.arange(1, count + 1) ** -1.1
    kinds = {
        "uniform": RANDOM.integers(count, size=terms),
        "Zipf": RANDOM.choice(count, terms, p=chances / chances.sum()),
    }
    for (kind, ids), dtype in itertools.product(kinds.items(), (np.float32, ml_dtypes.bfloat16)):
        x = rowcl.to_device(np.ones((terms, 128), dtype))
        out = rowcl.to_device(np.ones((count, 128), dtype))
        listed = rowcl.to_device(ids)
        offsets = np.r_[0, np.cumsum(np.bincount(ids, minlength=count))]
        spans = [rowcl.to_device(each) for each in (offsets[:-1], offsets[1:])]
        long_spans = [rowcl.to_device(32 * each) for each in (offsets[:-1], offsets[1:])]
        column = rowcl.to_device(np.ones(32 * terms, dtype))
        adding = functools.partial(rowcl.scatter_rows, out, src=x, op="add")
        calls = {
            "scatter-add by Groups": functools.partial(adding, rowcl.Groups(listed, count)),
            "scatter-add by a plan": functools.partial(
                rowcl.RowPlan(ids, count).scatter, out, x, op="add"
            ),
            "scatter-add by an index": functools.partial(adding, listed),
            "bags": functools.partial(rowcl.span_reduce, x, *spans, index=rows(terms, terms)),
            "segments of a column": functools.partial(rowcl.span_reduce, column, *long_spans),
        }
        for name, call in calls.items():
            yield f"{name}, {kind}, {np.dtype(dtype)}", CHAIN_BUDGETS[name][kind == "Zipf"], call
    row = floats(128_256)
    yield job("a greedy token", (2, 13), rowcl.sample_logits, row, temperature=0)
    yield job("a token of the top 50", (2, 38), rowcl.sample_logits, row, top_k=50, top_p=0.9)


def counted(call: Callable[[], Any], units: Units) -> list[float]:
    places = [FIELDS.split().index(name) for name in units]
    for counts in False, True:
        COUNTERS[-1], before = counts, [COUNTERS[place] for place in places]
        call()
    return [
        (COUNTERS[place] - old) / unit
        for place, old, (_, unit) in zip(places, before, units.values(), strict=True)
    ]


def main(only: str = "") -> bool:
    is_over = False
    for family, units in (moves, UNITS), (logits, UNITS), (chains, CHAIN_UNITS):
        for name, budgets, call in (each for each in family() if only in each[0]):
            cells = [
                f"{count:.3g}{unit}"
                + f" of {budget:g}" * (budget < ANY)
                + " OVER" * (not 0 < count <= budget)
                for count, budget, (unit, _) in zip(
                    counted(call, units), budgets, units.values(), strict=True
                )
            ]
            is_over |= any(cell.endswith("OVER") for cell in cells)
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return is_over


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
