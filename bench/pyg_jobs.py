"""Both passes of two-layer PyTorch Geometric models, after `accelerate` and as they come."""

import copy
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

from job import Bench, Job, Run, same

WIDTH = 64


def _layers() -> dict[str, tuple[Callable[[], Any], float]]:
    """Each with its floor on the large graph."""
    from torch_geometric import nn

    def perceptron(inputs: int = WIDTH) -> Any:
        return nn.MLP([inputs, WIDTH, WIDTH], norm=None)

    return {
        "GCN": (lambda: nn.GCNConv(WIDTH, WIDTH), 3),
        "SAGE": (lambda: nn.SAGEConv(WIDTH, WIDTH), 2),
        "GIN": (lambda: nn.GINConv(perceptron()), 2),
        "GAT": (lambda: nn.GATConv(WIDTH, 8, heads=8), 2),
        "GATv2": (lambda: nn.GATv2Conv(WIDTH, 8, heads=8), 1.3),
        "EdgeConv": (lambda: nn.EdgeConv(perceptron(2 * WIDTH)), 0.95),
        "GEN": (lambda: nn.GENConv(WIDTH, WIDTH, norm=None), 0.95),
        "Transformer": (lambda: nn.TransformerConv(WIDTH, 8, heads=8), 0.95),
    }


def _molecules() -> tuple[int, Any]:
    """128 rings of 24 atoms, with bonds in both directions."""
    atoms = np.arange(128 * 24)
    bonds = np.stack([atoms, atoms - atoms % 24 + (atoms + 1) % 24])
    return len(atoms), np.concatenate([bonds, bonds[::-1]], 1)


def _job(name: str, floor: float, make: Callable[[], Any], x: Any, edges: Any) -> Job:
    import rowcl.pyg

    torch.manual_seed(0)
    stock = torch.nn.ModuleList([make(), make()]).to(x.device)

    def step(model: Any) -> Run:
        def run() -> Any:
            result = model[1](model[0](x, edges).tanh(), edges)
            return result, *torch.autograd.grad(result.square().mean(), list(model.parameters()))

        return run

    ours, theirs = step(rowcl.pyg.accelerate(copy.deepcopy(stock))), step(stock)

    def agrees() -> bool:
        pairs = zip(ours(), theirs(), strict=True)
        return all(
            same(a.detach(), b.detach(), 1e-5 + 1e-2 * b.abs().max().item()) for a, b in pairs
        )

    return Job(name, ours, {"PyG": theirs}, agrees, floor=floor)


def pyg(bench: Bench) -> Iterator[Job]:
    if bench.on_device and not bench.cuda:
        return
    with warnings.catch_warnings(action="ignore"):
        layers = _layers()
    graphs = {
        f"{nodes:,} nodes": (nodes, bench.random.integers(nodes, size=(2, edges)))
        for nodes, edges in ((30_000, 300_000), (2700, 10_000))
    }
    for graph, (nodes, edges) in (graphs | {"molecules": _molecules()}).items():
        data = bench.theirs(bench.floats(nodes, WIDTH) - 0.5), bench.theirs(edges)
        for name, (make, floor) in layers.items():
            yield _job(f"PyG: {name}, {graph}", floor if nodes > 10_000 else 0.95, make, *data)
