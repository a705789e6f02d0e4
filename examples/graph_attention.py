"""A stock graph attention network of PyTorch Geometric, which one line moves to rowcl.

It finds the communities of a random graph, from noisy hints.
"""

import torch
from torch.nn import functional
from torch_geometric.nn import GAT

import rowcl.pyg

NODES, EDGES, COMMUNITIES = 2000, 30_000, 4


def train(steps: int = 40) -> list[float]:
    torch.manual_seed(0)
    labels, edges = torch.arange(NODES) % COMMUNITIES, torch.randint(NODES, (2, EDGES))
    # Most edges stay inside a community.
    strays = torch.rand(EDGES) < 0.2
    edges[1] = torch.where(strays, edges[1], edges[1] - labels[edges[1]] + labels[edges[0]])
    x = functional.one_hot(labels) + 1.5 * torch.randn(NODES, COMMUNITIES)

    model = GAT(COMMUNITIES, 32, num_layers=2, out_channels=COMMUNITIES, heads=4)
    rowcl.pyg.accelerate(model)
    print(rowcl.pyg.describe(model))

    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    losses = []
    for _ in range(steps):
        loss = functional.cross_entropy(model(x, edges), labels)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        losses.append(loss.item())
    return losses


if __name__ == "__main__":
    losses = train()
    print(f"The loss went from {losses[0]:.3f} to {losses[-1]:.3f}.")
