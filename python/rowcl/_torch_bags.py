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
    return _torch_spans.span_reduce(
        table, starts, ends, index, "error", padding, weights, False, op, 0, 0, table.dtype, 0, 0
    )


class _SparseBags(torch.autograd.Function):
    """The table's gradient has a row for each distinct index."""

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
        ctx.save_for_backward(
            table if ctx.needs_input_grad[1] else None, weights, index, starts, ends
        )
        ctx.rest = table.shape, padding, op
        return _bags(table, weights, index, starts, ends, padding, op)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> Any:
        table, weights, index, starts, ends = ctx.saved_tensors
        shape, padding, op = ctx.rest

        def gradient(of: str, x: Any, index: Any, negative: str, bags: int) -> Any:
            terms = x, starts, ends, index, negative, bags, weights, False, op, 0
            return _torch_spans.span_gradient(grad, *terms, of, 0, 0)

        of_weights = None if table is None else gradient("factors", table, index, "error", padding)
        # An unsigned type could not hold the -1 that marks padding.
        index = index.long()
        rows, places = torch.unique(
            index if padding < 0 else index.masked_fill(index == padding, -1), return_inverse=True
        )
        is_padded = padding >= 0 and len(rows) > 0 and bool(rows[0] < 0)
        if is_padded:
            rows, places = rows[1:], places - 1
        outline = zeros((len(rows), shape[1]), grad.dtype, grad.device)
        negative = "skip" if is_padded else "error"
        values = gradient("x", outline, places, negative, _torch_spans.UNPADDED_BAGS)
        of_table = torch.sparse_coo_tensor(
            rows[None], values, shape, is_coalesced=True, check_invariants=False
        )
        # Autograd forgets that a gradient is coalesced if it takes it over, but not if it copies.
        if not torch.is_grad_enabled():
            ctx.of_table = of_table
        return of_table, of_weights, None, None, None, None, None


_sparse_bags: Any = torch.compiler.disable(_SparseBags.apply)  # type: ignore[no-untyped-call]


def _bounds(ids: torch.Tensor, offsets: torch.Tensor | None, has_last: bool) -> tuple[Any, Any]:
    if ids.ndim == 2 and offsets is None and not ids.is_nested:
        offsets, has_last = torch.arange(len(ids) + 1, device=ids.device) * ids.shape[1], True
    elif ids.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise BadValueError(
            "input must be (bags, terms) with no offsets, or (terms,) with offsets of one axis"
        )
    if has_last:
        return offsets[:-1], offsets[1:]
    return offsets, torch.cat([offsets, offsets.new_full((1,), len(ids))])[1:]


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

    A sparse gradient is coalesced. A mean takes `per_sample_weights` too, and divides by their sum.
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
