"""Whole steps of graph networks and recommenders, on groups and bags."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
import rowcl.torch as rt
from job import Bench, Job, Run, same
from model_jobs import parameter, step_job

NODES, EDGES = 25_000, 300_000


def _messages(bench: Bench, edges: torch.Tensor) -> Job:
    x, weights = parameter(bench, NODES, 96), bench.theirs(bench.floats(EDGES))
    targets, sources = (rowcl.Groups(each, NODES) for each in edges)
    with warnings.catch_warnings(action="ignore"):
        coo = torch.sparse_coo_tensor(edges, weights, (NODES, NODES)).coalesce()
        csr = coo.to_sparse_csr()
    peers = {
        "csr @ x": lambda: csr @ x,
        "sparse.mm": lambda: torch.sparse.mm(csr, x),
        "sparse.mm of coo": lambda: torch.sparse.mm(coo, x),
    }
    return step_job(
        "step: weighted message passing",
        1.5,
        [x],
        lambda: rt.group_reduce(x, targets, index=sources, weights=weights),
        **peers,
    )


def _attention(bench: Bench, edges: torch.Tensor) -> Job:
    x, near, far = parameter(bench, NODES, 4, 16), parameter(bench, 64, 4), parameter(bench, 64, 4)
    groups, (targets, sources) = [rowcl.Groups(each, NODES) for each in edges], edges

    def ours() -> Any:
        scores = rt.gather_rows((x.flatten(1) @ near), groups[0]) + rt.gather_rows(
            (x.flatten(1) @ far), groups[1]
        )
        shares = rt.group_softmax(torch.nn.functional.leaky_relu(scores), groups[0])
        return rt.group_reduce(x, groups[0], index=groups[1], weights=shares)

    def theirs() -> Any:
        scores = (x.flatten(1) @ near).index_select(0, targets) + (x.flatten(1) @ far).index_select(
            0, sources
        )
        scores, zeros = torch.nn.functional.leaky_relu(scores), x.new_zeros(NODES, 4)
        tops = zeros.scatter_reduce(
            0, targets[:, None].expand(-1, 4), scores.detach(), "amax", include_self=False
        )
        shares = (scores - tops.index_select(0, targets)).exp()
        shares = shares / zeros.index_add(0, targets, shares).index_select(0, targets)
        return torch.zeros_like(x).index_add_(
            0, targets, x.index_select(0, sources) * shares[..., None]
        )

    return step_job("step: graph attention", 3, [x, near, far], ours, index_add_=theirs)


def _recommender(bench: Bench) -> Job:
    rows, bags = 400_000, 3000
    # Zipf's law, with the popular ids anywhere in the table.
    chances = 1 / np.arange(1, rows + 1)
    ids = bench.theirs(
        bench.random.choice(bench.random.permutation(rows), (bags, 20), p=chances / chances.sum())
    )
    table = bench.floats(rows, 64)

    def step(kind: Any) -> Run:
        module = kind.from_pretrained(
            bench.theirs(table.copy()), freeze=False, mode="sum", sparse=True
        )
        optimiser = torch.optim.Adagrad(module.parameters(), initial_accumulator_value=1)

        def run() -> Any:
            optimiser.zero_grad()
            module(ids).square().mean().backward()
            optimiser.step()
            return module.weight.detach()

        return run

    ours, theirs = step(rt.EmbeddingBag), step(torch.nn.EmbeddingBag)
    return Job(
        "step: sparse Adagrad on bags",
        ours,
        {"EmbeddingBag": theirs},
        lambda: same(ours().cpu(), theirs(), 1e-5),
        floor=1.2,
    )


def graphs(bench: Bench) -> Iterator[Job]:
    if bench.on_device and not bench.cuda:
        return
    edges = bench.theirs(bench.random.integers(NODES, size=(2, EDGES)))
    yield _messages(bench, edges)
    yield _attention(bench, edges)
    yield _recommender(bench)
