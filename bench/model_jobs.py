"""Whole steps of small models, with PyTorch's threaded products before and after rowcl's call."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn.functional import embedding, embedding_bag

import rowcl.torch as rt
from job import Bench, Job, Run, same

Model = Callable[[], torch.Tensor]


def parameter(bench: Bench, *shape: int) -> torch.Tensor:
    return bench.theirs(bench.floats(*shape) - 0.5).requires_grad_()


def step_job(
    name: str, floor: float, parameters: list[torch.Tensor], ours: Model, **peers: Model
) -> Job:
    """Both passes, if there are parameters."""

    def step(model: Model) -> Run:
        def run() -> Any:
            result = model()
            return (
                [result, *torch.autograd.grad(result.square().sum(), parameters)]
                if parameters
                else [result]
            )

        return run

    def agrees() -> bool:
        pairs = zip(step(ours)(), step(next(iter(peers.values())))(), strict=True)
        return all(
            same(a.detach().cpu(), b.detach(), 1e-3 * b.abs().max().item()) for a, b in pairs
        )

    return Job(
        name, step(ours), {name: step(each) for name, each in peers.items()}, agrees, floor=floor
    )


def _lookup(bench: Bench) -> Job:
    x, first, second = (
        bench.theirs(bench.floats(50, 16)),
        parameter(bench, 16, 16),
        parameter(bench, 16, 16),
    )
    index = bench.theirs(bench.random.integers(50, size=8))
    return step_job(
        "step: 8 rows of a 50 x 16 table",
        0.65,
        [first, second],
        lambda: rt.gather_rows(x @ first, index) @ second,
        index_select=lambda: (x @ first).index_select(0, index) @ second,
        embedding=lambda: embedding(index, x @ first) @ second,
    )


def _graph_layer(bench: Bench, nodes: int, edges: int, floor: float) -> Job:
    x, first, second = (
        bench.theirs(bench.floats(nodes, 64)),
        parameter(bench, 64, 64),
        parameter(bench, 64, 64),
    )
    sources, targets = bench.theirs(bench.random.integers(nodes, size=(2, edges)))

    def ours() -> torch.Tensor:
        messages = rt.gather_rows(x @ first, sources)
        return rt.scatter_rows(torch.zeros_like(x), targets, messages, op="add") @ second

    def theirs() -> torch.Tensor:
        messages = (x @ first).index_select(0, sources)
        return torch.zeros_like(x).index_add_(0, targets, messages) @ second

    name = f"step: a graph layer of {nodes:,} nodes and {edges:,} edges"
    return step_job(name, floor, [first, second], ours, index_add_=theirs)


def _bags(bench: Bench) -> Job:
    table, weight = parameter(bench, 20_000, 64), parameter(bench, 64, 64)
    index, edges = bench.theirs(bench.random.integers(20_000, size=256 * 20)), 20 * np.arange(257)
    starts, ends = bench.theirs(edges[:-1]), bench.theirs(edges[1:])
    return step_job(
        "step: 256 bags of 20",
        0.95,
        [table, weight],
        lambda: rt.span_reduce(table, starts, ends, index=index) @ weight,
        embedding_bag=lambda: embedding_bag(index, table, starts, mode="sum") @ weight,
    )


def _all_spans(bench: Bench) -> Job:
    x, first, second = (
        bench.theirs(bench.floats(8, 60, 128)),
        parameter(bench, 128, 128),
        parameter(bench, 128, 128),
    )

    def differences() -> torch.Tensor:
        sums = torch.nn.functional.pad((x @ first).cumsum(1), (0, 0, 1, 0))
        return torch.cat([sums[:, width:] - sums[:, :-width] for width in range(1, 9)], 1) @ second

    def widening() -> torch.Tensor:
        parts = [x @ first]
        for width in range(1, 8):
            parts.append(parts[-1][:, :-1] + parts[0][:, width:])
        return torch.cat(parts, 1) @ second

    return step_job(
        "step: all spans to width 8",
        0.95,
        [first, second],
        lambda: rt.all_spans(x @ first, 8) @ second,
        widening=widening,
        cumsum=differences,
    )


def _inference(bench: Bench) -> Job:
    x, weight = bench.theirs(bench.floats(4000, 128)), bench.theirs(bench.floats(128, 128))
    index = bench.theirs(bench.random.integers(4000, size=4000))
    return step_job(
        "step: a gather between products, no gradients",
        0.95,
        [],
        lambda: rt.gather_rows(x @ weight, index) @ weight,
        index_select=lambda: (x @ weight).index_select(0, index) @ weight,
    )


def models(bench: Bench) -> Iterator[Job]:
    if bench.on_device and not bench.cuda:
        return
    yield _lookup(bench)
    for nodes, edges, floor in (600, 1300, 0.85), (2700, 10_000, 0.95), (40_000, 400_000, 1.3):
        yield _graph_layer(bench, nodes, edges, floor)
    yield from (make(bench) for make in (_bags, _all_spans, _inference))
