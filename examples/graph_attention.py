"""A graph attention network finds the communities of a random graph, from noisy hints."""

import torch
from torch.nn import functional

import rowcl
import rowcl.torch

NODES, EDGES, COMMUNITIES, HEADS, WIDTH = 2000, 30_000, 4, 4, 8


class Attention(torch.nn.Module):
    def __init__(self, features: int) -> None:
        super().__init__()
        self.project = torch.nn.Linear(features, HEADS * WIDTH)
        self.offer, self.seek = torch.nn.Linear(features, HEADS), torch.nn.Linear(features, HEADS)

    def forward(
        self, x: torch.Tensor, sources: rowcl.Groups, targets: rowcl.Groups
    ) -> torch.Tensor:
        offers = rowcl.torch.gather_rows(self.offer(x), sources)
        scores = functional.leaky_relu(offers + rowcl.torch.gather_rows(self.seek(x), targets))
        weights = rowcl.torch.group_softmax(scores, targets)
        messages = self.project(x).view(-1, HEADS, WIDTH)
        # Neither pass has a row of features for each edge.
        sums: torch.Tensor = rowcl.torch.group_reduce(
            messages, targets, index=sources, weights=weights
        )
        return functional.elu(sums.flatten(1))


def train(steps: int = 40) -> list[float]:
    torch.manual_seed(0)
    labels, ends = torch.arange(NODES) % COMMUNITIES, torch.randint(NODES, (2, EDGES))
    # Most edges stay inside a community.
    strays = torch.rand(EDGES) < 0.2
    ends[1] = torch.where(strays, ends[1], ends[1] - labels[ends[1]] + labels[ends[0]])
    x = functional.one_hot(labels) + 1.5 * torch.randn(NODES, COMMUNITIES)
    # Sorted once, for every step.
    graph = [rowcl.Groups(each, NODES) for each in ends]

    first, second = Attention(COMMUNITIES), Attention(HEADS * WIDTH)
    head = torch.nn.Linear(HEADS * WIDTH, COMMUNITIES)
    optimizer = torch.optim.Adam(torch.nn.ModuleList([first, second, head]).parameters(), 0.02)
    losses = []
    for _ in range(steps):
        loss = functional.cross_entropy(head(second(first(x, *graph), *graph)), labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    losses = train()
    print(f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}.")
