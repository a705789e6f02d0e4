"""The span cases."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, Run, same


def _by_width(spans: torch.Tensor, length: int, widths: int) -> tuple[torch.Tensor, ...]:
    return torch.split(spans, [length - width for width in range(widths)], dim=1)


def all_spans_job(
    bench: Bench, name: str, x: Any, widths: int, op: str, floor: float | None = None
) -> Job:
    batch, length, features = x.shape
    out = np.zeros(
        (batch, len(rowcl.span_bounds(length, widths, ctx=bench.ctx)[0]), features), x.dtype
    )
    our_x, our_out, their_x, their_out = (
        bench.ours(x),
        bench.ours(out),
        *map(bench.theirs, (x, out)),
    )
    parts, join = _by_width(their_out, length, widths), torch.add if op == "sum" else torch.maximum
    # The views are made once, outside the timing.
    steps = [(parts[w - 1][:, :-1], their_x[:, w:], parts[w]) for w in range(1, widths)]
    sums = bench.theirs(np.zeros((batch, length + 1, features), x.dtype))
    ends = [(sums[:, w + 1 :], sums[:, : length - w], parts[w]) for w in range(widths)]

    def extend() -> torch.Tensor:
        parts[0].copy_(their_x)
        for narrower, rows, wider in steps:
            join(narrower, rows, out=wider)
        return their_out

    def subtract() -> None:
        torch.cumsum(their_x, 1, out=sums[:, 1:])
        for through, before, part in ends:
            torch.sub(through, before, out=part)

    peers: dict[str, Run] = {f"one {join.__name__} a width": extend}
    if op == "sum":
        peers["cumsum"] = subtract
    return Job(
        name,
        lambda: rowcl.all_spans(our_x, widths, op, out=our_out, ctx=bench.ctx),
        peers,
        lambda: same(rowcl.all_spans(our_x, widths, op, ctx=bench.ctx), extend(), 2e-5 * widths),
        x.nbytes + out.nbytes,
        floor,
    )


def all_spans(bench: Bench) -> Iterator[Job]:
    for op in ("sum", "max"):
        yield all_spans_job(bench, f"all-spans {op}", bench.floats(16, 200, 768), 50, op, 2)


def all_spans_narrow(bench: Bench) -> Iterator[Job]:
    yield all_spans_job(bench, "all-spans-narrow", bench.floats(3, 2000, 2), 2000, "sum", 2)


def all_spans_grad(bench: Bench) -> Iterator[Job]:
    x, grad = bench.floats(16, 200, 768), bench.floats(16, 8775, 768)
    ours, parts = (bench.ours(grad), bench.ours(x)), _by_width(bench.theirs(grad), 200, 50)
    their_out, suffixes = (bench.theirs(np.zeros_like(x)) for _ in range(2))

    def run() -> Any:
        return rowcl.all_spans_grad(*ours, 50, ctx=bench.ctx)

    def add_widths() -> torch.Tensor:
        their_out.zero_(), suffixes.zero_()
        for width in reversed(range(50)):
            their_out[:, width:].add_(suffixes[:, : 200 - width].add_(parts[width]))
        return their_out

    def add_differences() -> torch.Tensor:
        suffixes.zero_()
        for width, part in enumerate(parts):
            suffixes[:, : 200 - width].add_(part)
            suffixes[:, width + 1 :].sub_(part[:, :-1])
        return torch.cumsum(suffixes, 1, out=their_out)

    peers: dict[str, Run] = {"one add a width": add_widths, "differences + cumsum": add_differences}
    moved = grad.nbytes + x.nbytes
    yield Job("all-spans-grad", run, peers, lambda: same(run(), add_widths(), 0.01), moved, 1.5)


def segments_job(
    bench: Bench, name: str, x: Any, count: int, floor: float | None = None, skew: float = 1.5
) -> Job:
    shares = np.cumsum(bench.random.lognormal(sigma=skew, size=count))
    edges = np.append(
        0, (shares / shares[-1] * (len(x) - count)).astype(int) + np.arange(count) + 1
    )
    out = np.zeros((count, *x.shape[1:]), x.dtype)
    *ours, our_out = map(bench.ours, (x, edges[:-1], edges[1:], out))
    their_x, their_edges, rows = map(bench.theirs, (x, edges, np.arange(len(x))))
    peers: dict[str, Run] = {
        "segment_reduce": lambda: torch.segment_reduce(
            their_x, "sum", offsets=their_edges, unsafe=True
        ),
        "embedding_bag": lambda: torch.nn.functional.embedding_bag(
            rows, their_x, their_edges[:-1], mode="sum"
        ),
        "reduceat": lambda: np.add.reduceat(x, edges[:-1], out=out),
    }
    if x.ndim == 1:
        del peers["embedding_bag"]

    def check() -> bool:
        wanted = np.add.reduceat(x, edges[:-1], dtype=np.float64)
        return same(rowcl.span_reduce(*ours, ctx=bench.ctx), wanted, 2e-5 * wanted.max())

    return Job(
        name,
        lambda: rowcl.span_reduce(*ours, out=our_out, ctx=bench.ctx),
        peers,
        check,
        x.nbytes + out.nbytes,
        floor,
    )


def segments(bench: Bench) -> Iterator[Job]:
    yield segments_job(bench, "segments", bench.floats(1_000_000, 64), 10_000, 1)


def segments_1d(bench: Bench) -> Iterator[Job]:
    yield segments_job(bench, "segments-1d", bench.floats(2_000_000), 20_000, 0.8)
