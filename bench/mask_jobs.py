"""The mask cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, same


def where(bench: Bench, name: str, cond: Any, a: Any, b: Any, floor: float | None = None) -> Job:
    out = np.zeros_like(a)
    *ours, our_out = map(bench.ours, (cond, a, b, out))
    their_cond, their_a, their_b, their_out = map(bench.theirs, (cond, a, b, out))
    return Job(
        name,
        lambda: rowcl.where(*ours, out=our_out, ctx=bench.ctx),
        {
            "torch.where": lambda: torch.where(their_cond, their_a, their_b, out=their_out),
            "np.where": lambda: np.where(cond, a, b),
        },
        lambda: same(rowcl.where(*ours, ctx=bench.ctx), np.where(cond, a, b)),
        cond.nbytes + (3 if cond.shape == a.shape else 2) * a.nbytes,
        floor,
    )


def where_rows_small(bench: Bench) -> Iterator[Job]:
    a, b = bench.random.integers(1 << 30, size=(2, 320, 10_000), dtype=np.int32)
    yield where(bench, "where-rows-small", bench.mask(0.5, 320, 1), a, b, 2)


def where_rows(bench: Bench) -> Iterator[Job]:
    a, b = bench.floats(bench.rows, 2000), bench.floats(bench.rows, 2000)
    yield where(bench, "where-rows", bench.mask(0.5, bench.rows, 1), a, b, 1.5)


def where_elements(bench: Bench) -> Iterator[Job]:
    a, b = bench.floats(bench.rows, 2000), bench.floats(bench.rows, 2000)
    yield where(bench, "where-elements", bench.mask(0.5, *a.shape), a, b, 4)


def assign_rows(bench: Bench) -> Iterator[Job]:
    x, y = bench.floats(bench.rows, 2000), bench.floats(bench.rows, 2000)
    cond = bench.mask(0.05, bench.rows, 1)
    wanted, rows = np.where(cond, y, x), cond[:, 0]
    ours = [bench.ours(each) for each in (x, cond, y)]
    their_x, their_rows, their_y = map(bench.theirs, (x, rows, y))

    def run() -> Any:
        return rowcl.assign_where(*ours, ctx=bench.ctx)

    peers = {
        "x[c] = y[c]": lambda: x.__setitem__(rows, y[rows]),
        "torch x[c] = y[c]": lambda: their_x.__setitem__(their_rows, their_y[their_rows]),
        "np.copyto": lambda: np.copyto(x, y, where=cond),
    }
    yield Job("assign-rows", run, peers, lambda: same(run(), wanted), 2 * y[rows].nbytes, 1.5)


def _masks(bench: Bench, name: str) -> Iterator[tuple[str, Any, float | None]]:
    yield name, bench.mask(0.5, bench.rows, 2000), 5
    yield f"{name} 1%", bench.mask(0.01, bench.rows, 2000), None
    yield f"{name} 99%", bench.mask(0.99, bench.rows, 2000), None
    yield f"{name} by row", bench.mask(0.5, bench.rows, 1), None


def _selection(mask: Any, x: Any) -> tuple[Any, int, int]:
    """The mask as NumPy indexes with it; the bytes selected; those of x's cache lines in use."""
    full = np.broadcast_to(mask, x.shape).ravel()
    lines = np.count_nonzero(full[: full.size // 16 * 16].reshape(-1, 16).any(axis=1))
    index = mask if mask.shape == x.shape else mask[:, 0]
    return index, int(x.itemsize * np.count_nonzero(full)), int(16 * x.itemsize * lines)


def scatter(bench: Bench, name: str, mask: Any, x: Any, floor: float | None = None) -> Job:
    index, selected, touched = _selection(mask, x)
    src = bench.floats(selected // x.itemsize).astype(x.dtype, copy=False)
    shaped = src.reshape(-1, *x.shape[index.ndim :])
    ours = [bench.ours(each) for each in (x, mask, src)]
    their_x, their_mask, their_src = map(bench.theirs, (x, mask, src))

    def run() -> Any:
        return rowcl.masked_scatter(*ours, ctx=bench.ctx)

    def check() -> bool:
        wanted = x.copy()
        wanted[index] = shaped
        return same(run(), wanted)

    peers = {
        "masked_scatter_": lambda: their_x.masked_scatter_(their_mask, their_src),
        "x[mask] = src": lambda: x.__setitem__(index, shaped),
    }
    # A cache line that is partly written must be read first.
    moved = mask.nbytes + selected + touched * (2 if index is mask else 1)
    return Job(name, run, peers, check, moved, floor)


def select(bench: Bench, name: str, mask: Any, x: Any, floor: float | None = None) -> Job:
    index, selected, touched = _selection(mask, x)
    ours, theirs = (bench.ours(x), bench.ours(mask)), (bench.theirs(x), bench.theirs(mask))

    def run() -> Any:
        return rowcl.masked_select(*ours, ctx=bench.ctx)

    peers = {"masked_select": lambda: torch.masked_select(*theirs), "x[mask]": lambda: x[index]}
    moved = mask.nbytes + selected + touched
    return Job(name, run, peers, lambda: same(run(), x[index].ravel()), moved, floor)


def masked_scatter(bench: Bench) -> Iterator[Job]:
    x = bench.floats(bench.rows, 2000)
    for name, mask, floor in _masks(bench, "masked-scatter"):
        yield scatter(bench, name, mask, x, floor)


def masked_select(bench: Bench) -> Iterator[Job]:
    x = bench.floats(bench.rows, 2000)
    for name, mask, floor in _masks(bench, "masked-select"):
        yield select(bench, name, mask, x, floor)
