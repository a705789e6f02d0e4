"""Ten times the work may take twelve times the time. The peer is rowcl, on each tenth in turn."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rowcl
from job import Bench, Job, Run, same

FLOOR = 10 / 12


def growth(bench: Bench) -> Iterator[Job]:
    rows, ctx = bench.rows // 10 * 10, bench.ctx
    tenths = [slice(first, first + rows // 10) for first in range(0, rows, rows // 10)]
    data = bench.floats(rows, 2000)
    x, mask, out = map(bench.ours, (data, data < 0.5, np.zeros_like(data)))
    # Indexes stay inside the rows that the call is given.
    near, far = (bench.ours(bench.random.integers(n, size=n)) for n in (rows // 10, rows))
    draws = bench.ours(np.zeros(100 * rows, np.int64))
    weights = bench.ours(data.reshape(-1)[: 200 * rows])

    def index(part: slice) -> Any:
        return near if part in tenths else far

    def scaled(part: slice, factor: int) -> slice:
        return slice(factor * part.start, factor * part.stop)

    def draw(part: slice, p: Any, each: int) -> Any:
        count = part.stop - part.start
        into = draws[scaled(part, each)]
        return rowcl.choice(200 * count, each * count, False, p, seed=1, out=into, ctx=ctx)

    runs: dict[str, Callable[[slice], Any]] = {
        "where": lambda s: rowcl.where(mask[s], x[s], 0, out=out[s], ctx=ctx),
        "masked_scatter": lambda s: rowcl.masked_scatter(out[s], mask[s], x[s], ctx=ctx),
        "gather_rows": lambda s: rowcl.gather_rows(x[s], index(s), out=out[s], ctx=ctx),
        "scatter_rows": lambda s: rowcl.scatter_rows(out[s], index(s), x[s], op="mean", ctx=ctx),
        "choice": lambda s: draw(s, None, 100),
        "weighted choice": lambda s: draw(s, weights[scaled(s, 200)], 20),
        "span_reduce": lambda s: rowcl.span_reduce(x[s], [0], [s.stop - s.start], ctx=ctx),
        "all_spans": lambda s: rowcl.all_spans(x[s], 2, min_width=2, out=out[s][1:], ctx=ctx),
    }

    def job(name: str, run: Callable[[slice], Any]) -> Job:
        def whole() -> Any:
            return run(slice(0, rows))

        # The other cases check these results against a peer's; here they only have to repeat.
        return Job(
            f"growth of {name}",
            whole,
            {"ten tenths": lambda: [run(part) for part in tenths]},
            lambda: same(np.array(whole()), whole()),
            floor=FLOOR,
        )

    yield from (job(name, run) for name, run in runs.items())
    yield from (_scaled(name, *each) for name, each in _by_size(bench).items())


def _by_size(bench: Bench) -> dict[str, tuple[Callable[[int], Run], int]]:
    """Jobs that an obvious method would make quadratic, and the size of each."""
    ctx = bench.ctx

    def one_wide_width(length: int) -> Run:
        x, width = bench.ours(bench.floats(length)), length // 2
        return lambda: rowcl.all_spans(x, width, min_width=width, ctx=ctx)

    def one_span(length: int) -> Run:
        grad, x = bench.ours(bench.floats(1)), bench.ours(bench.floats(length))
        return lambda: rowcl.all_spans_grad(grad, x, length, min_width=length, ctx=ctx)

    def overlapping(count: int) -> Run:
        x, starts = bench.ours(bench.floats(2 * count)), np.arange(count)
        bounds = bench.ours(starts), bench.ours(starts + count)
        return lambda: rowcl.span_reduce(x, *bounds, ctx=ctx)

    def windows(count: int) -> Run:
        whole, src = bench.ours(bench.floats(4, 8 * count)), bench.ours(bench.floats(count, 8))
        dsts = [whole[:, 8 * i : 8 * i + 8] for i in range(count)]
        plan = rowcl.RowPlan([(i, 1) for i in range(count)], [4] * count, ctx=ctx)
        return lambda: plan.scatter(dsts, src)[-1]

    def shared_weights(rows: int) -> Run:
        p = bench.ours(bench.floats(10**6))
        return lambda: rowcl.choice(len(p), 10, False, p, seed=1, rows=rows, ctx=ctx)

    return {
        "all_spans of one wide width": (one_wide_width, 200_000),
        "all_spans_grad of one span": (one_span, 100_000),
        "n overlapping spans of n rows": (overlapping, 100_000),
        "a plan's scatter into column windows": (windows, 5000),
        "rows that share weights": (shared_weights, 160),
    }


def _scaled(name: str, make: Callable[[int], Run], size: int) -> Job:
    whole, tenths = make(size), [make(size // 10) for _ in range(10)]
    peers = {"ten tenths": lambda: [tenth() for tenth in tenths]}
    return Job(
        f"growth of {name}", whole, peers, lambda: same(np.array(whole()), whole()), floor=FLOOR
    )
