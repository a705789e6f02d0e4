"""Cliffs of whole classes of jobs: a type, a width, an axis or a size that a path leaves out."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import rowcl
import rowcl.torch
import rowcl.torch_scatter
from cliff_jobs import MILLION, cliff
from job import Bench, Job, Run


def _by_id(bench: Bench) -> Iterator[Job]:
    x = bench.random.random(MILLION)
    terms = torch.from_numpy(x.astype("f4"))
    for count in 10_000, 500_000:
        ids = bench.random.integers(count, size=MILLION)
        index = torch.from_numpy(ids)
        yield cliff(
            f"sum of scalars in {count:,} groups",
            functools.partial(rowcl.group_reduce, x, ids, count=count),
            "bincount",
            functools.partial(np.bincount, ids, x, count),
            1e-9,
        )
        yield cliff(
            f"scatter_sum into {count:,}",
            functools.partial(rowcl.torch_scatter.scatter_sum, terms, index, 0, dim_size=count),
            "index_add_",
            lambda index=index, count=count: torch.zeros(count).index_add_(0, index, terms),  # type: ignore[misc]
            1e-3,
        )
    rows, full = (
        terms.view(-1, 8),
        torch.from_numpy(bench.random.integers(10_000, size=(MILLION // 8, 8))),
    )
    yield cliff(
        "scatter_sum with a full index",
        lambda: rowcl.torch_scatter.scatter_sum(rows, full, 0, dim_size=10_000),
        "scatter_add_",
        lambda: torch.zeros(10_000, 8).scatter_add_(0, full, rows),
        1e-3,
    )
    wide, places = terms.view(100, -1), torch.from_numpy(bench.random.integers(1000, size=10_000))
    yield cliff(
        "scatter-add along the last axis",
        lambda: rowcl.scatter_rows(torch.zeros(100, 1000), places, wide, axis=1, op="add"),
        "index_add_",
        lambda: torch.zeros(100, 1000).index_add_(1, places, wide),
        1e-4,
    )
    three = np.ones(3, "f4")
    small, large = (
        functools.partial(rowcl.group_softmax, three, np.array([0, 0, top]))
        for top in (10**5, 10**7)
    )
    yield cliff("group_softmax with an id of 1e7", large, "with an id of 1e5", small)


def _halves(bench: Bench) -> Iterator[Job]:
    index = torch.from_numpy(bench.random.integers(50_000, size=100_000))
    edges = torch.arange(0, len(index) + 1, 20)
    for dtype in torch.bfloat16, torch.float16:
        table = torch.from_numpy(bench.floats(50_000, 128)).to(dtype)
        ours = functools.partial(rowcl.span_reduce, table, edges[:-1], edges[1:], index=index)
        theirs = functools.partial(functional.embedding_bag, index.view(-1, 20), table, mode="sum")
        yield cliff(f"bags of {dtype}", ours, "embedding_bag", theirs, 0.3)

    small = bench.random.integers(100, size=(4000, 1000), dtype="u1")
    ours_u8, theirs_u8 = small.copy(), small.copy()
    yield cliff(
        "copy_rows add of u8",
        lambda: rowcl.copy_rows(ours_u8, small, op="add"),
        "np.add",
        lambda: np.add(theirs_u8, small, out=theirs_u8),
    )
    halves = torch.from_numpy(bench.floats(2000, 1000)).half()
    ours_f16, theirs_f16 = halves.clone(), halves.clone()
    yield cliff(
        "copy_rows add of f16",
        lambda: rowcl.copy_rows(ours_f16, halves, op="add"),
        "add_",
        lambda: theirs_f16.add_(halves),
    )


def _both_passes(forward: Any, *leaves: torch.Tensor) -> Run:
    def run() -> torch.Tensor:
        result = forward(*leaves)
        return torch.autograd.grad(result, leaves, result.detach())[-1]

    return run


def _messages(bench: Bench) -> Iterator[Job]:
    nodes, edges = 5000, 100_000
    sources, targets = torch.from_numpy(bench.random.integers(nodes, size=(2, edges)))
    index, ids = rowcl.Groups(sources, nodes), rowcl.Groups(targets, nodes)

    def ours(x: torch.Tensor, weights: torch.Tensor) -> Any:
        return rowcl.torch.group_reduce(x, ids, index=index, weights=weights)

    def theirs(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        messages = x.index_select(0, sources) * weights.view(*weights.shape, *[1] * (x.dim() - 2))
        return torch.zeros_like(x).index_add_(0, targets, messages)

    for name, row in ("a weight a feature", (64,)), ("8 heads of 8", (8, 8)):
        arrays = bench.floats(nodes, *row), bench.floats(edges, row[0])
        leaves = [torch.from_numpy(each).requires_grad_() for each in arrays]
        yield cliff(
            f"messages with {name}, both passes",
            _both_passes(ours, *leaves),
            "index_add_",
            _both_passes(theirs, *leaves),
            1e-3,
        )


def _columns(bench: Bench) -> Iterator[Job]:
    x = bench.floats(MILLION)
    for name, column, length in (
        ("i32 segments of 100", (1e6 * x).astype("i4"), 100),
        ("one span of f32", x, MILLION),
        ("one span of u8", (200 * x).astype("u1"), MILLION),
    ):
        starts = np.arange(0, MILLION, length)
        yield cliff(
            f"max of {name}",
            functools.partial(rowcl.span_reduce, column, starts, starts + length, "max"),
            "maximum.reduceat",
            functools.partial(np.maximum.reduceat, column, starts),
        )
    leaf, edges = torch.from_numpy(x).requires_grad_(), torch.arange(0, MILLION + 1, 100)
    yield cliff(
        "logsumexp of segments, both passes",
        _both_passes(
            lambda x: rowcl.torch.span_reduce(x, edges[:-1], edges[1:], "logsumexp"), leaf
        ),
        "logsumexp",
        _both_passes(lambda x: x.view(-1, 100).logsumexp(1), leaf),
        1e-5,
    )
    logits, whole = torch.from_numpy(x[:150_000]), (np.array([0]), np.array([150_000]))
    yield cliff(
        "logsumexp of a row of logits",
        lambda: rowcl.span_reduce(logits, *whole, "logsumexp"),
        "logsumexp",
        lambda: logits.logsumexp(0, keepdim=True),
        1e-4,
    )


def _windows(bench: Bench) -> Iterator[Job]:
    x = bench.floats(20_000, 64)

    def rolling(width: int) -> Run:
        return lambda: rowcl.all_spans(x, width, min_width=width)

    def unfolded(width: int) -> Run:
        return lambda: torch.from_numpy(x).unfold(0, width, 1).sum(-1)

    yield cliff("a rolling sum of 100", rolling(100), "unfold", unfolded(100), 1e-3)
    yield cliff("a rolling sum of 127", rolling(127), "of 128", rolling(128), 1e-3, unfolded(127))
    bounds = rowcl.span_bounds(len(x), 500, min_width=500)
    yield cliff(
        "gradient of a rolling sum of 500",
        lambda: rowcl.all_spans_grad(x[499:], x, 500, min_width=500),
        "its forward pass, twice",
        rolling(500),
        1e-3,
        lambda: rowcl.span_reduce_grad(x[499:], x, *bounds),
        times=2,
    )


def _selections(bench: Bench) -> Iterator[Job]:
    table = np.asfortranarray(bench.floats(2000, 2000))
    picks = bench.random.integers(2000, size=1000)
    yield cliff(
        "a gather of Fortran columns",
        lambda: rowcl.gather_rows(table, picks, axis=1),
        "indexing",
        lambda: table[:, picks],
    )
    small = bench.random.integers(100, size=MILLION)
    yield cliff(
        "top 5,000 of small integers",
        lambda: rowcl.top_k(small, 5000)[0],
        "topk",
        lambda: torch.from_numpy(small).topk(5000)[0],
    )
    triples = bench.floats(300_000, 3)
    yield cliff(
        "arg-max of rows of 3",
        lambda: rowcl.top_k(triples, 1)[1],
        "max",
        lambda: torch.from_numpy(triples).max(1, keepdim=True)[1],
    )

    def drawing(size: int) -> Run:
        p, starts = bench.floats(size), np.arange(size // 2)
        return lambda: rowcl.span_choice(starts, starts + size // 2, 1, p=p, seed=1)

    large = drawing(40_000)
    yield cliff(
        "weighted span_choice on overlapping spans",
        large,
        "a tenth of it, 7 times",
        drawing(4000),
        wanted=large,
        times=7,
    )


def class_cliffs(bench: Bench) -> Iterator[Job]:
    families = _by_id, _halves, _messages, _columns, _windows, _selections
    for family in families if not bench.on_device else ():
        yield from family(bench)
