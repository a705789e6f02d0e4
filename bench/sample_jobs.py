"""The sampling cases. Their checks are coarse: the tests judge the distributions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, Run, same


def _is_distinct(draws: Any, n: int) -> bool:
    values = np.unique(np.asarray(draws))
    return bool(len(values) == len(draws) and values[0] >= 0 and values[-1] < n)


def uniform_job(bench: Bench, name: str, n: int, floor: float | None = None) -> Job:
    out, their_out = bench.ours(np.zeros(n // 10, np.int64)), bench.theirs(np.zeros(n, np.int64))

    def run() -> Any:
        return rowcl.choice(n, n // 10, False, seed=1, out=out, ctx=bench.ctx)

    peers = {
        "Generator.choice": lambda: bench.random.choice(n, n // 10, replace=False),
        "randperm": lambda: torch.randperm(n, out=their_out)[: n // 10],
    }
    return Job(name, run, peers, lambda: _is_distinct(run(), n), floor=floor)


def choice(bench: Bench) -> Iterator[Job]:
    yield uniform_job(bench, "choice", 10**7, 10)
    for power in range(3, 7):
        yield uniform_job(bench, f"choice 10% of 1e{power}", 10**power, None)


def _searches(bench: Bench, p: Any, size: int) -> dict[str, Run]:
    their_p, sums = bench.theirs(p), bench.theirs(np.zeros_like(p))
    out = bench.theirs(np.zeros((*p.shape[:-1], size), np.int64))

    def search() -> torch.Tensor:
        torch.cumsum(their_p, -1, out=sums)
        targets = torch.rand(out.shape, device=out.device) * sums[..., -1:]
        return torch.searchsorted(sums, targets, out=out)

    return {
        "cumsum + searchsorted": search,
        "multinomial": lambda: torch.multinomial(their_p, size, True, out=out),
    }


def weighted_job(
    bench: Bench, name: str, p: Any, size: int, replace: bool, floor: float | None = None
) -> Job:
    n, our_p = p.shape[-1], bench.ours(p)
    out = bench.ours(np.zeros((*p.shape[:-1], size), np.int64))

    def run() -> Any:
        return rowcl.choice(n, size, replace, our_p, seed=1, out=out, ctx=bench.ctx)

    def check() -> bool:
        # Uniform weights, drawn in proportion to themselves, average about 2/3.
        drawn = np.take_along_axis(p, np.asarray(run()), -1)
        return abs(drawn.mean() - 2 / 3) < 0.02 + drawn.size**-0.5 and (
            replace or _is_distinct(out, n)
        )

    if replace:
        peers = _searches(bench, p, size)
    else:
        their_p, their_out = bench.theirs(p), bench.theirs(np.zeros(size, np.int64))
        peers = {"multinomial": lambda: torch.multinomial(their_p, size, False, out=their_out)}
    if p.ndim == 1:
        chances = p / p.sum(dtype=np.float64)
        peers["Generator.choice"] = lambda: bench.random.choice(n, size, replace, chances)
    return Job(name, run, peers, check, floor=floor)


def choice_weighted(bench: Bench) -> Iterator[Job]:
    p = bench.floats(10**7)
    yield weighted_job(bench, "choice-weighted without replacement", p, 10**6, False, 5)
    yield weighted_job(bench, "choice-weighted with replacement", p, 10**6, True, 2)


def choice_batched(bench: Bench) -> Iterator[Job]:
    yield weighted_job(bench, "choice-batched", bench.floats(64, 128_256), 1, True, 1)


def choice_small_rows(bench: Bench) -> Iterator[Job]:
    out, keys = (
        bench.ours(np.zeros((100_000, 10), np.int64)),
        bench.theirs(bench.floats(100_000, 50)),
    )

    def run() -> Any:
        return rowcl.choice(50, 10, False, seed=1, rows=100_000, out=out, ctx=bench.ctx)

    def check() -> bool:
        rows = np.sort(np.asarray(run()))
        return bool((np.diff(rows) > 0).all() and (rows.min(), rows.max()) == (0, 49))

    peers = {"rand + topk": lambda: torch.rand(keys.shape, out=keys).topk(10, sorted=False)}
    yield Job("choice-small-rows", run, peers, check, floor=3)


def span_choice(bench: Bench) -> Iterator[Job]:
    lengths = bench.random.integers(1, 64, 100_000)
    starts, ends = lengths.cumsum() - lengths, lengths.cumsum()
    begin, end, out = map(bench.ours, (starts, ends, np.zeros((len(starts), 10), np.int64)))
    firsts, outside = bench.theirs(starts[:, None]), bench.theirs(np.arange(63) >= lengths[:, None])
    keys = bench.theirs(bench.floats(len(starts), 63))

    def run() -> Any:
        return rowcl.span_choice(begin, end, 10, False, seed=1, out=out, ctx=bench.ctx)

    def padded() -> torch.Tensor:
        best, places = torch.rand(keys.shape, out=keys).masked_fill_(outside, -1).topk(10)
        return places.add_(firsts).masked_fill_(best < 0, -1)

    def check() -> bool:
        drawn = np.asarray(run())
        inside = (drawn >= starts[:, None]) & (drawn < ends[:, None])
        return same(inside.sum(1), lengths.clip(max=10)) and _is_distinct(drawn[inside], ends[-1])

    yield Job("span-choice", run, {"padded rand + topk": padded}, check, floor=3)
