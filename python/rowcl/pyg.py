"""Moves a PyTorch Geometric model to rowcl. Importing this imports PyG."""

from typing import TypeVar

import torch
from torch_geometric.nn import MessagePassing

from ._pyg_edges import SortedEdges
from ._pyg_layers import AGGREGATIONS, LAYERS, Fused, Reducing, can_fuse, obstacle, overridden_steps

__all__ = ["accelerate", "describe"]

_Model = TypeVar("_Model", bound=torch.nn.Module)


def _is_unknown_subclass(module: torch.nn.Module) -> bool:
    return isinstance(module, tuple(LAYERS)) and bool(overridden_steps(module))


def _accelerate(module: torch.nn.Module, edges: SortedEdges) -> None:
    if isinstance(module, Fused):
        return
    ours = AGGREGATIONS.get(type(module))
    is_fused = type(module) in LAYERS and can_fuse(module)
    if is_fused:
        ours = LAYERS[type(module)]
        # PyG leaves the class's own method on a layer that has once been explained.
        if not module.explain and module.decomposed_layers == 1:
            vars(module).pop("propagate", None)
    if ours is not None:
        module.__class__ = ours
        vars(module)["_sorted_edges"] = edges
    keeps_aggregation = is_fused or _is_unknown_subclass(module)
    for name, child in module.named_children():
        if not (keeps_aggregation and name == "aggr_module"):
            _accelerate(child, edges)


def accelerate(model: _Model) -> _Model:
    """Changes the model's layers in place, and returns it. Its parameters and its state stay.

    GCNConv, SAGEConv, GINConv, GraphConv, LGConv, GATConv and GATv2Conv then pass their messages
    fused, and other layers aggregate on rowcl. A call that rowcl does not fully know, or that is
    too small to gain, runs as it did.
    """
    _accelerate(model, SortedEdges())
    return model


def _state_of(layer: MessagePassing) -> str:
    if isinstance(layer, Fused):
        cause = obstacle(layer)
        return f"unchanged for now: {cause}" if cause else "fused"
    if _is_unknown_subclass(layer):
        return f"unchanged: it has its own {' and '.join(overridden_steps(layer))}"
    inner = () if layer.aggr_module is None else layer.aggr_module.modules()
    if any(isinstance(each, Reducing) for each in inner):
        return "aggregates on rowcl"
    if type(layer.aggr_module) in AGGREGATIONS:
        return "unchanged: it has not been accelerated"
    return f"unchanged: rowcl has nothing for its {type(layer.aggr_module).__name__}"


def describe(model: torch.nn.Module) -> dict[str, str]:
    """For each message-passing layer by name, what `accelerate` has done to it, or why nothing."""
    return {
        name: _state_of(layer)
        for name, layer in model.named_modules()
        if isinstance(layer, MessagePassing)
    }
