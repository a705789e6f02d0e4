"""Trains one span classifier twice: with the usual loop over slices, and with rowcl.

It pools every span by attention, keeps the most promising, and classifies those.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

import rowcl
import rowcl.torch

BATCH, LENGTH, FEATURES, WIDEST, KEPT, WORDS = 8, 60, 128, 10, 100, 50
STARTS, ENDS = (each.tolist() for each in rowcl.span_bounds(LENGTH, WIDEST))

Pool = Callable[[Tensor, Tensor], Tensor]
Prune = Callable[[Tensor], Tensor]


def pool_with_slices(x: Tensor, scores: Tensor) -> Tensor:
    spans = zip(STARTS, ENDS, strict=True)
    return torch.cat([scores[:, None, a:b].softmax(2) @ x[:, a:b] for a, b in spans], 1)


def prune_by_sorting(promise: Tensor) -> Tensor:
    return promise.argsort(dim=1, descending=True, stable=True)[:, :KEPT]


def pool_with_rowcl(x: Tensor, scores: Tensor) -> Tensor:
    return rowcl.torch.all_spans(x, WIDEST, "mean", scores=scores)


def prune_with_rowcl(promise: Tensor) -> Tensor:
    kept: Tensor = rowcl.top_k(promise.detach(), KEPT)[1]
    return kept


def train(pool: Pool, prune: Prune, steps: int) -> tuple[list[float], float]:
    """Learns which of five words is the greatest in a span. Gives the losses and a step's time."""
    torch.manual_seed(0)
    embed = torch.nn.Embedding(WORDS, FEATURES)
    attend, propose, classify = (torch.nn.Linear(FEATURES, width) for width in (1, 1, 6))
    layers = torch.nn.ModuleList([embed, attend, propose, classify])
    optimizer = torch.optim.SGD(layers.parameters(), lr=0.2)
    losses, seconds = [], []
    for _ in range(steps):
        words = torch.randint(WORDS, (BATCH, LENGTH))
        labels = rowcl.all_spans(words.where(words <= 5, 0), WIDEST, "max", axis=1)
        start = time.perf_counter()
        x = embed(words)
        spans = pool(x, attend(x)[..., 0])
        promise = propose(spans)[..., 0]
        kept = torch.arange(BATCH)[:, None], prune(promise)
        loss = functional.binary_cross_entropy_with_logits(promise, (labels > 0).float())
        loss += functional.cross_entropy(classify(spans[kept]).mT, labels[kept])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        seconds.append(time.perf_counter() - start)
        losses.append(loss.item())
    return losses, statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    steps, curves = parser.parse_args().steps, []
    for name, pool, prune in (
        ("slices", pool_with_slices, prune_by_sorting),
        ("rowcl", pool_with_rowcl, prune_with_rowcl),
    ):
        losses, seconds = train(pool, prune, steps)
        print(f"{name:>6}: loss {losses[0]:.5f} to {losses[-1]:.5f}, {1e3 * seconds:.1f} ms a step")
        curves.append(losses)
    gap = max(abs(a - b) for a, b in zip(*curves, strict=True))
    if not gap < 1e-4:
        sys.exit(f"The losses differ by {gap:.1e}.")
    print(f"The losses agree to {gap:.1e}.")


if __name__ == "__main__":
    main()
