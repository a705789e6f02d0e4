"""Differentiable operations on PyTorch CPU tensors. Importing this imports PyTorch."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from . import _rows, _spans
from ._call import operation
from ._context import Context
from ._errors import BadTypeError, BadValueError
from ._inputs import ArrayLike

__all__ = ["all_spans", "gather_rows", "span_reduce"]

_Pass = Callable[..., torch.Tensor]


@dataclasses.dataclass
class _Derivative:
    """The linear map from a change of x to the change of a result, and its transpose.

    Both take a change, x, and the indexes. For max and min only the transpose is there.
    """

    along: _Pass | None
    transposed: _Pass | None

    def turned(self) -> "_Derivative":
        return _Derivative(self.transposed, self.along)

    def of(self, change: torch.Tensor, *saved: Any) -> torch.Tensor:
        if self.along is None:
            raise BadValueError("max and min have only a first derivative, in reverse mode")
        apply: _Pass = _Differentiable.apply
        return apply(self.along, self, change, *saved)


class _Differentiable(torch.autograd.Function):
    """`function(value, x, *indexes)`. A derivative is one too, so all orders follow."""

    @staticmethod
    def forward(
        node: Any, function: _Pass, derivative: _Derivative, value: torch.Tensor, *saved: Any
    ) -> torch.Tensor:
        node.derivative = derivative
        node.save_for_backward(*saved)
        node.save_for_forward(*saved)
        return function(value, *saved)

    @staticmethod
    def backward(node: Any, grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        saved = node.saved_tensors
        return (None, None, node.derivative.turned().of(grad, *saved), *[None] * len(saved))

    @staticmethod
    def jvp(node: Any, *changes: Any) -> torch.Tensor:
        result: torch.Tensor = node.derivative.of(changes[2], *node.saved_tensors)
        return result


def _apply(function: _Pass, transposed: _Pass, op: str, x: Any, *indexes: Any) -> torch.Tensor:
    """`function(x, *indexes, empty=...)`, whose gradient is `transposed(grad, x, *indexes)`."""
    if not isinstance(x, torch.Tensor):
        raise BadTypeError(f"rowcl.torch takes a tensor, not {type(x).__name__}")
    saved = [
        each if each is None or torch.is_tensor(each) else torch.from_numpy(np.array(each))
        for each in indexes
    ]
    is_linear = op not in ("max", "min")

    def along(change: torch.Tensor, _: torch.Tensor, *indexes: Any) -> torch.Tensor:
        return function(change, *indexes, empty=0)

    # Where only x's shape matters, its memory is free to go and its values to change.
    kept = torch.zeros((), dtype=x.dtype, device="cpu").expand(x.shape) if is_linear else x
    derivative = _Derivative(along if is_linear else None, transposed)
    apply: _Pass = _Differentiable.apply
    return apply(lambda x, _, *indexes: function(x, *indexes), derivative, x, kept, *saved)


@operation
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
        lambda src, index, empty=0: _rows.gather_rows(src, index, **options),
        lambda grad, src, index: _rows.scatter_rows(
            src.new_zeros(src.shape), index, grad, op="add", **options
        ),
        "copy",
        src,
        index,
    )


@operation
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
        lambda x, starts, ends, empty=empty: _spans.span_reduce(
            x, starts, ends, op, empty=empty, ctx=ctx
        ),
        lambda grad, x, starts, ends: _spans.span_reduce_grad(grad, x, starts, ends, op, ctx=ctx),
        op,
        x,
        starts,
        ends,
    )


@operation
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
        lambda x, lengths, empty=empty: _spans.all_spans(
            x, max_width, lengths=lengths, empty=empty, **options
        ),
        lambda grad, x, lengths: _spans.all_spans_grad(
            grad, x, max_width, lengths=lengths, **options
        ),
        op,
        x,
        lengths,
    )
