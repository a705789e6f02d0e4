"""Counts what each job asks of a GPU, and fails if one is over its budget.

The spy library shows PoCL as a large card, and counts launches without running them.
"""

import ctypes
import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rowcl

SPY = ctypes.CDLL(os.environ["OPENCL_DYLIB_PATH"])
RANDOM = np.random.default_rng(0)
MILLION = 10**6


@dataclasses.dataclass
class Job:
    name: str
    launches: int
    operation: Callable[..., Any]
    arrays: list[Any]
    named: dict[str, Any] = dataclasses.field(default_factory=dict)
    counts_first: bool = False
    """The host waits for a count, so the kernels must really run."""
    items: range = range(1, 2**62)
    """Of the largest launch."""
    least_bus_bytes: int = 0
    """If given, it also runs on host arrays, and may move a tenth more than this."""


def floats(*shape: int) -> Any:
    return np.ones(shape, np.float32)


def rows(height: int, *shape: int) -> Any:
    return RANDOM.integers(height, size=shape)


def segments(length: int, count: int) -> list[Any]:
    edges = np.r_[0, np.sort(rows(length, count - 1)), length]
    return [edges[:-1].copy(), edges[1:].copy()]


def mask_jobs() -> Iterator[Job]:
    x, mask = floats(320, 10_000), rows(2, 320, 10_000) > 0
    yield Job("where by row", 1, rowcl.where, [mask[:, :1].copy(), x, x + 1])
    moved = mask.size + 3 * x.nbytes
    yield Job("where by element", 1, rowcl.where, [mask, x, x + 1], least_bus_bytes=moved)
    moved = mask.size + x.nbytes + 4 * mask.sum()
    yield Job("masked_select", 3, rowcl.masked_select, [x, mask], {}, True, least_bus_bytes=moved)
    yield Job("masked_scatter", 3, rowcl.masked_scatter, [x, mask, x + 1])
    yield Job("compress", 6, rowcl.compress, [mask[0], x, 1], counts_first=True)


def row_jobs(ctx: rowcl.Context) -> Iterator[Job]:
    table, few, many, add = floats(MILLION, 128), floats(1000, 128), 10**5, {"op": "add"}
    gathered = [table, rows(MILLION, many)]
    yield Job("gather", 2, rowcl.gather_rows, gathered, least_bus_bytes=many * 2 * 512)
    scattered, moved = [table, rows(MILLION, 1000), few], 3 * few.nbytes
    yield Job("scatter a few", 2, rowcl.scatter_rows, scattered, add, least_bus_bytes=moved)
    for name, used in ("scatter", 10**4), ("scatter to one row", 1):
        scattered = [floats(10**4, 128), rows(used, many), table[:many]]
        yield Job(name, 7, rowcl.scatter_rows, scattered, add, items=range(400_001))
    scattered = [floats(1000), rows(1000, MILLION), floats(MILLION)]
    yield Job("scatter scalars", 7, rowcl.scatter_rows, scattered, add)
    windows = [floats(10**4, 160)[:, :128] for _ in range(2)]
    yield Job("copy a window", 1, rowcl.copy_rows, windows, least_bus_bytes=2 * 10**4 * 512)
    yield Job("take_along_axis", 2, rowcl.take_along_axis, [few, rows(128, 1000, 64), 1])
    yield Job("put_along_axis", 2, rowcl.put_along_axis, [few, rows(128, 1000, 8), few[:, :8], 1])
    SPY.spy_sets_dry(False)
    plan = rowcl.RowPlan(np.arange(1000) % 600, 1000, ctx=ctx)
    yield Job("plan gather", 1, lambda src, ctx: plan.gather(src), [few])
    yield Job("plan scatter", 1, lambda *sides, ctx: plan.scatter(*sides, op="add"), [few, few + 1])


def sample_jobs() -> Iterator[Job]:
    out = {"out": np.zeros(MILLION, np.int64)}
    yield Job("choice", 1, rowcl.choice, [10 * MILLION, MILLION, False], out)
    for shape, size, launches in (
        ((10 * MILLION,), MILLION, {True: 4, False: 24}),
        ((10**4,), 10, {True: 1, False: 2}),
        ((64, 128_000), 1, {True: 3, False: 2}),
    ):
        for replace, most in launches.items():
            arrays = [shape[-1], size, replace, floats(*shape)]
            yield Job(f"{size} of {shape} weights, {replace=}", most, rowcl.choice, arrays)
    logits = floats(64, 128_256)
    yield Job("top_k", 2, rowcl.top_k, [logits, 50])
    filters = (4, {"temperature": 0.8}), (4, {"top_k": 50, "top_p": 0.9}), (6, {"top_p": 0.9})
    for most, settings in filters:
        yield Job(f"sample_logits {settings}", most, rowcl.sample_logits, [logits], settings)
    spans = [*segments(3 * MILLION, 10**5), 10]
    yield Job("span_choice", 2, rowcl.span_choice, [*spans, False])
    for replace in True, False:
        arrays = [*spans, replace, floats(3 * MILLION)]
        yield Job(f"span_choice by weight, {replace=}", 3, rowcl.span_choice, arrays)


def span_jobs() -> Iterator[Job]:
    x, spans = floats(MILLION, 64), segments(MILLION, 10**4)
    yield Job("segments", 4, rowcl.span_reduce, [x, *spans], least_bus_bytes=x.nbytes)
    yield Job("one segment", 4, rowcl.span_reduce, [x, *segments(MILLION, 1)])
    column = [floats(MILLION), *spans]
    yield Job("segments of a column", 4, rowcl.span_reduce, column, items=range(2**17, 2**62))
    for op in "logsumexp", "var":
        yield Job(op, 4, rowcl.span_reduce, [x, *spans, op])
    bags = {"index": rows(MILLION, MILLION), "weights": floats(MILLION)}
    yield Job("bags", 4, rowcl.span_reduce, [x, *spans], bags)
    yield Job("attention", 4, rowcl.span_reduce, [x, *spans, "mean"], {"scores": floats(MILLION)})
    yield Job("span_softmax", 4, rowcl.span_softmax, [floats(MILLION, 8), *spans])
    yield Job("span_scan", 4, rowcl.span_scan, [x, *spans])
    yield Job("scan of one span", 4, rowcl.span_scan, [floats(MILLION), *segments(MILLION, 1)])
    yield Job("span_top_k", 6, rowcl.span_top_k, [*column, 3])
    x, count = floats(16, 200, 768), len(rowcl.span_bounds(200, 50)[0])
    yield Job("all_spans", 1, rowcl.all_spans, [x, 50])
    yield Job("all_spans_grad", 1, rowcl.all_spans_grad, [floats(16, count, 768), x, 50])
    scores = {"scores": floats(16, 200)}
    yield Job("attention over all spans", 4, rowcl.all_spans, [x, 10, "mean"], scores)


def counts_of(job: Job, ctx: rowcl.Context, on_device: bool) -> list[int]:
    """Of a second call, when the first has built the kernels and filled the pool."""

    def placed(value: Any) -> Any:
        moves = on_device and isinstance(value, np.ndarray)
        return rowcl.to_device(value, ctx=ctx) if moves else value

    named = {name: placed(value) for name, value in job.named.items()}
    call = functools.partial(job.operation, *map(placed, job.arrays), **named, ctx=ctx)
    counts = (ctypes.c_int64 * 5)()
    SPY.spy_sets_dry(not job.counts_first)
    call()
    ctx.sync()
    SPY.spy_counts(counts)
    call()
    SPY.spy_counts(counts)
    return list(counts)


def excesses(job: Job, ctx: rowcl.Context, blocks: bool) -> Iterator[str]:
    launches, allocations, waits, _, items = counts_of(job, ctx, on_device=True)
    if not 0 < launches <= job.launches:
        yield f"{launches} launches"
    if allocations:
        yield f"{allocations} allocations"
    if waits > blocks + job.counts_first * (1 + (blocks and job.name == "compress")):
        yield f"{waits} waits"
    if items not in job.items:
        yield f"{items} work-items"
    if blocks and job.least_bus_bytes:
        _, _, waits, bus_bytes, _ = counts_of(job, ctx, on_device=False)
        if waits > 3 or bus_bytes > 1.1 * job.least_bus_bytes:
            yield f"{waits} waits and {bus_bytes / job.least_bus_bytes:.2f}x the bus bytes"


def main() -> None:
    problems, jobs = [], 0
    for blocks in True, False:
        ctx = rowcl.Context("gpu", asynchronous=not blocks)
        for family in mask_jobs(), row_jobs(ctx), sample_jobs(), span_jobs():
            for job in family:
                jobs += blocks
                problems += [
                    f"{job.name}, {blocks=}: {each}" for each in excesses(job, ctx, blocks)
                ]
    if problems:
        sys.exit("\n".join(problems))
    print(f"{jobs} jobs are within their launches, waits, allocations and bus traffic")


if __name__ == "__main__":
    main()
