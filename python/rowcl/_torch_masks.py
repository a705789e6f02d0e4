"""The operators for masks."""

from typing import Any

import torch

from . import _rowcl
from ._rowcl import Fresh
from ._torch_library import Operator, contexts, zeros


def _where_backward(given: Any, grad: torch.Tensor, needs: list[str]) -> dict[str, Any]:
    zero = zeros(grad.shape, grad.dtype, grad.device)
    return {name: where.again(given, **{"a": zero, "b": zero, name: grad}) for name in needs}


where: Operator = Operator(
    "where",
    "Tensor cond, Tensor a, Tensor b",
    run=lambda v: _rowcl.where(v.cond, v.a, v.b, out=Fresh(v.a.dtype), ctx=contexts[v.ctx]),
    fake=lambda v: v.a.new_empty(v.a.shape),
    data=("cond", "a", "b"),
    reads=("cond",),
    backward=_where_backward,
    tangent=lambda v, tangents: where.again(v, a=tangents.a, b=tangents.b),
)


def _unknown_count() -> Any:
    return torch.library.get_ctx().new_dynamic_size()


flatnonzero = Operator(
    "flatnonzero",
    "Tensor mask",
    run=lambda v: _rowcl.flatnonzero(v.mask, ctx=contexts[v.ctx]),
    fake=lambda v: v.mask.new_empty(_unknown_count(), dtype=torch.int64),
    data=(),
    tangent=lambda *_: None,
    has_known_shape=False,
)


def _select(v: Any) -> Any:
    if v.size is None:
        return _rowcl.masked_select(v.x, v.mask, ctx=contexts[v.ctx])
    padded = v.x.new_zeros(v.size)
    return _rowcl.masked_select(v.x, v.mask, _padded=padded, ctx=contexts[v.ctx])  # type: ignore[call-arg]


# With a size, zeros follow the selection up to that. So each of these two is the other's transpose.
masked_select: Operator = Operator(
    "masked_select",
    "Tensor x, Tensor mask, SymInt? size",
    run=_select,
    fake=lambda v: v.x.new_empty(_unknown_count() if v.size is None else v.size),
    data=("x",),
    backward=lambda v, grad, _: {"x": masked_scatter.again(v, dst=v.x, src=grad)},
    tangent=lambda v, tangents: masked_select.again(v, x=tangents.x),
    batches=False,
    has_known_shape=False,
)


def _scatter_backward(given: Any, grad: torch.Tensor, needs: list[str]) -> dict[str, Any]:
    of_src = "src" in needs and masked_select.again(given, x=grad, size=given.src.shape[0])
    return {
        "dst": torch.where(given.mask.to(grad.device), 0, grad) if "dst" in needs else None,
        "src": of_src,
    }


masked_scatter: Operator = Operator(
    "masked_scatter",
    "Tensor dst, Tensor mask, Tensor src",
    run=lambda v: _rowcl.masked_scatter(
        Fresh(v.dst.dtype, v.dst), v.mask, v.src, ctx=contexts[v.ctx]
    ),
    fake=lambda v: v.dst.new_empty(v.dst.shape),
    data=("dst", "src"),
    backward=_scatter_backward,
    tangent=lambda v, tangents: masked_scatter.again(v, dst=tangents.dst, src=tangents.src),
    batches=False,
)
