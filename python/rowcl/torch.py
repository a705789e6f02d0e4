"""Differentiable operations on PyTorch CPU tensors. Importing this imports PyTorch."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import _rows, _spans
from ._context import Context
from ._errors import BadTypeError
from ._inputs import ArrayLike

__all__ = ["all_spans", "gather_rows", "span_reduce"]

_Pass = Callable[..., torch.Tensor]


class _Operation(torch.autograd.Function):
    """`forward(x, *indexes)`, whose gradient is `backward(grad, x, *indexes)`."""

    @staticmethod
    def forward(
        node: Any, forward: _Pass, backward: _Pass, reads_x: bool, x: torch.Tensor, *indexes: Any
    ) -> torch.Tensor:
        node.gradient = backward
        # Where only x's shape matters, its memory is free to go and its values to change.
        node.save_for_backward(x if reads_x else x.new_zeros(()).expand(x.shape), *indexes)
        return forward(x, *indexes)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(node: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        x, *indexes = node.saved_tensors
        return (None, None, None, node.gradient(grad, x, *indexes), *[None] * len(indexes))


def _apply(forward: _Pass, backward: _Pass, op: str, x: Any, *indexes: Any) -> torch.Tensor:
    if not isinstance(x, torch.Tensor):
        raise BadTypeError(f"rowcl.torch takes a tensor, not {type(x).__name__}")
    saved = [
        each if each is None or torch.is_tensor(each) else torch.from_numpy(np.array(each))
        for each in indexes
    ]
    apply: _Pass = _Operation.apply
    return apply(forward, backward, op in ("max", "min"), x, *saved)


def gather_rows(
    src: torch.Tensor,
    index: ArrayLike,
    *,
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.gather_rows`. The gradients of duplicate indexes add up in a fixed order."""
    options: dict[str, Any] = {"alpha": alpha, "negative": negative, "ctx": ctx}
    return _apply(
        lambda src, index: _rows.gather_rows(src, index, **options),
        lambda grad, src, index: _rows.scatter_rows(
            src.new_zeros(src.shape), index, grad, op="add", **options
        ),
        "copy",
        src,
        index,
    )


def span_reduce(
    x: torch.Tensor,
    starts: ArrayLike,
    ends: ArrayLike,
    op: str = "sum",
    *,
    empty: float = 0,
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.span_reduce`. For max and min the lowest winning row takes the gradient."""
    return _apply(
        lambda x, starts, ends: _spans.span_reduce(x, starts, ends, op, empty=empty, ctx=ctx),
        lambda grad, x, starts, ends: _spans.span_reduce_grad(grad, x, starts, ends, op, ctx=ctx),
        op,
        x,
        starts,
        ends,
    )


def all_spans(
    x: torch.Tensor,
    max_width: int,
    op: str = "sum",
    *,
    min_width: int = 1,
    layout: str = "packed",
    lengths: ArrayLike | None = None,
    empty: float = 0,
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.all_spans`. For max and min the lowest winning row takes the gradient."""
    options: dict[str, Any] = {"op": op, "min_width": min_width, "layout": layout, "ctx": ctx}
    return _apply(
        lambda x, lengths: _spans.all_spans(x, max_width, lengths=lengths, empty=empty, **options),
        lambda grad, x, lengths: _spans.all_spans_grad(
            grad, x, max_width, lengths=lengths, **options
        ),
        op,
        x,
        lengths,
    )
