"""Top-k and tokens, on the logits of a batch of a language model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

import rowcl
from job import Bench, Job, same

ROWS, WORDS, K = 64, 128_256, 50


def _logits(bench: Bench) -> Any:
    return 3 * bench.random.standard_normal((ROWS, WORDS), np.float32)


def top_k(bench: Bench) -> Iterator[Job]:
    x = _logits(bench)
    outs = np.zeros((ROWS, K), np.float32), np.zeros((ROWS, K), np.int64)
    our_x, our_values, our_index = map(bench.ours, (x, *outs))
    their_x, *their_outs = map(bench.theirs, (x, *outs))

    def run() -> Any:
        return rowcl.top_k(our_x, K, out=(our_values, our_index), ctx=bench.ctx)[0]

    peers = {
        "topk": lambda: torch.topk(their_x, K, out=their_outs),
        "argpartition": lambda: np.argpartition(x, -K),
    }
    yield Job("top-k", run, peers, lambda: same(run(), their_x.topk(K)[0]), x.nbytes, 3)


def _job(bench: Bench, name: str, x: Any, k: int, p: float, floor: float) -> Job:
    ours, theirs, out = bench.ours(x), bench.theirs(x), bench.ours(np.zeros(ROWS, np.int64))

    def run() -> Any:
        return rowcl.sample_logits(
            ours, temperature=0.8, top_k=k, top_p=p, seed=1, out=out, ctx=bench.ctx
        )

    def search() -> Any:
        kept, order = (
            theirs.topk(k) if k else theirs.sort(descending=True) if p < 1 else (theirs, None)
        )
        sums = torch.softmax(kept / 0.8, -1).cumsum_(-1)
        total = sums[:, -1:]
        if p < 1:
            total = sums.gather(1, torch.searchsorted(sums, p * total))
        drawn = torch.searchsorted(sums, torch.rand_like(total) * total)
        return drawn if order is None else order.gather(1, drawn)

    def check() -> bool:
        """The tests judge the distribution. Here each token must be one that the filters keep."""
        drawn = np.take_along_axis(x, np.asarray(run())[:, None], 1)
        weights = np.exp(x.astype(float) / 0.8) * (x >= np.sort(x)[:, [-k]])
        return bool(
            ((weights * (x > drawn)).sum(1) < p * weights.sum(1)).all() and drawn.mean() > 8
        )

    peer = "topk" if k else "sort" if p < 1 else "softmax"
    return Job(name, run, {f"{peer} + cumsum + searchsorted": search}, check, x.nbytes, floor)


def logits(bench: Bench) -> Iterator[Job]:
    x = _logits(bench)
    yield _job(bench, "logits with a temperature", x, 0, 1, 3)
    yield _job(bench, "logits with top-k and top-p", x, K, 0.9, 3)
    yield _job(bench, "logits with top-p", x, 0, 0.9, 10)
