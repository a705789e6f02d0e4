"""Ordinary jobs that an obvious method makes far slower than their neighbours."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, Run, same

FLOOR = 0.5
MILLION = 10**6


def cliff(
    name: str,
    ours: Run,
    peer: str,
    theirs: Run,
    tolerance: float = 0,
    wanted: Run | None = None,
    times: int = 1,
) -> Job:
    peers = {peer: theirs if times == 1 else lambda: [theirs() for _ in range(times)]}
    return Job(
        f"cliff: {name}",
        ours,
        peers,
        lambda: same(ours(), (wanted or theirs)(), tolerance),
        floor=FLOOR,
    )


def _at(function: Any, out: Any, index: Any, x: Any) -> Any:
    function.at(out, index, x)
    return out


def _sampling(bench: Bench) -> Iterator[Job]:
    x, rising, rows = (
        bench.floats(MILLION),
        np.arange(MILLION, dtype="f4"),
        bench.floats(100_000, 24),
    )
    yield cliff(
        "top 20 of rising values",
        lambda: rowcl.top_k(rising, 20)[0],
        "three of random ones",
        lambda: rowcl.top_k(x, 20),
        wanted=lambda: rising[:-21:-1],
        times=3,
    )
    yield cliff(
        "arg-max of rows of 24",
        lambda: rowcl.sample_logits(rows, temperature=0, seed=0),
        "argmax",
        lambda: rows.argmax(1),
    )
    p, n = x[:200_000], 200_000
    yield cliff(
        "half of one weighted span",
        lambda: rowcl.span_choice([0], [n], n // 2, False, p, seed=1)[0],
        "choice",
        lambda: rowcl.choice(n, n // 2, False, p, seed=1),
    )


def _scatters(bench: Bench) -> Iterator[Job]:
    x, few, each = (
        bench.floats(MILLION),
        bench.random.integers(100, size=MILLION),
        np.arange(MILLION),
    )

    def scatter(height: int, index: Any, op: str) -> Run:
        return lambda: rowcl.scatter_rows(np.zeros(height, "f4"), index, x, op=op)

    yield cliff(
        "max into 100 slots",
        scatter(100, few, "max"),
        "maximum.at",
        lambda: _at(np.maximum, np.zeros(100, "f4"), few, x),
    )
    yield cliff(
        "sorted, distinct scalars",
        scatter(MILLION, each, "add"),
        "add.at",
        lambda: _at(np.add, np.zeros(MILLION, "f4"), each, x),
    )
    shuffled = bench.random.permutation(MILLION)
    yield cliff(
        "a copy of scalars",
        scatter(MILLION, shuffled, "copy"),
        "index_copy_",
        lambda: torch.zeros(MILLION).index_copy_(0, *map(torch.from_numpy, (shuffled, x))),
    )
    for height in 100, MILLION:
        index = bench.random.integers(height, size=MILLION)
        plan = rowcl.RowPlan(index, height)

        def planned(plan: Any = plan, height: int = height) -> Any:
            return plan.scatter(np.zeros(height, "f4"), x, op="add")

        yield cliff(
            f"scalars through a plan into {height:,}",
            planned,
            "with no plan",
            scatter(height, index, "add"),
        )
    square, along = x.reshape(1000, 1000), bench.random.integers(1000, size=(1000, 1000))
    tensors = torch.from_numpy(along), torch.from_numpy(square)
    yield cliff(
        "put_along_axis with add",
        lambda: rowcl.put_along_axis(np.zeros_like(square), along, square, 1, op="add"),
        "scatter_add_",
        lambda: torch.zeros(1000, 1000).scatter_add_(1, *tensors),
        1e-5,
    )


def _spans(bench: Bench) -> Iterator[Job]:
    x, edges = bench.floats(MILLION), np.arange(0, MILLION + 1, 20)
    spans, grad = (edges[:-1], edges[1:]), bench.floats(len(edges) - 1)
    yield cliff(
        "max of 1-D segments",
        lambda: rowcl.span_reduce(x, *spans, "max"),
        "maximum.reduceat",
        lambda: np.maximum.reduceat(x, spans[0]),
    )
    yield cliff(
        "gradient of 1-D segments",
        lambda: rowcl.span_reduce_grad(grad, x, *spans),
        "repeat",
        lambda: grad.repeat(np.diff(edges)),
    )

    table, index, upstream = (
        bench.floats(100, 384),
        bench.random.integers(100, size=60_000),
        bench.floats(3000, 384),
    )
    leaf = torch.from_numpy(table).requires_grad_()
    bags = torch.nn.functional.embedding_bag(torch.from_numpy(index).view(-1, 20), leaf, mode="sum")
    yield cliff(
        "gradient of bags of a small table",
        lambda: rowcl.span_reduce_grad(upstream, table, edges[:3000], edges[1:3001], index=index),
        "embedding_bag's",
        lambda: torch.autograd.grad(bags, leaf, torch.from_numpy(upstream), retain_graph=True)[0],
        0.01,
    )

    rows, width = bench.floats(30_000, 4), 10_000
    wide, bounds = (
        bench.floats(len(rows) - width + 1, 4),
        rowcl.span_bounds(len(rows), width, min_width=width),
    )
    yield cliff(
        "all_spans_grad of one wide width",
        lambda: rowcl.all_spans_grad(wide, rows, width, min_width=width),
        "span_reduce_grad",
        lambda: rowcl.span_reduce_grad(wide, rows, *bounds),
        0.01,
    )
    for op in "mean", "max":
        pairs = x.reshape(-1, 2)
        one, two = (
            functools.partial(rowcl.all_spans_grad, each[19:], each, 20, op, min_width=20)
            for each in (x, pairs)
        )
        listed = rowcl.span_bounds(MILLION, 20, min_width=20)
        yield cliff(
            f"gradient of a rolling {op}",
            one,
            "of two columns, half as long",
            two,
            1e-5,
            functools.partial(rowcl.span_reduce_grad, x[19:], x, *listed, op),
        )
    rolling = importlib.import_module("pandas").Series(x).rolling(200)
    yield cliff(
        "rolling std",
        lambda: rowcl.all_spans(x, 200, "std", min_width=200),
        "twice pandas",
        lambda: rolling.std(ddof=0).to_numpy()[199:],
        1e-5,
        times=2,
    )
    long, short, span = np.ones(10**8, "f4"), np.ones(100, "f4"), (np.array([3]), np.array([50]))
    yield cliff(
        "a short span of a long array",
        lambda: rowcl.span_reduce(long, *span),
        "of a short one",
        lambda: rowcl.span_reduce(short, *span),
    )


def _narrow_rows(bench: Bench) -> Iterator[Job]:
    for width in 3, 8:
        table, index = bench.floats(100_000, width), bench.random.integers(100_000, size=400_000)
        edges = np.arange(0, len(index) + 1, 20)
        yield cliff(
            f"bags of {width} columns",
            functools.partial(rowcl.span_reduce, table, edges[:-1], edges[1:], index=index),
            "embedding_bag",
            functools.partial(
                torch.nn.functional.embedding_bag,
                torch.from_numpy(index.reshape(-1, 20)),
                torch.from_numpy(table),
                mode="sum",
            ),
            1e-4,
        )
        terms, groups = bench.floats(len(index), width), rowcl.Groups(index, len(table))
        yield cliff(
            f"gradient of groups of {width} columns",
            functools.partial(rowcl.group_reduce_grad, table, terms, groups),
            "index_select",
            functools.partial(torch.from_numpy(table).index_select, 0, torch.from_numpy(index)),
        )


def _orders(bench: Bench) -> Iterator[Job]:
    """Each operation whose time depends on its data, against itself on random data."""
    x, ids = bench.floats(MILLION), bench.random.integers(100_000, size=MILLION)
    table, edges = bench.floats(100_000, 16), np.arange(0, MILLION + 1, 1000)
    operations: dict[str, tuple[Any, Callable[[Any], Any]]] = {
        "top_k": (x, lambda x: rowcl.top_k(x, 100)[0]),
        "top-p": (x, lambda x: rowcl.sample_logits(9 * x.reshape(8, -1), top_p=0.9, seed=1)),
        "weighted choice": (x, lambda p: rowcl.choice(MILLION, 1000, False, p + 1, seed=1)),
        "masked_select": (x, lambda x: rowcl.masked_select(x, x < 0.5)),
        "scatter": (ids, lambda ids: rowcl.scatter_rows(np.zeros(100_000, "f4"), ids, x, op="add")),
        "scatter of rows": (
            ids[:100_000],
            lambda ids: rowcl.scatter_rows(np.zeros_like(table), ids, table, op="add"),
        ),
        "groups": (ids, lambda ids: rowcl.group_reduce(x, ids, "max", count=100_000)),
        "gradient of bags": (
            ids,
            lambda ids: rowcl.span_reduce_grad(
                table[:1000], table, edges[:-1], edges[1:], index=ids
            ),
        ),
    }
    for name, (data, run) in operations.items():
        skewed = (data.max() * (data / data.max()) ** 16).astype(data.dtype)
        orders = {
            "sorted": np.sort(data),
            "reversed": np.sort(data)[::-1].copy(),
            "constant": np.full_like(data, data[0]),
            "skewed": skewed,
        }
        for order, own in orders.items():
            ours: Callable[..., Any] = lambda run=run, own=own: run(own)  # noqa: E731
            theirs: Callable[..., Any] = lambda run=run, data=data: run(data)  # noqa: E731
            yield cliff(
                f"{name}, {order}", ours, "three on random data", theirs, wanted=ours, times=3
            )


def cliffs(bench: Bench) -> Iterator[Job]:
    for family in (
        (_sampling, _scatters, _spans, _narrow_rows, _orders) if not bench.on_device else ()
    ):
        yield from family(bench)
