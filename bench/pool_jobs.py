"""The pooling cases, each with its backward pass."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, Run, same


def _edges(bench: Bench, terms: int, spans: int) -> Any:
    return np.r_[0, np.sort(bench.random.choice(terms - 1, spans - 1, replace=False)) + 1, terms]


def _backward(
    name: str,
    run: Run,
    peer: str,
    forward: Callable[..., torch.Tensor],
    inputs: list[torch.Tensor],
    grad: torch.Tensor,
) -> Job:
    leaves = [each.detach().requires_grad_() for each in inputs]
    result = forward(*leaves)

    def theirs() -> Any:
        return torch.autograd.grad(result, leaves, grad, retain_graph=True)

    def check() -> bool:
        pairs = zip(run(), theirs(), strict=True)
        return all(same(ours, wanted, 1e-3 * float(wanted.abs().max())) for ours, wanted in pairs)

    return Job(f"{name}, backward", run, {peer: theirs}, check)


def bags(bench: Bench) -> Iterator[Job]:
    table, index = bench.floats(10**6, 64), bench.random.integers(10**6, size=500_000)
    edges, grad = _edges(bench, len(index), 50_000), bench.floats(50_000, 64)
    *ours, our_index, our_grad, out = map(
        bench.ours, (table, edges[:-1], edges[1:], index, grad, grad.copy())
    )
    their_table, their_index, offsets = map(bench.theirs, (table, index, edges[:-1]))

    def run() -> Any:
        return rowcl.span_reduce(*ours, index=our_index, out=out, ctx=bench.ctx)

    def bag(x: torch.Tensor = their_table) -> torch.Tensor:
        return torch.nn.functional.embedding_bag(their_index, x, offsets, mode="sum")

    moved = 256 * len(index) + index.nbytes + grad.nbytes
    yield Job("bags", run, {"embedding_bag": bag}, lambda: same(run(), bag(), 1e-3), moved, 1)
    yield _backward(
        "bags",
        lambda: [rowcl.span_reduce_grad(our_grad, *ours, index=our_index, ctx=bench.ctx)],
        "embedding_bag",
        bag,
        [their_table],
        bench.theirs(grad),
    )


def span_softmax(bench: Bench) -> Iterator[Job]:
    x, grad, edges = bench.floats(10**6, 8), bench.floats(10**6, 8), _edges(bench, 10**6, 100_000)
    our_x, our_grad, out, *bounds = map(bench.ours, (x, grad, x.copy(), edges[:-1], edges[1:]))
    their_x, offsets, owners = map(
        bench.theirs, (x, edges, np.repeat(np.arange(100_000), np.diff(edges)))
    )

    def run() -> Any:
        return rowcl.span_softmax(our_x, *bounds, out=out, ctx=bench.ctx)

    def by_row(terms: torch.Tensor, op: str) -> torch.Tensor:
        return torch.segment_reduce(terms, op, offsets=offsets, unsafe=True).index_select(0, owners)

    def softmax(x: torch.Tensor = their_x) -> torch.Tensor:
        weights = (x - by_row(x.detach(), "max")).exp_()
        return weights / by_row(weights, "sum")

    peer = "segment_reduce + exp"
    yield Job(
        "span-softmax", run, {peer: softmax}, lambda: same(run(), softmax(), 1e-5), 2 * x.nbytes, 3
    )
    run()
    yield _backward(
        "span-softmax",
        lambda: [rowcl.span_softmax_grad(our_grad, out, *bounds, ctx=bench.ctx)],
        peer,
        softmax,
        [their_x],
        bench.theirs(grad),
    )


def span_attention(bench: Bench) -> Iterator[Job]:
    x, scores = bench.floats(16, 200, 768), 4 * bench.floats(16, 200)
    starts, ends = (each[:, None] for each in rowcl.span_bounds(200, 10))
    grad, outside = (
        bench.floats(16, len(starts), 768),
        (np.arange(200) < starts) | (np.arange(200) >= ends),
    )
    our_x, our_scores, our_grad, out = map(bench.ours, (x, scores, grad, grad.copy()))
    *theirs, their_out, their_outside = map(bench.theirs, (x, scores, grad.copy(), outside))

    def run() -> Any:
        return rowcl.all_spans(our_x, 10, "mean", scores=our_scores, out=out, ctx=bench.ctx)

    def attend(
        x: torch.Tensor, scores: torch.Tensor, out: torch.Tensor | None = None
    ) -> torch.Tensor:
        return torch.bmm(
            scores[:, None].masked_fill(their_outside, -torch.inf).softmax(-1), x, out=out
        )

    def preallocated() -> torch.Tensor:
        return attend(theirs[0], theirs[1], their_out)

    peer, moved = "masked softmax + bmm", x.nbytes + grad.nbytes
    yield Job(
        "span-attention",
        run,
        {peer: preallocated},
        lambda: same(run(), preallocated(), 1e-5),
        moved,
        3,
    )
    yield _backward(
        "span-attention",
        lambda: rowcl.all_spans_grad(our_grad, our_x, 10, "mean", scores=our_scores, ctx=bench.ctx),
        peer,
        attend,
        theirs,
        bench.theirs(grad),
    )
