"""Differentiable operations on CPU tensors, as `torch.library` operators that write to no input.

Types follow PyTorch's rules, and a derivative of any order or mode is right or raises. Importing
this imports PyTorch.
"""

from typing import Any

import torch

from . import _torch_rows, _torch_spans
from ._context import Context
from ._errors import BadTypeError, BadValueError
from ._inputs import ArrayLike
from ._parameters import axis_of, scale
from ._spans import sequence_axis
from ._torch_library import number_of

__all__ = ["all_spans", "gather_rows", "scatter_rows", "span_reduce", "span_softmax", "where"]


def _tensor(x: Any) -> torch.Tensor:
    if not isinstance(x, torch.Tensor):
        raise BadTypeError(f"rowcl.torch takes a tensor, not {type(x).__name__}")
    return x


def _constant(value: ArrayLike) -> torch.Tensor:
    """A copy, so that a later change cannot reach the backward pass."""
    if isinstance(value, torch.Tensor):
        return value
    return torch.tensor(value.copy() if hasattr(value, "copy") else value, device="cpu")


def _indexes(value: ArrayLike | None) -> Any:
    if value is None:
        return None
    index = _constant(value)
    is_whole = not (index.is_floating_point() or index.is_complex() or index.dtype == torch.bool)
    return index.long() if index.dtype != torch.int32 and (is_whole or not index.numel()) else index


def _expanded(name: str, tensor: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor:
    fits = all(
        own in (1, wanted) for own, wanted in zip(tensor.shape[::-1], shape[::-1], strict=False)
    )
    if not fits or tensor.ndim > len(shape):
        raise BadValueError(
            f"{name} has shape {tuple(tensor.shape)}, which does not broadcast to {tuple(shape)}"
        )
    return tensor.expand(shape)


def _terms(
    x: Any,
    op: str,
    axis: int | None,
    index: Any,
    weights: ArrayLike | None,
    scores: ArrayLike | None,
) -> tuple[torch.Tensor, torch.Tensor | None, str, int]:
    """x and its factors in the type of the result, the op's one name, and the axis."""
    x, op = _tensor(x), "sum" if op == "add" else op
    axis = sequence_axis(tuple(x.shape), axis)
    if weights is not None and op != "sum":
        raise BadValueError(f"op is {op}, and only a sum takes weights")
    if scores is not None and op != "mean":
        raise BadValueError(f"op is {op}, and only a mean takes scores")
    name, factors = ("scores", scores) if weights is None else ("weights", weights)
    if factors is not None:
        factors, terms = _constant(factors), x.shape[axis] if index is None else index.numel()
        if factors.shape[-1:] != (terms,):
            raise BadValueError(
                f"{name} has shape {tuple(factors.shape)}; "
                f"its last axis must have the {terms} terms"
            )
        x = x.to(torch.promote_types(x.dtype, factors.dtype))
    if not (x.is_floating_point() or x.is_complex() or op in ("max", "min")):
        # The released sums of int32 stay int32.
        x = (
            x.to(torch.get_default_dtype())
            if op != "sum"
            else x
            if x.dtype == torch.int32
            else x.long()
        )
    if factors is not None:
        factors = _expanded(name, factors.to(x.dtype), (*x.shape[:axis], factors.shape[-1]))
    return x, factors, op, axis


def where(cond: ArrayLike, a: Any, b: Any, *, ctx: Context | None = None) -> torch.Tensor:
    """`rowcl.where`."""
    dtype = _result_type(a, b)
    a, b = (torch.as_tensor(each, dtype=dtype, device="cpu") for each in (a, b))
    cond = _constant(cond)
    cond = cond if cond.dtype == torch.bool else cond != 0
    return _torch_rows.where(*torch.broadcast_tensors(cond, a, b), 0, number_of(ctx))  # type: ignore[no-untyped-call]


def _result_type(a: Any, b: Any) -> torch.dtype:
    """`torch.result_type`, which `torch.compile` cannot trace."""
    a, b = (
        each if isinstance(each, bool | int | float | complex) else _constant(each)
        for each in (a, b)
    )
    a, b = (
        each.new_empty((0,) * min(each.ndim, 1)) if torch.is_tensor(each) else each
        for each in (a, b)
    )
    return torch.where(torch.tensor(True, device="cpu"), a, b).dtype


def gather_rows(
    src: torch.Tensor,
    index: ArrayLike,
    *,
    axis: int = 0,
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.gather_rows`. The gradients of duplicate indexes add up in a fixed order."""
    axis = axis_of("src", tuple(_tensor(src).shape), axis)
    return _torch_rows.gather_rows(
        src, _indexes(index), scale(alpha), negative, axis, number_of(ctx)
    )


def scatter_rows(
    dst: torch.Tensor,
    index: ArrayLike,
    src: Any,
    *,
    axis: int = 0,
    op: str = "copy",
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.scatter_rows` into a copy of `dst`. Of equal extremes the first takes the gradient."""
    axis, index = axis_of("dst", tuple(_tensor(dst).shape), axis), _indexes(index)
    dtype, op = _result_type(dst, src), "add" if op == "sum" else op
    src = _expanded(
        "src",
        torch.as_tensor(src, dtype=dtype, device="cpu"),
        _torch_rows.gathered_shape(dst, index, axis),
    )
    return _torch_rows.scatter_rows(
        dst.to(dtype), index, src, op, scale(alpha), negative, axis, number_of(ctx)
    )


def span_reduce(
    x: torch.Tensor,
    starts: ArrayLike,
    ends: ArrayLike,
    op: str = "sum",
    *,
    axis: int | None = None,
    index: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    empty: float | None = None,
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.span_reduce`. For max and min the lowest winning row takes the gradient."""
    index = _indexes(index)
    x, factors, op, axis = _terms(x, op, axis, index, weights, scores)
    return _torch_spans.span_reduce(
        x,
        _indexes(starts),
        _indexes(ends),
        index,
        factors,
        op,
        _scalar(empty),
        axis,
        number_of(ctx),
    )


def all_spans(
    x: torch.Tensor,
    max_width: int,
    op: str = "sum",
    *,
    axis: int | None = None,
    min_width: int = 1,
    layout: str = "packed",
    lengths: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    empty: float | None = None,
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.all_spans`. For max and min the lowest winning row takes the gradient."""
    x, factors, op, axis = _terms(x, op, axis, None, None, scores)
    return _torch_spans.all_spans(
        x,
        max_width,
        min_width,
        layout,
        _indexes(lengths),
        factors,
        op,
        _scalar(empty),
        axis,
        number_of(ctx),
    )


def _scalar(empty: Any) -> Any:
    return empty.item() if hasattr(empty, "item") else empty


def span_softmax(
    x: torch.Tensor,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    axis: int | None = None,
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.span_softmax`."""
    x, _, _, axis = _terms(x, "mean", axis, None, None, None)
    return _torch_spans.span_softmax(x, _indexes(starts), _indexes(ends), axis, number_of(ctx))
