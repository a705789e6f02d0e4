"""Differentiable operations on CPU and CUDA tensors, which write to no input.

Types follow PyTorch's rules. Derivatives have every order in reverse mode, and forward mode is
right or raises. Importing this imports PyTorch.
"""

import math
from typing import Any

import torch

from . import _torch_arguments as _given
from . import _torch_masks, _torch_rows, _torch_scans, _torch_spans
from ._errors import BadValueError
from ._rowcl import Context
from ._torch_bags import EmbeddingBag, embedding_bag
from ._torch_draws import choice, permutation, sample_logits, span_choice
from ._torch_library import CHECKED, number_of

__all__ = [
    "EmbeddingBag",
    "all_spans",
    "choice",
    "compress",
    "embedding_bag",
    "gather_rows",
    "group_reduce",
    "group_scan",
    "group_softmax",
    "group_top_k",
    "masked_scatter",
    "masked_select",
    "permutation",
    "put_along_axis",
    "sample_logits",
    "scatter_rows",
    "span_choice",
    "span_reduce",
    "span_scan",
    "span_softmax",
    "span_top_k",
    "take_along_axis",
    "top_k",
    "where",
]


def where(cond: Any, a: Any, b: Any, *, ctx: Context | None = None) -> torch.Tensor:
    """`rowcl.where`."""
    dtype = _given.result_type(a, b)
    device = _given.device_of(cond, a, b)
    a, b = (torch.as_tensor(each, dtype=dtype, device=device) for each in (a, b))
    return _torch_masks.where(
        *_given.broadcast("where", _given.mask(cond), a, b), 0, number_of(ctx)
    )


def masked_select(x: torch.Tensor, mask: Any, *, ctx: Context | None = None) -> torch.Tensor:
    """`rowcl.masked_select`."""
    x, mask = _given.broadcast(
        "masked_select", _given.tensor("masked_select", x), _given.mask(mask)
    )
    return _torch_masks.masked_select(x, mask, None, 0, number_of(ctx))


def masked_scatter(
    dst: torch.Tensor, mask: Any, src: Any, *, ctx: Context | None = None
) -> torch.Tensor:
    """`rowcl.masked_scatter` into a copy of `dst`."""
    dst, src = _given.destination("masked_scatter", dst, src, "copy")
    mask = _given.expanded("masked_scatter: mask", _given.mask(mask), dst.shape)
    return _torch_masks.masked_scatter(dst, mask, src.to(dst.dtype).reshape(-1), 0, number_of(ctx))


def compress(mask: Any, x: torch.Tensor, axis: int, *, ctx: Context | None = None) -> torch.Tensor:
    """`rowcl.compress`."""
    mask, axis = _given.mask(mask), _given.axis("compress", x, axis)
    if mask.shape != (x.shape[axis],):
        raise BadValueError(
            f"compress: mask has shape {tuple(mask.shape)}; it must be ({x.shape[axis]},)"
        )
    index = _torch_masks.flatnonzero(mask, 0, number_of(ctx))
    return _torch_rows.gather_rows(x, index, 1, "error", axis, number_of(ctx) | CHECKED)


def gather_rows(
    src: torch.Tensor,
    index: Any,
    *,
    axis: int = 0,
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.gather_rows`. The gradients of duplicate indexes add up in a fixed order."""
    axis = _given.axis("gather_rows", src, axis)
    return _torch_rows.gather_rows(
        src, _given.indexes(index), _given.number("alpha", alpha), negative, axis, number_of(ctx)
    )


def scatter_rows(
    dst: torch.Tensor,
    index: Any,
    src: Any,
    *,
    axis: int = 0,
    op: str = "copy",
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.scatter_rows` into a copy of `dst`. Of equal extremes the first takes the gradient."""
    axis, index, op = (
        _given.axis("scatter_rows", dst, axis),
        _given.indexes(index),
        "add" if op == "sum" else op,
    )
    dst, src = _given.destination("scatter_rows", dst, src, op)
    src = _given.expanded("scatter_rows: src", src, _torch_rows.gathered_shape(dst, index, axis))
    return _torch_rows.scatter_rows(
        dst, index, src, op, _given.number("alpha", alpha), negative, axis, number_of(ctx)
    )


def take_along_axis(
    x: torch.Tensor, index: Any, axis: int, *, ctx: Context | None = None
) -> torch.Tensor:
    """`rowcl.take_along_axis`."""
    index, axis = _given.along("take_along_axis", x, index, axis)
    return _torch_rows.take_along_axis(x, index, axis, number_of(ctx))


def put_along_axis(
    dst: torch.Tensor,
    index: Any,
    src: Any,
    axis: int,
    *,
    op: str = "copy",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.put_along_axis` into a copy of `dst`, with the gradients of `scatter_rows`."""
    (index, axis), op = (
        _given.along("put_along_axis", dst, index, axis),
        "add" if op == "sum" else op,
    )
    dst, src = _given.destination("put_along_axis", dst, src, op)
    src = _given.expanded("put_along_axis: src", src, index.shape)
    return _torch_rows.put_along_axis(dst, index, src, op, axis, number_of(ctx))


def top_k(
    x: torch.Tensor, k: int, *, axis: int = -1, largest: bool = True, ctx: Context | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """`rowcl.top_k`. The values have a gradient."""
    axis = _given.axis("top_k", x, axis)
    index = _torch_rows.top_k_index(x.detach(), k, largest, axis, number_of(ctx))
    return _torch_rows.take_along_axis(x, index, axis, number_of(ctx) | CHECKED), index


def span_reduce(
    x: torch.Tensor,
    starts: Any,
    ends: Any,
    op: str = "sum",
    *,
    axis: int | None = None,
    index: Any = None,
    weights: Any = None,
    scores: Any = None,
    empty: float | None = None,
    ddof: int = 0,
    nan: str = "propagate",
    min_count: int = 0,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.span_reduce`. For max and min the lowest winning row takes the gradient."""
    starts, ends, index = _given.indexes(starts), _given.indexes(ends), _given.indexes(index)
    factors, op, dtype, axis = _given.terms("span_reduce", x, op, axis, weights, scores)
    scored = scores is not None
    factors = _given.batch_of_factors(
        "span_reduce: scores" if scored else "span_reduce: weights", factors, x, axis, index
    )
    return _torch_spans.span_reduce(
        x,
        starts,
        ends,
        index,
        negative,
        None,
        factors,
        scored,
        op,
        ddof,
        _given.number("empty", empty),
        dtype,
        axis,
        number_of(ctx),
        nan,
        min_count,
    )


def all_spans(
    x: torch.Tensor,
    max_width: int,
    op: str = "sum",
    *,
    axis: int | None = None,
    min_width: int = 1,
    layout: str = "packed",
    lengths: Any = None,
    scores: Any = None,
    empty: float | None = None,
    ddof: int = 0,
    nan: str = "propagate",
    min_count: int = 0,
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.all_spans`. For max and min the lowest winning row takes the gradient."""
    factors, op, dtype, axis = _given.terms("all_spans", x, op, axis, None, scores)
    factors = _given.batch_of_factors("all_spans: scores", factors, x, axis, None)
    spans = max_width, min_width, layout, _given.indexes(lengths)
    return _torch_spans.all_spans(
        x,
        *spans,
        factors,
        True,
        op,
        ddof,
        _given.number("empty", empty),
        dtype,
        axis,
        number_of(ctx),
        nan,
        min_count,
    )


def span_softmax(
    x: torch.Tensor, starts: Any, ends: Any, *, axis: int | None = None, ctx: Context | None = None
) -> torch.Tensor:
    """`rowcl.span_softmax`."""
    _, _, dtype, axis = _given.terms("span_softmax", x, "mean", axis)
    return _torch_spans.span_softmax(
        x, _given.indexes(starts), _given.indexes(ends), dtype, axis, number_of(ctx)
    )


def group_reduce(
    x: torch.Tensor,
    ids: Any,
    op: str = "sum",
    *,
    count: int | None = None,
    axis: int = 0,
    index: Any = None,
    weights: Any = None,
    scores: Any = None,
    empty: float | None = None,
    ddof: int = 0,
    nan: str = "propagate",
    min_count: int = 0,
    negative: str = "error",
    return_index: bool = False,
    ctx: Context | None = None,
) -> Any:
    """`rowcl.group_reduce`. With `Groups` for `ids` and `index`, neither pass sorts."""
    factors, op, dtype, axis = _given.terms("group_reduce", x, op, axis, weights, scores)
    negative = _given.noting_padding(negative, ids, index)
    count = _given.group_count(ids, count, ctx)
    groups = _given.indexes(ids), _given.indexes(index), negative, count
    terms = *groups, factors, scores is not None, op, ddof
    place = axis, number_of(ctx), nan, min_count
    result = _torch_spans.group_reduce(x, *terms, _given.number("empty", empty), dtype, *place)
    return (
        (result, _torch_spans.group_winners(x.detach(), *terms, *place)) if return_index else result
    )


def group_softmax(
    x: torch.Tensor,
    ids: Any,
    *,
    count: int | None = None,
    axis: int = 0,
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.group_softmax`."""
    _, _, dtype, axis = _given.terms("group_softmax", x, "mean", axis)
    negative = _given.noting_padding(negative, ids)
    return _torch_spans.group_softmax(
        x, _given.indexes(ids), negative, count, dtype, axis, number_of(ctx)
    )


def span_scan(
    x: torch.Tensor,
    starts: Any,
    ends: Any,
    op: str = "sum",
    *,
    axis: int | None = None,
    exclusive: bool = False,
    reverse: bool = False,
    nan: str = "propagate",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.span_scan`."""
    _, op, dtype, axis = _given.terms("span_scan", x, op, axis)
    spans = _given.indexes(starts), _given.indexes(ends)
    return _torch_scans.span_scan(
        x, *spans, op, exclusive, reverse, nan, dtype, axis, number_of(ctx)
    )


def group_scan(
    x: torch.Tensor,
    ids: Any,
    op: str = "sum",
    *,
    count: int | None = None,
    axis: int = 0,
    exclusive: bool = False,
    reverse: bool = False,
    nan: str = "propagate",
    negative: str = "error",
    ctx: Context | None = None,
) -> torch.Tensor:
    """`rowcl.group_scan`."""
    _, op, dtype, axis = _given.terms("group_scan", x, op, axis)
    groups = _given.indexes(ids), _given.noting_padding(negative, ids), count
    return _torch_scans.group_scan(
        x, *groups, op, exclusive, reverse, nan, dtype, axis, number_of(ctx)
    )


def _values_at(
    x: torch.Tensor, positions: torch.Tensor, largest: bool, ctx: Context | None
) -> torch.Tensor:
    """Where there is no term, the value of an empty max or min."""
    if x.dtype == torch.bool:
        empty: float = not largest
    elif x.is_floating_point():
        empty = -math.inf if largest else math.inf
    else:
        empty = torch.iinfo(x.dtype).min if largest else torch.iinfo(x.dtype).max
    values = _torch_rows.gather_rows(x, positions, 1, "zero", 0, number_of(ctx) | CHECKED)
    return where(positions < 0, x.new_full((), empty), values, ctx=ctx)


def span_top_k(
    x: torch.Tensor,
    starts: Any,
    ends: Any,
    k: int,
    *,
    largest: bool = True,
    ctx: Context | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """`rowcl.span_top_k`. The values have a gradient."""
    terms = _given.tensor("span_top_k", x).detach(), _given.indexes(starts), _given.indexes(ends)
    positions = _torch_scans.span_top_k_index(*terms, k, largest, 0, number_of(ctx))
    return _values_at(x, positions, largest, ctx), positions


def group_top_k(
    x: torch.Tensor,
    ids: Any,
    k: int,
    *,
    count: int | None = None,
    largest: bool = True,
    negative: str = "error",
    ctx: Context | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """`rowcl.group_top_k`. The values have a gradient."""
    terms = _given.tensor("group_top_k", x).detach(), _given.indexes(ids)
    groups = _given.noting_padding(negative, ids), _given.group_count(ids, count, ctx)
    positions = _torch_scans.group_top_k_index(*terms, *groups, k, largest, 0, number_of(ctx))
    return _values_at(x, positions, largest, ctx), positions
