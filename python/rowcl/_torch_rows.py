"""The operators for gathers and scatters, of rows and along an axis."""

import math
from collections.abc import Callable
from typing import Any

import torch

from . import _rowcl
from ._rowcl import Fresh
from ._torch_arguments import known
from ._torch_library import Operator, contexts


def gathered_shape(table: torch.Tensor, index: torch.Tensor, axis: int) -> tuple[int, ...]:
    shape = tuple(table.shape)
    return (*shape[:axis], *index.shape, *shape[axis + 1 :])


gather_rows: Operator = Operator(
    "gather_rows",
    "Tensor src, Tensor index, float alpha, str negative",
    run=lambda v: _rowcl.gather_rows(
        v.src, known(v.index), axis=v.axis, alpha=v.alpha, negative=v.negative, ctx=contexts[v.ctx]
    ),
    fake=lambda v: v.src.new_empty(gathered_shape(v.src, v.index, v.axis)),
    data=("src",),
    backward=lambda v, grad, _: {
        "src": scatter_rows(v.src, v.index, grad, "add", v.alpha, v.negative, v.axis, v.ctx)
    },
    tangent=lambda v, tangents: gather_rows.again(v, src=tangents.src),
)

# The index has the shape of the result.
take_along_axis: Operator = Operator(
    "take_along_axis",
    "Tensor x, Tensor index",
    run=lambda v: _rowcl.take_along_axis(v.x, v.index, v.axis, ctx=contexts[v.ctx]),
    fake=lambda v: v.x.new_empty(v.index.shape),
    data=("x", "index"),
    reads=("index",),
    backward=lambda v, grad, _: {"x": put_along_axis.again(v, dst=v.x, src=grad, op="add")},
    tangent=lambda v, tangents: take_along_axis.again(v, x=tangents.x),
)

top_k_index = Operator(
    "top_k_index",
    "Tensor x, SymInt k, bool largest",
    run=lambda v: _rowcl.top_k(v.x, v.k, axis=v.axis, largest=v.largest, ctx=contexts[v.ctx])[1],
    fake=lambda v: v.x.new_empty(
        (*v.x.shape[: v.axis], v.k, *v.x.shape[v.axis + 1 :]), dtype=torch.int64
    ),
    data=("x",),
    tangent=lambda *_: None,
)


def _equals(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a == b) | (a.isnan() & b.isnan())


def _scatter(
    name: str,
    schema: str,
    run: Callable[[Any], Any],
    gather: Callable[[Any, torch.Tensor, float], Any],
    outline: Callable[[Any], tuple[tuple[int, ...], tuple[int, ...]]],
    data: tuple[str, ...],
) -> Operator:
    """`gather` is its transpose. `outline` gives the least shapes of its places and terms."""

    def parts(given: Any) -> tuple[torch.Tensor, torch.Tensor, Any]:
        """Where the result follows `dst`, which terms of `src` count, and what divides them."""
        shape, terms = outline(given)
        count, device = math.prod(terms), given.dst.device
        places = torch.arange(count, device=device).reshape(terms)

        def scatter(start: int, terms: torch.Tensor, op: str) -> Any:
            dst = torch.full(shape, start, device=device)
            return operator.again(given, dst=dst, src=terms, op=op, alpha=1)

        if given.op == "mean":
            counts = scatter(0, torch.ones_like(places), "add")
            return (
                counts == 0,
                torch.tensor(True, device=device),
                gather(given, counts, 1).clamp(min=1),
            )
        if given.op == "copy":
            winners = scatter(count, places, "copy")
            return winners == count, gather(given, winners, 1) == places, 1
        # Of equal extremes dst comes first, and then the lowest position.
        result, shape = given.result.detach(), given.dst.shape
        src = given.src.detach().to(result.dtype)
        candidates = torch.where(_equals(src, gather(given, result, 1)), places, count)
        winners = torch.where(_equals(given.dst, result), count, scatter(count, candidates, "min"))
        return winners == count, gather(given, winners, 1) == places, 1

    def backward(given: Any, grad: torch.Tensor, needs: list[str]) -> dict[str, Any]:
        alpha = getattr(given, "alpha", 1)
        if given.op == "add":
            return {"dst": grad, "src": "src" in needs and gather(given, grad, alpha)}
        stays, counts, divisor = parts(given)
        if given.op == "mean":
            # A half can hold neither a large count nor the product with alpha.
            wide = grad.to(torch.promote_types(grad.dtype, torch.float32))
            of_src = gather(given, wide, alpha) / divisor
        else:
            of_src = torch.where(counts, gather(given, grad, alpha), 0)
        return {"dst": torch.where(stays, grad, 0), "src": of_src}

    def tangent(given: Any, tangents: Any) -> Any:
        if given.op not in ("max", "min"):
            return operator.again(given, dst=tangents.dst, src=tangents.src)
        stays, counts, _ = parts(given)
        dst, src = torch.where(stays, tangents.dst, 0), torch.where(counts, tangents.src, 0)
        return operator.again(given, dst=dst, src=src, op="add")

    operator: Operator = Operator(
        name,
        f"Tensor dst, Tensor index, Tensor src, str op{schema}",
        run=run,
        fake=lambda v: v.dst.new_empty(v.dst.shape),
        data=data,
        reads=lambda v: ("index", "dst", "src", "result") if v.op in ("max", "min") else ("index",),
        backward=backward,
        tangent=tangent,
    )
    return operator


def _outline_of_rows(v: Any) -> tuple[tuple[int, ...], tuple[int, ...]]:
    before, after = (1,) * v.axis, (1,) * (v.dst.ndim - v.axis - 1)
    return (*before, v.dst.shape[v.axis], *after), (*before, *v.index.shape, *after)


scatter_rows: Operator = _scatter(
    "scatter_rows",
    ", float alpha, str negative",
    lambda v: _rowcl.scatter_rows(
        Fresh(v.dst.dtype, v.dst),
        known(v.index),
        v.src,
        axis=v.axis,
        op=v.op,
        alpha=v.alpha,
        negative=v.negative,
        ctx=contexts[v.ctx],
    ),
    lambda v, table, alpha: gather_rows(
        table, v.index, alpha, "zero" if v.negative == "skip" else v.negative, v.axis, v.ctx
    ),
    _outline_of_rows,
    ("dst", "src"),
)

put_along_axis: Operator = _scatter(
    "put_along_axis",
    "",
    lambda v: _rowcl.put_along_axis(
        Fresh(v.dst.dtype, v.dst), v.index, v.src, v.axis, op=v.op, ctx=contexts[v.ctx]
    ),
    lambda v, table, _: take_along_axis.again(v, x=table),
    lambda v: (v.dst.shape, v.index.shape),
    ("dst", "index", "src"),
)
