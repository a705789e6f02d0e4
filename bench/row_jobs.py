"""The row cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, Run, same


def gather_job(bench: Bench, name: str, src: Any, floor: float | None = None) -> Job:
    index, out = bench.random.integers(len(src), size=len(src)), np.zeros_like(src)
    *ours, our_out = map(bench.ours, (src, index, out))
    their_src, their_index, their_out = map(bench.theirs, (src, index, out))
    # NumPy takes along the first axis in memory, and buffers its output unless it may clip.
    flipped = src.flags.fnc
    arrays = (src.T, index, 1, out.T) if flipped else (src, index, 0, out)
    peers = {
        "index_select": lambda: torch.index_select(their_src, 0, their_index, out=their_out),
        "np.take": lambda: np.take(*arrays, mode="clip"),
    }
    if flipped:
        peers["index_select"] = lambda: torch.index_select(
            their_src.T, 1, their_index, out=their_out.T
        )
    return Job(
        name,
        lambda: rowcl.gather_rows(*ours, out=our_out, ctx=bench.ctx),
        peers,
        lambda: same(rowcl.gather_rows(*ours, ctx=bench.ctx), src[index]),
        2 * src.nbytes + index.nbytes,
        floor,
    )


def scatter_job(
    bench: Bench, name: str, dst: Any, index: Any, src: Any, floor: float | None = None
) -> Job:
    ours = [bench.ours(each) for each in (dst, index, src)]
    their_dst, their_index, their_src = map(bench.theirs, (dst, index, src))

    def run() -> Any:
        return rowcl.scatter_rows(*ours, op="add", ctx=bench.ctx)

    def check() -> bool:
        wanted = their_dst.double().index_add(0, their_index, their_src.double())
        return same(run(), wanted, 2e-5 * float(wanted.max()))

    peers: dict[str, Run] = {"index_add_": lambda: their_dst.index_add_(0, their_index, their_src)}
    if src.ndim == 1:
        theirs = dst.copy()
        peers["bincount"] = lambda: np.bincount(index, src, len(dst))
        peers["add.at"] = lambda: np.add.at(theirs, index, src)
    moved = src.nbytes + index.nbytes + 2 * len(np.unique(index)) * dst[:1].nbytes
    return Job(name, run, peers, check, moved, floor)


def gather(bench: Bench) -> Iterator[Job]:
    yield gather_job(bench, "gather", bench.floats(bench.rows, 2000), 1)


def scatter_add(bench: Bench) -> Iterator[Job]:
    dst, src = bench.floats(bench.rows, 2000), bench.floats(bench.rows, 2000)
    index = bench.random.integers(bench.rows, size=bench.rows)
    yield scatter_job(bench, "scatter-add", dst, index, src, 1)


def scatter_add_skew(bench: Bench) -> Iterator[Job]:
    dst, src = bench.floats(100_000, 64), bench.floats(1_000_000, 64)
    index = bench.random.integers(len(dst), size=len(src))
    spread = scatter_job(bench, "scatter-add 64 columns", dst, index, src)
    yield spread
    skewed = scatter_job(
        bench, "scatter-add-skew", dst.copy(), np.full_like(index, 7), src, 1 / 1.5
    )
    skewed.peers = {"rowcl, random rows": spread.ours}
    yield skewed


def scatter_scalars(bench: Bench) -> Iterator[Job]:
    index, src = bench.random.integers(10_000, size=2_000_000), bench.floats(2_000_000)
    yield scatter_job(bench, "scatter-scalars", bench.floats(10_000), index, src, 0.8)


def gather_columns(bench: Bench) -> Iterator[Job]:
    yield gather_job(bench, "gather-columns", bench.floats(3000, 512).T, 1)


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
