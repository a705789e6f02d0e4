"""Indexing along any axis. Each job must be at least level with NumPy and PyTorch."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, Run, same


def _job(name: str, run: Run, peers: dict[str, Run], wanted: Any) -> Job:
    return Job(name, run, peers, lambda: same(run(), wanted), floor=1)


def _gather(bench: Bench, name: str, x: Any, shape: tuple[int, ...], axis: int) -> Job:
    index = bench.random.integers(x.shape[axis], size=shape)
    wanted, out = np.take(x, index, axis), np.zeros_like(np.take(x, index, axis))
    *ours, our_out = map(bench.ours, (x, index, out))
    their_x, flat = bench.theirs(x), bench.theirs(index.ravel())
    their_out = bench.theirs(out).flatten(axis, axis + index.ndim - 1)
    peers: dict[str, Run] = {
        "index_select": lambda: torch.index_select(their_x, axis, flat, out=their_out),
        "np.take": lambda: np.take(x, index, axis, out, "clip"),
    }
    return _job(
        name, lambda: rowcl.gather_rows(*ours, axis=axis, out=our_out, ctx=bench.ctx), peers, wanted
    )


def _along(bench: Bench, x: Any, axis: int) -> Iterator[Job]:
    index, out = np.argsort(bench.floats(*x.shape), axis), np.zeros_like(x)
    our_x, our_index, our_out = map(bench.ours, (x, index, out))
    their_x, their_index, their_out = map(bench.theirs, (x, index, out))
    yield _job(
        f"take_along_axis {axis}",
        lambda: rowcl.take_along_axis(our_x, our_index, axis, out=our_out, ctx=bench.ctx),
        {
            "torch.gather": lambda: torch.gather(their_x, axis, their_index, out=their_out),
            "np.take_along_axis": lambda: np.take_along_axis(x, index, axis),
        },
        np.take_along_axis(x, index, axis),
    )
    yield _job(
        f"put_along_axis {axis}",
        lambda: rowcl.put_along_axis(our_out, our_index, our_x, axis, ctx=bench.ctx),
        {
            "scatter_": lambda: their_out.scatter_(axis, their_index, their_x),
            "np.put_along_axis": lambda: np.put_along_axis(out, index, x, axis),
        },
        np.take_along_axis(x, np.argsort(index, axis), axis),
    )
    mask = bench.mask(0.5, x.shape[axis])
    our_mask, their_mask = bench.ours(mask), bench.theirs(mask)
    before: Any = (slice(None),) * axis
    yield _job(
        f"compress {axis}",
        lambda: rowcl.compress(our_mask, our_x, axis, ctx=bench.ctx),
        {
            "np.compress": lambda: np.compress(mask, x, axis),
            "x[mask]": lambda: x[(*before, mask)],
            "torch x[mask]": lambda: their_x[(*before, their_mask)],
            "index_select": lambda: their_x.index_select(axis, their_mask.nonzero()[:, 0]),
        },
        np.compress(mask, x, axis),
    )


def indexing(bench: Bench) -> Iterator[Job]:
    yield _gather(bench, "gather by a 2-D index", bench.floats(50_000, 256), (32, 512), 0)
    yield _gather(bench, "gather on axis 1", bench.floats(32, 512, 128), (512,), 1)
    for axis in (0, 1):
        yield from _along(bench, bench.floats(2048, 1024), axis)
