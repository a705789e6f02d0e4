"""The operators for `where`, `gather_rows` and `scatter_rows`."""

from typing import Any

import torch

from . import _masks, _rows
from ._torch_library import Operator


def _where_backward(given: Any, grad: torch.Tensor, needs: list[str]) -> dict[str, Any]:
    zero = grad.new_zeros(()).expand(grad.shape)
    return {name: where.again(given, **{"a": zero, "b": zero, name: grad}) for name in needs}


where: Operator = Operator(
    "where",
    "Tensor cond, Tensor a, Tensor b",
    run=lambda v: _masks.where(v.cond, v.a, v.b, out=v.a.new_empty(v.a.shape), ctx=v.ctx),
    fake=lambda v: v.a.new_empty(v.a.shape),
    data=("cond", "a", "b"),
    reads=lambda _: ["cond"],
    backward=_where_backward,
    tangent=lambda v, tangents: where.again(v, a=tangents.a, b=tangents.b),
)


def gathered_shape(table: torch.Tensor, index: torch.Tensor, axis: int) -> tuple[int, ...]:
    return (*table.shape[:axis], *index.shape, *table.shape[axis + 1 :])


gather_rows: Operator = Operator(
    "gather_rows",
    "Tensor src, Tensor index, float alpha, str negative",
    run=lambda v: _rows.gather_rows(
        v.src, v.index, axis=v.axis, alpha=v.alpha, negative=v.negative, ctx=v.ctx
    ),
    fake=lambda v: v.src.new_empty(gathered_shape(v.src, v.index, v.axis)),
    data=("src",),
    reads=lambda _: [],
    backward=lambda v, grad, _: {"src": scatter_rows.again(v, dst=v.src, src=grad, op="add")},
    tangent=lambda v, tangents: gather_rows.again(v, src=tangents.src),
)


def _at_the_indexes(given: Any, table: torch.Tensor, alpha: float = 1) -> torch.Tensor:
    negative = "zero" if given.negative == "skip" else given.negative
    return gather_rows.again(given, src=table, alpha=alpha, negative=negative)


def _parts(given: Any) -> tuple[torch.Tensor, torch.Tensor, Any]:
    """Where the result follows `dst`, which terms of `src` count, and what divides them."""
    rest = (1,) * (given.dst.ndim - given.axis - 1)
    count, shape = given.index.numel(), (1,) * given.axis + (given.dst.shape[given.axis], *rest)
    places = torch.arange(count).reshape((1,) * given.axis + (*given.index.shape, *rest))

    def scatter(start: int, terms: torch.Tensor, op: str) -> torch.Tensor:
        return scatter_rows.again(given, dst=torch.full(shape, start), src=terms, op=op, alpha=1)

    if given.op == "mean":
        counts = scatter(0, torch.ones_like(places), "add")
        return counts == 0, torch.tensor(True), _at_the_indexes(given, counts).clamp(min=1)
    if given.op == "copy":
        winners = scatter(count, places, "copy")
        return winners == count, _at_the_indexes(given, winners) == places, 1

    def equals(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return (a == b) | (a.isnan() & b.isnan())

    # Of equal extremes dst comes first, and then the lowest position.
    result, shape = given.result.detach(), given.dst.shape
    candidates = torch.where(equals(given.src, _at_the_indexes(given, result)), places, count)
    winners = torch.where(equals(given.dst, result), count, scatter(count, candidates, "min"))
    return winners == count, _at_the_indexes(given, winners) == places, 1


def _scatter_backward(given: Any, grad: torch.Tensor, _: list[str]) -> dict[str, Any]:
    if given.op == "add":
        return {"dst": grad, "src": _at_the_indexes(given, grad, given.alpha)}
    stays, counts, divisor = _parts(given)
    # A half can hold neither a large count nor the product with alpha.
    wide = grad.to(torch.promote_types(grad.dtype, torch.float32)) if given.op == "mean" else grad
    of_src = (_at_the_indexes(given, wide, given.alpha) / divisor).to(grad.dtype)
    return {"dst": torch.where(stays, grad, 0), "src": torch.where(counts, of_src, 0)}


def _scatter_tangent(given: Any, tangents: Any) -> torch.Tensor:
    if given.op not in ("max", "min"):
        return scatter_rows.again(given, dst=tangents.dst, src=tangents.src)
    stays, counts, _ = _parts(given)
    return scatter_rows.again(
        given,
        dst=torch.where(stays, tangents.dst, 0),
        src=torch.where(counts, tangents.src, 0),
        op="add",
    )


def _scatter(v: Any) -> Any:
    if v.dst.is_complex() and v.op == "add":
        dst, src = (torch.view_as_real(each.resolve_conj()) for each in (v.dst, v.src))
        return torch.view_as_complex(_scatter(type(v)(**vars(v) | {"dst": dst, "src": src})))
    dst = v.dst.clone(memory_format=torch.contiguous_format)
    return _rows.scatter_rows(
        dst, v.index, v.src, axis=v.axis, op=v.op, alpha=v.alpha, negative=v.negative, ctx=v.ctx
    )


scatter_rows: Operator = Operator(
    "scatter_rows",
    "Tensor dst, Tensor index, Tensor src, str op, float alpha, str negative",
    run=_scatter,
    fake=lambda v: v.dst.new_empty(v.dst.shape),
    data=("dst", "src"),
    reads=lambda v: ["dst", "src", "result"] if v.op in ("max", "min") else [],
    backward=_scatter_backward,
    tangent=_scatter_tangent,
)
