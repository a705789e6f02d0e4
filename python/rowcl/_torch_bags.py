"""`embedding_bag` and `EmbeddingBag`, as PyTorch has them."""

from typing import Any

import torch

from . import _torch_spans
from ._errors import BadValueError
from ._torch_arguments import speaking_as_itself
from ._torch_library import zeros


def _bags(
    table: Any, weights: Any, index: Any, starts: Any, ends: Any, padding: int, op: str
) -> Any:
    terms = table, starts, ends, index, "error", padding, weights, False, op, 0
    return _torch_spans.span_reduce(*terms, 0, table.dtype, 0, 0)


def _gradient(grad: Any, weights: Any, spans: Any, op: str, of: str, x: Any, *rows: Any) -> Any:
    """`rows` are the index, what a negative one means, and the padding."""
    return _torch_spans.span_gradient(grad, x, *spans, *rows, weights, False, op, 0, of, 0, 0)


def _by_distinct_row(grad: Any, index: Any, padding: int, *bags: Any) -> tuple[Any, Any]:
    rows, places = torch.unique(
        index if padding < 0 else index.masked_fill(index == padding, -1), return_inverse=True
    )
    is_padded = padding >= 0 and len(rows) > 0 and bool(rows[0] < 0)
    if is_padded:
        rows, places = rows[1:], places - 1
    outline = zeros((len(rows), grad.shape[1]), grad.dtype, grad.device)
    negative = "skip" if is_padded else "error"
    return rows, _gradient(grad, *bags, "x", outline, places, negative, _torch_spans.UNPADDED_BAGS)


def _by_term(grad: Any, index: Any, padding: int, *bags: Any) -> tuple[Any, Any]:
    """Its shape is known without the values of the index, as a compiler needs."""
    places = torch.arange(index.shape[0], device=index.device).masked_fill(index == padding, -1)
    outline = zeros((index.shape[0], grad.shape[1]), grad.dtype, grad.device)
    negative = "error" if padding < 0 else "skip"
    return index, _gradient(grad, *bags, "x", outline, places, negative, _torch_spans.UNPADDED_BAGS)


class _SparseBags(torch.autograd.Function):
    """The table's gradient has a row for each distinct index, or when compiled, for each term."""

    @staticmethod
    def forward(
        ctx: Any,
        table: Any,
        weights: Any,
        index: Any,
        starts: Any,
        ends: Any,
        padding: int,
        op: str,
    ) -> Any:
        reads_table = weights is not None and weights.requires_grad
        ctx.save_for_backward(table if reads_table else None, weights, index, starts, ends)
        ctx.rest = table.shape, padding, op
        return _bags(table, weights, index, starts, ends, padding, op)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        table, weights, index, *spans = ctx.saved_tensors
        shape, padding, op = ctx.rest
        bags = weights, spans, op
        of_weights = None
        if table is not None:
            of_weights = _gradient(grad, *bags, "factors", table, index, "error", padding)
        coalesces = not torch.compiler.is_compiling()
        # An unsigned type could not hold the -1 that marks padding.
        rows, values = (_by_distinct_row if coalesces else _by_term)(
            grad, index.long(), padding, *bags
        )
        of_table = torch.sparse_coo_tensor(
            rows[None], values, shape, is_coalesced=coalesces, check_invariants=False
        )
        # Autograd forgets that a gradient is coalesced if it takes it over, but not if it copies.
        if coalesces and not torch.is_grad_enabled():
            ctx.of_table = of_table
        return of_table, of_weights, None, None, None, None, None


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _sparse_bags(*arguments: Any) -> Any:
    """Dynamo cannot follow a sparse gradient, and the stage after it can."""
    return _SparseBags.apply(*arguments)  # type: ignore[no-untyped-call]


def _bounds(ids: torch.Tensor, offsets: torch.Tensor | None, has_last: bool) -> tuple[Any, Any]:
    if ids.ndim == 2 and offsets is None:
        offsets = torch.arange(ids.shape[0] + 1, device=ids.device) * ids.shape[1]
        has_last = True
    elif ids.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise BadValueError(
            "input must be (bags, terms) with no offsets, or (terms,) with offsets of one axis"
        )
    if has_last:
        return offsets[:-1], offsets[1:]
    return offsets, torch.cat([offsets, offsets.new_full((1,), ids.shape[0])])[1:]


def _unnested(ids: Any, weights: Any) -> tuple[Any, Any, Any]:
    """The ids, the offsets and the weights of a jagged batch."""
    if ids.layout != torch.jagged or ids.ndim != 2 or ids.lengths() is not None:
        raise BadValueError("a nested input must be jagged, contiguous and (bags, terms)")
    return ids.values(), ids.offsets(), None if weights is None else weights.values()


@speaking_as_itself
def embedding_bag(
    input: torch.Tensor,
    weight: torch.Tensor,
    offsets: torch.Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: torch.Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> torch.Tensor:
    """`torch.nn.functional.embedding_bag`, without `max_norm` and `scale_grad_by_freq`.

    A sparse gradient is coalesced, unless compiled. A mean takes `per_sample_weights` too, and
    divides by their sum.
    """
    if max_norm is not None or scale_grad_by_freq:
        raise BadValueError("rowcl has neither max_norm nor scale_grad_by_freq")
    if mode not in ("sum", "mean", "max") or (sparse and mode == "max"):
        raise BadValueError(f"mode is {mode!r}; it must be 'sum', 'mean' or, unless sparse, 'max'")
    if weight.ndim != 2:
        raise BadValueError(f"weight has shape {tuple(weight.shape)}; it must be (rows, features)")
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise BadValueError(
            f"padding_idx is {padding_idx}, which is out of range for {len(weight)} rows"
        )
    weights = per_sample_weights
    if weights is not None and weights.shape != input.shape:
        raise BadValueError(
            f"per_sample_weights has shape {tuple(weights.shape)}, "
            f"and input has {tuple(input.shape)}"
        )
    if input.is_nested:
        (input, offsets, weights), include_last_offset = _unnested(input, weights), True
    bags = _sparse_bags if sparse and weight.requires_grad and torch.is_grad_enabled() else _bags
    result: torch.Tensor = bags(
        weight,
        None if weights is None else weights.reshape(-1),
        input.reshape(-1),
        *_bounds(input, offsets, include_last_offset),
        _torch_spans.UNPADDED_BAGS if padding_idx is None else padding_idx % len(weight),
        mode,
    )
    return result


class EmbeddingBag(torch.nn.EmbeddingBag):
    """`torch.nn.EmbeddingBag`, with its arguments and its state, on `embedding_bag`."""

    def forward(
        self,
        input: torch.Tensor,
        offsets: torch.Tensor | None = None,
        per_sample_weights: torch.Tensor | None = None,
    ) -> torch.Tensor:
        return embedding_bag(
            input,
            self.weight,
            offsets,
            self.max_norm,
            self.norm_type,
            self.scale_grad_by_freq,
            self.mode,
            self.sparse,
            per_sample_weights,
            self.include_last_offset,
            self.padding_idx,
        )
