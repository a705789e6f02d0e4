"""Ordinary but awkward shapes, to find cliffs."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cliff_jobs import cliffs
from job import Bench, Job
from mask_jobs import scatter, select, where
from row_jobs import gather_job, scatter_job
from span_jobs import all_spans_job, segments_job

CLIFF = 0.7
ELEMENTS = 1 << 23


def _matrix(bench: Bench, rows: int, width: int, dtype: str, form: str) -> Any:
    flat = (100 * bench.floats(rows * width + 1)).astype(dtype)
    if form == "transposed":
        return flat[:-1].reshape(width, rows).T
    return (flat[1:] if form == "offset" else flat[:-1]).reshape(rows, width)


def _jobs(bench: Bench, rows: int, width: int, dtype: str = "f4", form: str = "") -> Iterator[Job]:
    name = f"{rows} x {width} {np.dtype(dtype)} {form}".strip()
    a, b = (_matrix(bench, rows, width, dtype, form) for _ in range(2))
    mask = np.asarray(bench.mask(0.5, rows, width), order="F" if form == "transposed" else "C")
    yield where(bench, f"where rows, {name}", bench.mask(0.5, rows, 1), a, b)
    yield where(bench, f"where elements, {name}", mask, a, b)
    yield select(bench, f"masked_select, {name}", mask, a)
    yield scatter(bench, f"masked_scatter, {name}", mask, b)
    yield gather_job(bench, f"gather, {name}", a)
    if dtype in ("f4", "f8"):
        yield scatter_job(
            bench, f"scatter add, {name}", b, bench.random.integers(rows, size=rows), a
        )
        yield segments_job(bench, f"segments, {name}", a, rows // 50 + 1)
        if rows >= 64:
            yield all_spans_job(bench, f"all_spans, {name}", a[None, : rows // 8] / 100, 8, "sum")


def sweep(bench: Bench) -> Iterator[Job]:
    yield from cliffs(bench)
    shapes: list[tuple[Any, ...]] = [(ELEMENTS // w, w) for w in (1, 2, 3, 40, 513, 625, 10_000)]
    shapes += [(ELEMENTS // 625, 625, dtype) for dtype in ("u1", "i2", "f8")]
    shapes += [(ELEMENTS // 512, 512, "f4", form) for form in ("offset", "transposed")]
    shapes += [(1, ELEMENTS), (1_000_000, 16)]
    shapes += [(rows, 1024) for rows in (1024, 2048, 4096, 32768)]
    for shape in shapes:
        for job in _jobs(bench, *shape):
            job.floor = CLIFF
            yield job
