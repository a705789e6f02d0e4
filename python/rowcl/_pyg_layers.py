"""The classes that `accelerate` gives to PyG's layers and aggregations.

Each is a subclass with PyG's name, and overrides only the public steps: `propagate` and
`edge_updater` of a layer, `reduce` and `forward` of an aggregation. The layer's own `forward` still
runs, and with it every option of its constructor. Stored models name these classes, so they stay in
this module for good.
"""

import dataclasses
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch_geometric import EdgeIndex, Index, nn
from torch_geometric.nn import MessagePassing, aggr

from . import torch as rt
from ._pyg_edges import SortedEdges

# With fewer elements in all the messages, PyG is as fast. Measured on bench/pyg_jobs.py.
FEWEST_FUSED = 1 << 17
FEWEST_AGGREGATED = 1 << 20

_OPS = {
    aggr.SumAggregation: "sum",
    aggr.MeanAggregation: "mean",
    aggr.MaxAggregation: "max",
    aggr.MinAggregation: "min",
}
_STEPS = "message", "aggregate", "update", "edge_update", "edge_updater", "propagate"
_HOOKS = [
    f"_{step}_forward_{when}hooks"
    for step in ("propagate", "message", "aggregate", "message_and_aggregate", "edge_update")
    for when in ("pre_", "")
]


def overridden_steps(layer: Any) -> list[str]:
    """Those of a layer that rowcl knows, which a subclass or the instance has replaced."""
    classes = type(layer).__mro__
    known = next(place for place, each in enumerate(classes) if each in LAYERS)
    own = [vars(each) for each in classes[:known] if each.__module__ != __name__]
    # PyG itself writes the last two steps into classes and instances.
    return [step for step in _STEPS[:-2] if any(step in each for each in (vars(layer), *own))] + [
        step for step in _STEPS[-2:] if _is_users(getattr(layer, step))
    ]


def _is_users(method: Any) -> bool:
    module = getattr(method, "__module__", None) or ""
    is_generated = module.endswith(("_propagate", "_edge_updater"))
    return not (is_generated or module in (__name__, MessagePassing.__module__))


def can_fuse(layer: Any) -> bool:
    return type(layer.aggr_module) in _OPS and not overridden_steps(layer)


def obstacle(layer: Any) -> str | None:
    """Why a fused layer runs as it did for now, if it does."""
    if layer.explain or layer.decomposed_layers != 1:
        return "it is being explained or decomposed"
    reducer = layer.aggr_module
    if (
        any(getattr(layer, each) for each in _HOOKS)
        or reducer._forward_hooks
        or reducer._forward_pre_hooks
    ):
        return "it has hooks"
    if type(reducer) not in _OPS or any(step in layer.__dict__ for step in _STEPS[:-2]):
        return "one of its steps has been replaced"
    return None


def _are_plain_floats(*values: Any) -> bool:
    return all(
        isinstance(each, Tensor) and each.layout == torch.strided and each.is_floating_point()
        for each in values
    )


def _is_supported(index: Tensor) -> bool:
    is_plain = index.layout == torch.strided and index.dtype in (torch.int32, torch.int64)
    return is_plain and (index.is_cpu or index.is_cuda) and not torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]


@dataclasses.dataclass
class _Graph:
    sources: Any
    targets: Any
    count: int
    """The number of targets."""
    of_sources: Tensor
    of_targets: Tensor | None


class Fused(MessagePassing):  # type: ignore[misc]
    _sorted_edges: SortedEdges

    def __setstate__(self, state: dict[str, Any]) -> None:
        # PyG generates code for the class of a layer that it loads, which is to be its own.
        ours = type(self)
        self.__class__ = ours.__bases__[-1]
        self.__setstate__(state)
        self.__class__ = ours

    def _in_order_of_rows(self, step: str, pair: Any, size: Any) -> Any:
        """The features that each row of the edges names, or None where only PyG knows."""
        if not isinstance(pair, tuple | list):
            return pair, pair
        if self.flow == "source_to_target":
            return pair
        if getattr(type(self).__bases__[-1], step) is getattr(MessagePassing, step):
            return pair
        # The code that PyG generates takes the sources from the first of a pair, in either flow.
        heights = {each.shape[self.node_dim] for each in pair if each is not None}
        return pair[::-1] if len(heights) == 1 and size is None else None

    def _graph(self, step: str, edges: Any, size: Any, pair: Any, width: int = 1) -> _Graph | None:
        """None unless the call can be fused. `pair` is the nodes' features, or a pair of such."""
        if not isinstance(edges, Tensor) or edges.ndim != 2 or edges.shape[0] != 2:
            return None
        source, target = (0, 1) if self.flow == "source_to_target" else (1, 0)
        pair = self._in_order_of_rows(step, pair, size)
        x = None if pair is None else pair[source]
        if x is None or not _are_plain_floats(x) or not -x.ndim <= self.node_dim < x.ndim:
            return None
        height = x.shape[self.node_dim]
        if edges.shape[1] * x.numel() * width < FEWEST_FUSED * max(height, 1):
            return None
        if isinstance(edges, EdgeIndex):
            size, edges = (edges.num_rows, edges.num_cols), edges.as_tensor()
        given = size or (None, None)
        count = given[target] if pair[target] is None else pair[target].shape[self.node_dim]
        # PyG has the words for sizes that disagree.
        if given[source] not in (None, height) or given[target] not in (None, count):
            return None
        if not _is_supported(edges) or obstacle(self):
            return None
        count = height if count is None else count
        sort = self._sorted_edges.groups
        return _Graph(
            sort(edges[source], height), sort(edges[target], count), count, x, pair[target]
        )

    def _messages(self, graph: _Graph, weights: Tensor | None) -> Any:
        op = _OPS[type(self.aggr_module)]
        settings: dict[str, Any] = {"count": graph.count, "index": graph.sources, "empty": 0}
        x, axis = graph.of_sources, self.node_dim % graph.of_sources.ndim
        if weights is None or op == "sum":
            return rt.group_reduce(x, graph.targets, op, axis=axis, weights=weights, **settings)
        # PyG's mean divides by the number of messages, and rowcl's by their weights.
        sums = rt.group_reduce(x, graph.targets, axis=axis, weights=weights, **settings)
        counts = rt.group_reduce(weights.detach(), graph.targets, "count", count=graph.count)
        counts = counts.reshape(*counts.shape, *[1] * (x.ndim - axis - counts.ndim))
        return sums / counts.clamp(min=1)

    def _takes(self, weights: Any, edges: Any) -> bool:
        is_linear = _OPS.get(type(self.aggr_module)) in ("sum", "mean")
        is_for_each_edge = isinstance(edges, Tensor) and weights.shape[:1] == edges.shape[1:]
        return is_linear and _are_plain_floats(weights) and is_for_each_edge

    def propagate(self, edge_index: Any, size: Any = None, **given: Any) -> Any:
        weights = given.get("alpha")
        # A weight for each edge multiplies the rows of a matrix.
        if (edge_weight := given.get("edge_weight")) is not None:
            weights = edge_weight.reshape(-1) if self.node_dim == -2 else edge_weight[:0]
        if weights is None or self._takes(weights, edge_index):
            graph = self._graph("propagate", edge_index, size, given["x"])
            if graph is not None:
                return self._messages(graph, weights)
        return super().propagate(edge_index, size=size, **given)

    # PyG goes back to the method of this name when an explanation ends.
    _jinja_propagate = propagate


class _Attending(Fused):
    def _of_edges(self, edge_attr: Tensor) -> Any:
        projected = self.lin_edge(edge_attr[:, None] if edge_attr.ndim == 1 else edge_attr)
        return projected.view(-1, self.heads, self.out_channels)

    def _sums_of_ends(self, graph: _Graph) -> Tensor:
        sums = rt.gather_rows(graph.of_sources, graph.sources)
        if graph.of_targets is None:
            return sums
        return sums + rt.gather_rows(graph.of_targets, graph.targets)

    def _shares(self, graph: _Graph, scores: Tensor) -> Tensor:
        shares = rt.group_softmax(scores, graph.targets, count=graph.count)
        return functional.dropout(shares, self.dropout, self.training)


class GCNConv(Fused, nn.GCNConv):  # type: ignore[misc]
    pass


class SAGEConv(Fused, nn.SAGEConv):  # type: ignore[misc]
    pass


class GINConv(Fused, nn.GINConv):  # type: ignore[misc]
    pass


class GraphConv(Fused, nn.GraphConv):  # type: ignore[misc]
    pass


class LGConv(Fused, nn.LGConv):  # type: ignore[misc]
    pass


class GATConv(_Attending, nn.GATConv):  # type: ignore[misc]
    def edge_updater(self, edge_index: Any, size: Any = None, **given: Any) -> Any:
        graph = self._graph("edge_updater", edge_index, size, given["alpha"], self.out_channels)
        if graph is None:
            return super().edge_updater(edge_index, size=size, **given)
        scores = self._sums_of_ends(graph)
        if given["edge_attr"] is not None and self.lin_edge is not None:
            scores = scores + (self._of_edges(given["edge_attr"]) * self.att_edge).sum(-1)
        return self._shares(graph, functional.leaky_relu(scores, self.negative_slope))


class GATv2Conv(_Attending, nn.GATv2Conv):  # type: ignore[misc]
    def edge_updater(self, edge_index: Any, size: Any = None, **given: Any) -> Any:
        is_known = given["edge_attr"] is None or self.lin_edge is not None
        graph = self._graph("edge_updater", edge_index, size, given["x"]) if is_known else None
        if graph is None:
            return super().edge_updater(edge_index, size=size, **given)
        # The activation comes before the product, so this layer needs a row for each edge.
        rows = self._sums_of_ends(graph)
        if given["edge_attr"] is not None:
            rows = rows + self._of_edges(given["edge_attr"])
        scores = (functional.leaky_relu(rows, self.negative_slope) * self.att).sum(-1)
        return self._shares(graph, scores)


class Reducing(aggr.Aggregation):  # type: ignore[misc]
    _sorted_edges: SortedEdges

    def _gains(self, x: Tensor, index: Any, dim_size: int | None) -> bool:
        if index is None or dim_size is None or x.numel() < FEWEST_AGGREGATED:
            return False
        return _are_plain_floats(x) and index.ndim == 1 and _is_supported(index)

    def _groups(self, index: Any, count: Any) -> Any:
        return self._sorted_edges.groups(
            index.as_tensor() if isinstance(index, Index) else index, count
        )

    def reduce(
        self,
        x: Tensor,
        index: Any = None,
        ptr: Any = None,
        dim_size: Any = None,
        dim: int = -2,
        reduce: str = "sum",
    ) -> Any:
        if not self._gains(x, index, dim_size):
            return super().reduce(x, index, ptr, dim_size, dim, reduce)
        return rt.group_reduce(
            x, self._groups(index, dim_size), reduce, count=dim_size, axis=dim, empty=0
        )


class SumAggregation(Reducing, aggr.SumAggregation):  # type: ignore[misc]
    pass


class MeanAggregation(Reducing, aggr.MeanAggregation):  # type: ignore[misc]
    pass


class MaxAggregation(Reducing, aggr.MaxAggregation):  # type: ignore[misc]
    pass


class MinAggregation(Reducing, aggr.MinAggregation):  # type: ignore[misc]
    pass


# PyG's std holds one of these.
class VarAggregation(Reducing, aggr.VarAggregation):  # type: ignore[misc]
    pass


class SoftmaxAggregation(Reducing, aggr.SoftmaxAggregation):  # type: ignore[misc]
    def forward(
        self, x: Tensor, index: Any = None, ptr: Any = None, dim_size: Any = None, dim: int = -2
    ) -> Any:
        if not self._gains(x, index, dim_size) or self.channels != 1:
            return super().forward(x, index, ptr, dim_size, dim)
        groups = self._groups(index, dim_size)
        scores = x.detach() if self.semi_grad else x
        scores = scores * self.t if self.learn or self.t != 1 else scores
        shares = rt.group_softmax(scores, groups, count=dim_size, axis=dim)
        return rt.group_reduce(x * shares, groups, count=dim_size, axis=dim)


class MultiAggregation(Reducing, aggr.MultiAggregation):  # type: ignore[misc]
    def forward(
        self, x: Tensor, index: Any = None, ptr: Any = None, dim_size: Any = None, dim: int = -2
    ) -> Any:
        # PyG would share work among them in its own scatters, and never call their `reduce`.
        if not self._gains(x, index, dim_size):
            return super().forward(x, index, ptr, dim_size, dim)
        return self.combine([each(x, index, ptr, dim_size, dim) for each in self.aggrs])


# By the class of PyG's that each replaces.
LAYERS: dict[type, type] = {
    each.__bases__[-1]: each
    for each in (GCNConv, SAGEConv, GINConv, GraphConv, LGConv, GATConv, GATv2Conv)
}
AGGREGATIONS: dict[type, type] = {each.__bases__[-1]: each for each in Reducing.__subclasses__()}
