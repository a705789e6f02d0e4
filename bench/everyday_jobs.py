"""Eight jobs on arrays of the sizes that most programs have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, same
from mask_jobs import select, where
from row_jobs import gather_job, scatter_job
from sample_jobs import uniform_job, weighted_job
from span_jobs import all_spans_job, segments_job

# The floors of the geometric mean and of each job, and the shapes.
SIZES = {
    "16 KB": (1, None, (64, 64), (61, 67)),
    "256 KB": (1.5, 0.8, (512, 128), (509, 129)),
    "2 MB": (2, 0.8, (2048, 256), (2039, 257)),
    "12 MB": (2, 0.8, (4096, 768), (4093, 769)),
}


def _jobs(bench: Bench, rows: int, width: int) -> Iterator[Job]:
    a, b, n = bench.floats(rows, width), bench.floats(rows, width), rows * width // 4
    yield where(bench, "where", bench.mask(0.5, rows, 1), a, b)
    yield select(bench, "masked_select", bench.mask(0.5, rows, width), a)
    yield gather_job(bench, "gather", a)
    yield scatter_job(bench, "scatter-add", b, bench.random.integers(rows, size=rows), a)
    yield segments_job(bench, "segments", a, rows // 20, skew=0.3)
    yield all_spans_job(bench, "all spans", a[None, : rows // 8 + 4], 8, "sum")
    yield uniform_job(bench, "choice", n)
    yield weighted_job(bench, "weighted choice", bench.floats(n), n // 10, replace=False)


def everyday(bench: Bench) -> Iterator[Job]:
    for size, (mean_floor, floor, *shapes) in SIZES.items():
        for rows, width in shapes:
            mean = f"everyday {size}, {rows} x {width}"
            for job in _jobs(bench, rows, width):
                job.name, job.floor, job.mean = (
                    f"{job.name}, {rows} x {width}",
                    floor,
                    (mean, mean_floor),
                )
                yield job


def tiny_gather(bench: Bench) -> Iterator[Job]:
    src, index = bench.floats(8, 16), np.array([5, 2])
    tensors = bench.theirs(src), bench.theirs(index)

    def job(kind: str, table: Any, rows: Any) -> Job:
        return Job(
            f"gather of two rows, {kind}",
            lambda: rowcl.gather_rows(table, rows, ctx=bench.ctx),
            {"index_select": lambda: torch.index_select(tensors[0], 0, tensors[1])},
            lambda: same(rowcl.gather_rows(table, rows, ctx=bench.ctx), src[index]),
            floor=1,
        )

    yield job("arrays", bench.ours(src), bench.ours(index))
    if not bench.on_device:
        yield job("tensors", *tensors)
