"""Times each fast path against what the same job takes without it.

The tests run the same jobs, smaller, and compare each path's bits with the general one's.
"""

import argparse
import dataclasses
import os
import time
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np

import rowcl

LEAST_GAIN = 1.3
Run = Callable[[], Any]


class Data:
    """Random arguments, with about `elements` in the largest."""

    def __init__(self, ctx: rowcl.Context, elements: int, seed: int) -> None:
        self.ctx = ctx
        self.elements = elements
        self.random = np.random.default_rng(seed)

    def floats(self, *shape: int) -> Any:
        return self.random.standard_normal(shape, np.float32)

    def rows(self, width: int) -> Any:
        return self.floats(self.elements // width, width)

    def index(self, count: int, height: int) -> Any:
        return self.random.integers(height, size=count)

    def segments(self, length: int) -> tuple[Any, Any]:
        """About 20 rows each."""
        offsets = np.sort(self.index(length // 20 + 2, length + 1))
        return offsets[:-1], offsets[1:]


def gather(data: Data) -> Run:
    x = data.rows(64)
    index = data.index(len(x), len(x))
    return lambda: rowcl.gather_rows(x, index, ctx=data.ctx)


def scatter(op: str, width: int, terms_per_row: int) -> Callable[[Data], Run]:
    def job(data: Data) -> Run:
        src = data.rows(width)
        dst = data.floats(max(len(src) // terms_per_row, 1), width)
        index = data.index(len(src), len(dst))
        return lambda: rowcl.scatter_rows(dst, index, src, op=op, ctx=data.ctx)

    return job


def planned_scatter(data: Data) -> Run:
    src = data.rows(1)
    dst = data.floats(100, 1)
    plan = rowcl.RowPlan(data.index(len(src), len(dst)), len(dst), ctx=data.ctx)
    return lambda: plan.scatter(dst, src, op="add")


def running_groups(data: Data) -> Run:
    x = data.rows(1)
    x[::7] = np.nan
    ids = data.index(len(x), 50)
    settings: dict[str, Any] = {"count": 50, "nan": "skip", "ctx": data.ctx}
    return lambda: (
        rowcl.group_reduce(x, ids, "var", **settings),
        rowcl.group_scan(x, ids, **settings),
    )


def column_scan(data: Data) -> Run:
    x = data.rows(1)
    spans = data.segments(len(x))
    return lambda: rowcl.span_scan(x, *spans, ctx=data.ctx)


def best_of_groups(data: Data) -> Run:
    x = data.floats(data.elements)
    ids = data.index(len(x), 50)
    return lambda: rowcl.group_top_k(x, ids, 3, count=50, ctx=data.ctx)


def planned_gather(data: Data) -> Run:
    x = data.rows(64)
    plan = rowcl.RowPlan(data.index(len(x), len(x)), len(x), ctx=data.ctx)
    return lambda: plan.gather(x)


def grouping(data: Data) -> Run:
    ids = data.index(min(data.elements // 2, 12_000), data.elements // 8) // 3 * 3
    return lambda: rowcl.Groups(ids, data.elements // 8, ctx=data.ctx).order


def segments(op: str, width: int) -> Callable[[Data], Run]:
    def job(data: Data) -> Run:
        x = data.rows(width)
        spans = data.segments(len(x))
        return lambda: rowcl.span_reduce(x, *spans, op, ctx=data.ctx)

    return job


def long_segments(data: Data) -> Run:
    x = data.rows(4)
    offsets = np.sort(data.index(5, len(x) + 1))
    return lambda: rowcl.span_reduce(x, offsets[:-1], offsets[1:], ctx=data.ctx)


def segment_gradient(op: str, width: int = 16) -> Callable[[Data], Run]:
    def job(data: Data) -> Run:
        x = data.rows(width)
        spans = data.segments(len(x))
        grad = data.floats(len(spans[0]), width)
        return lambda: rowcl.span_reduce_grad(grad, x, *spans, op, ctx=data.ctx)

    return job


def message_gradient(width: int) -> Callable[[Data], Run]:
    """Of a sum over the edges of a graph."""

    def job(data: Data) -> Run:
        edges = data.elements // width
        nodes = edges // 16 + 1
        x = data.floats(nodes, width)
        ids, index = (rowcl.Groups(data.index(edges, nodes), nodes, ctx=data.ctx) for _ in range(2))
        return lambda: rowcl.group_reduce_grad(x, x, ids, index=index, ctx=data.ctx)

    return job


def head_gradient(data: Data) -> Run:
    x = data.floats(data.elements // 64, 8, 8)
    weights = data.floats(len(x), 8)
    ids = data.index(len(x), len(x))
    return lambda: rowcl.group_reduce_grad(x, x, ids, weights=weights, ctx=data.ctx)


def softmax(data: Data) -> Run:
    x = data.rows(4)
    spans = data.segments(len(x))
    return lambda: rowcl.span_softmax(x, *spans, ctx=data.ctx)


def all_spans(op: str, width: int, min_width: int, max_width: int) -> Callable[[Data], Run]:
    def job(data: Data) -> Run:
        x = data.floats(data.elements // width // (max_width - min_width + 1) + max_width, width)
        return lambda: rowcl.all_spans(x, max_width, op, min_width=min_width, ctx=data.ctx)

    return job


def top_k(data: Data) -> Run:
    x = data.floats(4, data.elements // 4)
    return lambda: rowcl.top_k(x, 10, ctx=data.ctx)


def top_k_of_short_rows(width: int, k: int) -> Callable[[Data], Run]:
    def job(data: Data) -> Run:
        x = data.rows(width)
        return lambda: rowcl.top_k(x, k, ctx=data.ctx)

    return job


def weighted_draws(data: Data) -> Run:
    p = np.abs(data.floats(min(data.elements, 5000)))
    return lambda: rowcl.choice(len(p), 100, p=p, seed=1, ctx=data.ctx)


def draws_from_overlapping_spans(data: Data) -> Run:
    p = np.abs(data.floats(data.elements // 16))
    starts = data.index(1000, len(p) // 2)
    return lambda: rowcl.span_choice(starts, starts + len(p) // 2, 2, p=p, seed=1, ctx=data.ctx)


def token(**settings: Any) -> Callable[[Data], Run]:
    def job(data: Data) -> Run:
        logits = data.floats(2, data.elements)
        return lambda: rowcl.sample_logits(
            logits, **settings, seed=1, return_logprob=True, ctx=data.ctx
        )

    return job


@dataclasses.dataclass
class Case:
    profiles: str
    job: Callable[[Data], Run]
    needs: str = "general"
    """The path within which it is chosen."""
    saves_time: bool = True
    """Otherwise it saves memory, and a test holds it to that."""


CASES = {
    "dense_rows": Case("gpu", gather),
    "scatter_in_order": Case("cpu", scatter("copy", 1, 2)),
    "accumulators": Case("cpu", scatter("add", 1, 50)),
    "plan_accumulators": Case("cpu", planned_scatter),
    "running_groups": Case("cpu", running_groups),
    "column_scan": Case("cpu", column_scan),
    "ranked_lists": Case("cpu", best_of_groups),
    "plan_index": Case("gpu", planned_gather),
    "scatter_marks": Case("gpu", scatter("copy", 8, 2)),
    "scatter_column": Case("gpu", scatter("add", 1, 1500)),
    "aligned_runs": Case("gpu", segments("sum", 32)),
    "scatter_by_key": Case("gpu", scatter("add", 8, 40)),
    "scatter_aligned": Case("gpu", scatter("add", 8, 1)),
    "short_sort": Case("cpu gpu", top_k_of_short_rows(120, 100)),
    "small_sort": Case("gpu", grouping),
    "modest_nodes": Case("gpu", long_segments, saves_time=False),
    "column_staged": Case("gpu", segments("sum", 1)),
    "column_lanes": Case("cpu", segments("sum", 1)),
    "column_any_order": Case("cpu", segments("max", 1)),
    "dense_spans": Case("cpu", segments("sum", 12)),
    "repeat_grad": Case("cpu gpu", segment_gradient("mean")),
    "column_grad": Case("cpu", segment_gradient("logsumexp", 1)),
    "owner_grad": Case("cpu gpu", segment_gradient("max")),
    "dense_grad": Case("cpu", message_gradient(12)),
    "dense_dots": Case("cpu", head_gradient),
    "narrow_softmax": Case("cpu", softmax),
    "running_spans": Case("cpu gpu", all_spans("sum", 16, 1, 40)),
    "skipped_widths": Case("cpu gpu", all_spans("sum", 16, 500, 531), needs="running_spans"),
    "shifted_rows": Case("cpu", all_spans("var", 1, 1, 16)),
    "short_lists": Case("cpu", top_k_of_short_rows(30, 5)),
    "pick_best": Case("cpu gpu", top_k),
    "shared_weights": Case("cpu", draws_from_overlapping_spans),
    "one_launch_draw": Case("gpu", weighted_draws),
    "greedy_logits": Case("gpu", token(temperature=0)),
    "picked_logits": Case("gpu", token(top_k=50, top_p=0.9, min_p=0.01)),
    "shared_logit_rows": Case("gpu", token(top_p=0.9)),
}


def context(paths: str, **variables: str) -> rowcl.Context:
    with mock.patch.dict(os.environ, ROWCL_PATH=paths, **variables):
        return rowcl.Context()


def best_times(runs: list[Run], seconds: float) -> list[float]:
    """The runs take turns, so that each meets the same noise."""
    best = [float("inf")] * len(runs)
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        for number, run in enumerate(runs):
            start = time.perf_counter()
            run()
            best[number] = min(best[number], time.perf_counter() - start)
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", choices=("cpu", "gpu"), default="cpu")
    profile = parser.parse_args().profile
    variables = {"ROWCL_PROFILE": "gpu"} if profile == "gpu" else {}
    sizes = 1 << 16, 1 << 22
    print("| path | gain at 256 KB | gain at 16 MB | |\n|---|--:|--:|---|")
    for name, case in CASES.items():
        if profile in case.profiles and case.saves_time:
            gains = []
            for elements in sizes:
                contexts = [context(paths, **variables) for paths in (name, f"-{name}")]
                taken, without = best_times(
                    [case.job(Data(ctx, elements, 0)) for ctx in contexts], 0.5
                )
                gains.append(without / taken)
            verdict = "" if max(gains) >= LEAST_GAIN else f"under {LEAST_GAIN}x"
            print(f"| `{name}` | {gains[0]:.2f}x | {gains[1]:.2f}x | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
