"""The work behind `rowcl.torch_scatter`, whose functions all call `run`.

An empty max or min is 0, and its index is the length of the source.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _torch_arguments as _given
from . import _torch_spans
from . import torch as _rt
from ._errors import BadValueError

_OPS = {"sum": "sum", "add": "sum", "mul": "prod", "mean": "mean", "min": "min", "max": "max"}


def _broadcast(index: Tensor, src: Tensor, dim: int) -> Tensor:
    """As the package's `broadcast`, with an error in rowcl's words."""
    before = dim % src.ndim if index.ndim == 1 else 0
    shape = (*[1] * before, *index.shape, *[1] * (src.ndim - before - index.ndim))
    return _given.expanded("scatter: index", index.reshape(shape), src.shape)


def _expect_room(out: Tensor | None, shape: Sequence[int]) -> None:
    if out is not None and tuple(out.shape) != tuple(shape):
        raise BadValueError(f"scatter: out has shape {tuple(out.shape)}; it must be {tuple(shape)}")


class _Groups:
    """The terms of `src` as `group_reduce` takes them."""

    def __init__(
        self, src: Tensor, index: Tensor, dim: int, out: Tensor | None, count: int | None
    ) -> None:
        self.dim = dim = _given.axis("scatter", src, dim)
        count = _given.group_count(index.reshape(-1), count if out is None else out.shape[dim])
        index, self.source = _broadcast(index, src, dim), src.shape
        self.shape = (*src.shape[:dim], count, *src.shape[dim + 1 :])
        _expect_room(out, self.shape)
        # Only the axes along which the index changes need ids of their own.
        varying = [
            i
            for i in range(src.ndim)
            if i == dim or (index.stride(i) and index.shape[i] != 1) or not index.shape[i]
        ]
        first, last = varying[0], varying[-1] + 1
        self.ids = index[(0,) * first + (slice(None),) * (last - first) + (0,) * (src.ndim - last)]
        self.axis, self.count, self.inner = (
            first,
            math.prod(self.shape[first:last]),
            math.prod(src.shape[dim + 1 : last]),
        )
        if last - first > 1:
            # The gather refuses an id that would reach into the next list.
            outer = math.prod(src.shape[first:dim])
            lists = torch.arange(outer, device=src.device)[:, None, None] * (count * self.inner)
            rows = torch.arange(count, device=src.device) * self.inner
            ids = _rt.gather_rows(rows, self.ids).reshape(outer, src.shape[dim], self.inner)
            self.ids = ids.add_(lists + torch.arange(self.inner, device=src.device))
        self.x, self.ids = src.flatten(first, last - 1), self.ids.reshape(-1)

    def reduce(self, op: str, **settings: Any) -> Any:
        return _rt.group_reduce(
            self.x, self.ids, op, count=self.count, axis=self.axis, **settings
        ).reshape(self.shape)

    def sizes(self) -> Any:
        ones = torch.ones_like(self.ids)
        sizes = _rt.group_reduce(ones, self.ids, count=self.count)
        shape = (*self.x.shape[: self.axis], self.count, *self.x.shape[self.axis + 1 :])
        return (
            sizes.reshape(-1, *[1] * (len(shape) - self.axis - 1)).expand(shape).reshape(self.shape)
        )

    def winners(self, op: str) -> Any:
        terms = (
            self.x.detach(),
            self.ids,
            None,
            "error",
            self.count,
            None,
            False,
            op,
            0,
            self.axis,
            0,
        )
        found, length = (
            _torch_spans.group_winners(*terms).reshape(self.shape),
            self.source[self.dim],
        )
        return torch.where(found < 0, length, found // max(self.inner, 1) % max(length, 1))

    def gather(self, table: Tensor) -> Tensor:
        shape = (*self.x.shape[: self.axis], self.count, *self.x.shape[self.axis + 1 :])
        return _rt.gather_rows(table.reshape(shape), self.ids, axis=self.axis).reshape(self.source)


def _mean(sums: Tensor, sizes: Tensor, rounding: str) -> Tensor:
    """Of integers, a scatter's is rounded down, and a segment's toward zero."""
    return torch.div(
        sums, sizes.clamp(min=1), rounding_mode=None if sums.is_floating_point() else rounding
    )


def _into(out: Tensor | None, result: Tensor, dtype: torch.dtype) -> Tensor:
    _expect_room(out, result.shape)
    return result.to(dtype) if out is None else out.copy_(result)


def _scatter(
    op: str,
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Any,
    dim_size: int | None,
    with_index: bool,
    rounding: str = "floor",
) -> Any:
    # A sum of halves could overflow before it meets `out`, or is divided.
    if out is not None and src.is_floating_point() and op not in ("min", "max"):
        src = src.to(torch.promote_types(src.dtype, torch.float32))
    groups = _Groups(src, index, dim, out, dim_size)
    if op == "mean" and not (out is None and src.is_floating_point()):
        sums = groups.reduce("sum")
        return _into(
            out, _mean(sums if out is None else out + sums, groups.sizes(), rounding), src.dtype
        )
    if op not in ("min", "max"):
        result = groups.reduce(op)
        return (
            result.to(src.dtype)
            if out is None
            else out.mul_(result)
            if op == "prod"
            else out.add_(result)
        )
    result = groups.reduce(op, empty=0 if out is None else None)
    winners = groups.winners(op) if with_index else None
    if out is not None:
        wins = (result > out if op == "max" else result < out) | result.isnan()
        result = out.copy_(torch.where(wins, result, out))
        winners = None if winners is None else torch.where(wins, winners, src.shape[dim])
    return (result, winners) if with_index else result


def _segment_csr(op: str, src: Tensor, indptr: Tensor, out: Tensor | None, with_index: bool) -> Any:
    dim, bounds = (
        _given.axis("segment_csr", src, indptr.ndim - 1),
        (indptr[..., :-1], indptr[..., 1:]),
    )
    is_whole = op == "mean" and not src.is_floating_point()
    terms, dtype = (
        (*bounds, None, "error", _torch_spans.SEGMENTS, None, False, "sum" if is_whole else op, 0),
        torch.int64 if is_whole else src.dtype,
    )
    result = _torch_spans.span_reduce(src, *terms, None if op == "prod" else 0, dtype, dim, 0)
    if is_whole:
        result = _mean(
            result,
            indptr.diff().reshape(*bounds[0].shape, *[1] * (src.ndim - indptr.ndim)),
            "trunc",
        )
    if not with_index:
        return _into(out, result, src.dtype)
    winners = _torch_spans.span_winners(src.detach(), *terms, dim, 0)
    return _into(out, result, src.dtype), torch.where(winners < 0, src.shape[dim], winners)


def _op(reduce: str) -> str:
    if reduce not in _OPS:
        raise BadValueError(f"reduce is {reduce!r}; it must be one of {', '.join(_OPS)}")
    return _OPS[reduce]


def _std(groups: _Groups, src: Tensor, out: Tensor | None, unbiased: bool) -> Tensor:
    sizes = groups.sizes().to(torch.promote_types(src.dtype, torch.float32))
    result = groups.reduce("std") * (sizes / (sizes - int(unbiased)).clamp(min=1)).sqrt()
    return _into(out, result, src.dtype if src.is_floating_point() else result.dtype)


def _log_softmax(groups: _Groups, src: Tensor) -> Tensor:
    # Far from zero, a logsumexp would round away the differences.
    centred = src - groups.gather(groups.reduce("max").detach())
    groups.x = centred.reshape(groups.x.shape)
    return centred - groups.gather(groups.reduce("logsumexp"))


def _composite(name: str, groups: _Groups, src: Tensor, out: Tensor | None, option: str) -> Any:
    if name == "scatter_std":
        return _std(groups, src, out, option == "unbiased")
    if name == "scatter_log_softmax":
        return _log_softmax(groups, src)
    if name == "scatter_softmax":
        softmax = _rt.group_softmax(groups.x, groups.ids, count=groups.count, axis=groups.axis)
        return softmax.reshape(src.shape)
    result = groups.reduce("logsumexp", empty=0 if out is None else None)
    return result if out is None else out.copy_(torch.logaddexp(out.clone(), result))


def _gather_coo(src: Tensor, index: Tensor, out: Tensor | None) -> Tensor:
    dim = _given.axis("gather_coo", src, index.ndim - 1)
    terms = src.new_empty(()).expand(*src.shape[:dim], index.shape[-1], *src.shape[dim + 1 :])
    return _into(out, _Groups(terms, index, dim, src, None).gather(src), src.dtype)


def _gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Tensor:
    dim = _given.axis("gather_csr", src, indptr.ndim - 1)
    length = out.shape[dim] if out is not None else int(indptr.max()) if indptr.numel() else 0
    # This only checks the offsets.
    _segment_csr("sum", src.new_empty(*indptr.shape[:-1], length, 0), indptr, None, False)
    places = torch.arange(length, device=src.device).expand(*indptr.shape[:-1], -1)
    index = torch.searchsorted(indptr.contiguous(), places.contiguous(), right=True)
    border = src.new_zeros(*src.shape[:dim], 1, *src.shape[dim + 1 :])
    result = _gather_coo(torch.cat([border, src, border], dim), index, None)
    is_inside = _broadcast((index > 0) & (index < indptr.shape[-1]), result, dim)
    return result if out is None else out.copy_(torch.where(is_inside, result, out))


def _results(
    name: str,
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    option: str,
) -> Any:
    if name.startswith("gather"):
        return (_gather_coo if name == "gather_coo" else _gather_csr)(src, index, out)
    if name in ("scatter_std", "scatter_logsumexp", "scatter_softmax", "scatter_log_softmax"):
        return _composite(name, _Groups(src, index, dim, out, dim_size), src, out, option)
    with_index = "_min" in name or "_max" in name
    if name.endswith("csr"):
        return _segment_csr(_op(option), src, index, out, with_index)
    if name.endswith("coo"):
        return _scatter(_op(option), src, index, index.ndim - 1, out, dim_size, with_index, "trunc")
    return _scatter(_op(option), src, index, dim, out, dim_size, with_index)


def _in_python(name: str, *arguments: Any) -> list[Tensor]:
    with _given.speaking_as(name):
        results = _results(name, *arguments)
    return list(results) if isinstance(results, tuple) else [results]


# TorchScript knows all of that as one operator. Saved scripts name it, so its schema must stay.
# It may write to `out`, so no pass may move or drop it.
_library = torch.library.Library("rowcl", "FRAGMENT")  # type: ignore[no-untyped-call]
_library.define(  # type: ignore[no-untyped-call]
    "torch_scatter(str name, Tensor src, Tensor index, int dim, Tensor? out, int? dim_size, "
    "str option) -> Tensor[]",
    alias_analysis="CONSERVATIVE",
)
_library.impl("torch_scatter", _in_python, "CompositeImplicitAutograd")  # type: ignore[no-untyped-call]


def run(
    name: str,
    src: Tensor,
    index: Tensor,
    dim: int,
    out: Tensor | None,
    dim_size: int | None,
    option: str,
) -> list[Tensor]:
    """Calls the function of that name. `option` is its reduction, or a std's "unbiased"."""
    if torch.jit.is_scripting():  # type: ignore[attr-defined]
        return torch.ops.rowcl.torch_scatter(name, src, index, dim, out, dim_size, option)  # type: ignore[no-any-return]
    else:
        return _in_python(name, src, index, dim, out, dim_size, option)
