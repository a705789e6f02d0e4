"""Columns and cubes with missing values: reductions, scans, and the best of each group."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import rowcl
from job import Bench, Job

TERMS = 5_000_000
OPS = "sum", "mean", "var", "max", "count"


def _with_holes(bench: Bench, shape: tuple[int, ...], dtype: Any) -> Any:
    x = bench.random.random(shape, dtype)
    for part in x.reshape(10, -1):
        part[bench.mask(0.05, len(part))] = np.nan
    return x


def _close(ours: Any, theirs: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=2e-3, equal_nan=True))


def _skipping(name: str, x: Any, ids: Any, count: int, axis: int, op: str) -> Job:
    import numbagg

    def ours() -> Any:
        ddof = int(op == "var")
        return rowcl.group_reduce(x, ids, op, count=count, axis=axis, nan="skip", ddof=ddof)

    def theirs() -> Any:
        with warnings.catch_warnings(action="ignore"):
            return getattr(numbagg, f"group_nan{op}")(x, ids, num_labels=count, axis=axis)

    return Job(
        f"holes: {op} of {name}",
        ours,
        {"numbagg": theirs},
        lambda: _close(np.moveaxis(ours(), axis, -1), theirs()),
        x.nbytes + ids.nbytes,
        floor=1,
    )


def running_totals(out: Any, x: Any, ids: Any, totals: Any) -> Any:
    for i in range(len(x)):
        group = np.uint64(ids[i])
        totals[group] += 0 if np.isnan(x[i]) else x[i]
        out[i] = totals[group]
    return out


def running_totals_of_spans(out: Any, x: Any, offsets: Any) -> Any:
    for span in range(len(offsets) - 1):
        total = 0.0
        for i in range(np.uint64(offsets[span]), np.uint64(offsets[span + 1])):
            total += 0 if np.isnan(x[i]) else x[i]
            out[i] = total
    return out


def _scans(name: str, x: Any, ids: Any, count: int) -> Iterator[Job]:
    import numba
    import pandas as pd

    by_id, by_span = numba.njit(running_totals), numba.njit(running_totals_of_spans)
    column, ascending = pd.Series(x), np.sort(ids)
    offsets = np.searchsorted(ascending, np.arange(count + 1))
    for function, ours, keys, loop in (
        (
            "group_scan",
            lambda: rowcl.group_scan(x, ids, count=count, nan="skip"),
            ids,
            lambda: by_id(np.empty_like(x), x, ids, np.zeros(count)),
        ),
        (
            "span_scan",
            lambda: rowcl.span_scan(x, offsets[:-1], offsets[1:], nan="skip"),
            ascending,
            lambda: by_span(np.empty_like(x), x, offsets),
        ),
    ):

        def agrees(ours: Any = ours, loop: Any = loop) -> bool:
            return _close(ours(), loop())

        def cumsum(keys: Any = keys) -> Any:
            return column.groupby(keys).cumsum()

        yield Job(f"{function} of {name}, to pandas", ours, {"cumsum": cumsum}, agrees, floor=1.5)
        yield Job(f"{function} of {name}, to Numba", ours, {"a loop": loop}, agrees, floor=0.8)


def _best(name: str, x: Any, ids: Any, count: int) -> Job:
    import polars as pl

    x = np.nan_to_num(x)
    table = pl.DataFrame({"id": ids, "x": x})

    def by_sorting() -> Any:
        order = np.lexsort((-x, ids))
        return x[order[np.searchsorted(ids[order], np.arange(count))[:, None] + np.arange(3)]]

    def ours() -> Any:
        return rowcl.group_top_k(x, ids, 3, count=count)[0]

    peers = {
        "polars": lambda: table.group_by("id").agg(pl.col("x").top_k(3)),
        "lexsort": by_sorting,
    }
    return Job(f"group_top_k of {name}", ours, peers, lambda: _close(ours(), by_sorting()), floor=2)


def tables(bench: Bench) -> Iterator[Job]:
    # The peers run only on a CPU.
    if bench.on_device:
        return
    x = _with_holes(bench, (TERMS,), np.float64)
    for count in 100, 100_000:
        name, ids = f"5M in {count:,} groups", bench.random.integers(count, size=TERMS)
        yield from (_skipping(name, x, ids, count, 0, op) for op in OPS)
        yield from _scans(name, x, ids, count)
        yield _best(name, x, ids, count)
    months = np.arange("2001", 3650, dtype="datetime64[D]").astype("datetime64[M]").astype(int) % 12
    x = _with_holes(bench, (3650, 180, 360), np.float32)
    yield from (_skipping("a cube, time first", x, months, 12, 0, op) for op in OPS)
    x = x.reshape(180, 360, 3650)
    yield from (_skipping("a cube, time last", x, months, 12, 2, op) for op in OPS)
