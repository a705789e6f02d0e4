"""Trains one span classifier twice: with the usual loop over slices, and with rowcl."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import torch

import rowcl
import rowcl.torch

BATCH, LENGTH, FEATURES, WIDEST, WORDS = 8, 60, 128, 10, 50
STARTS, ENDS = (each.tolist() for each in rowcl.span_bounds(LENGTH, WIDEST))

Pooling = Callable[[torch.Tensor], torch.Tensor]


def pool_with_slices(x: torch.Tensor) -> torch.Tensor:
    return torch.stack([x[:, a:b].mean(1) for a, b in zip(STARTS, ENDS, strict=True)], 1)


def pool_with_rowcl(x: torch.Tensor) -> torch.Tensor:
    return rowcl.torch.all_spans(x, WIDEST, "mean")


def train(pool: Pooling, steps: int) -> tuple[list[float], float]:
    """Learns whether a span holds one of five words. Gives the losses and the time of a step."""
    torch.manual_seed(0)
    embed, classify = torch.nn.Embedding(WORDS, FEATURES), torch.nn.Linear(FEATURES, 2)
    optimizer = torch.optim.SGD([*embed.parameters(), *classify.parameters()], lr=0.5)
    losses, seconds = [], []
    for _ in range(steps):
        words = torch.randint(WORDS, (BATCH, LENGTH))
        labels = rowcl.all_spans((words < 5).long()[..., None], WIDEST, "max")
        start = time.perf_counter()
        scores = classify(pool(embed(words)))
        loss = torch.nn.functional.cross_entropy(scores.flatten(0, 1), labels.flatten())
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
    for name, pool in (("slices", pool_with_slices), ("rowcl", pool_with_rowcl)):
        losses, seconds = train(pool, steps)
        print(f"{name:>6}: loss {losses[0]:.5f} to {losses[-1]:.5f}, {1e3 * seconds:.1f} ms a step")
        curves.append(losses)
    gap = max(abs(a - b) for a, b in zip(*curves, strict=True))
    if not gap < 1e-4:
        sys.exit(f"The losses differ by {gap:.1e}.")
    print(f"The losses agree to {gap:.1e}.")


if __name__ == "__main__":
    main()
