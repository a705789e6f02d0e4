"""Ten times the work may take twelve times the time. The peer is rowcl, on each tenth in turn."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rowcl
from job import Bench, Job, same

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

    return (job(name, run) for name, run in runs.items())
