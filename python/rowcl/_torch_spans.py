"""The operators for spans.

A reduction's `factors` are the weights of a sum or the scores of a mean. Its gradient, `of` "x" or
"factors", is an operator too. A sum is linear in each of x, its weights and the result's gradient,
so the derivatives of those three operators are each other.
"""

from typing import Any

import torch

from . import _rowcl
from ._rowcl import Fresh
from ._torch_library import Operator, contexts, only_first_derivative


def _is_linear(given: Any) -> bool:
    return given.op == "sum" or (given.op == "mean" and given.factors is None)


def _reads(given: Any) -> tuple[str, ...]:
    return () if _is_linear(given) and given.factors is None else ("x", "factors", "grad")


def _family(name: str, schema: str, run: Any, run_gradient: Any, spans: Any) -> Operator:
    """`spans` gives the axes that take the place of the sequence's."""

    def forward_backward(given: Any, grad: torch.Tensor, needs: list[str]) -> dict[str, Any]:
        return {of: gradient.again(given, grad=grad, of=of) for of in needs}

    def forward_tangent(given: Any, tangents: Any) -> Any:
        if not _is_linear(given):
            only_first_derivative()
        result = forward.again(given, x=tangents.x, empty=0)
        return (
            result
            if given.factors is None
            else result + forward.again(given, factors=tangents.factors, empty=0)
        )

    def gradient_backward(given: Any, change: torch.Tensor, needs: list[str]) -> dict[str, Any]:
        if not _is_linear(given):
            only_first_derivative()
        return {
            name: forward.again(given, empty=0, dtype=given.grad.dtype, **{given.of: change})
            if name == "grad"
            else gradient.again(given, of=name, **{given.of: change})
            for name in needs
            if name != given.of
        }

    def gradient_tangent(given: Any, tangents: Any) -> Any:
        if not _is_linear(given):
            only_first_derivative()
        result, other = (
            gradient.again(given, grad=tangents.grad),
            "factors" if given.of == "x" else "x",
        )
        return (
            result
            if given.factors is None
            else result + gradient.again(given, **{other: getattr(tangents, other)})
        )

    forward: Operator = Operator(
        name,
        f"Tensor x, {schema}, Tensor? factors, str op, Scalar? empty, ScalarType dtype",
        run=run,
        fake=lambda v: v.x.new_empty(
            (*v.x.shape[: v.axis], *spans(v), *v.x.shape[v.axis + 1 :]), dtype=v.dtype
        ),
        data=("x", "factors"),
        reads=_reads,
        backward=forward_backward,
        tangent=forward_tangent,
    )
    gradient: Operator = Operator(
        f"{name}_grad",
        f"Tensor grad, Tensor x, {schema}, Tensor? factors, str op, str of",
        run=run_gradient,
        fake=lambda v: getattr(v, v.of).new_empty(getattr(v, v.of).shape),
        data=("grad", "x", "factors"),
        reads=_reads,
        backward=gradient_backward,
        tangent=gradient_tangent,
    )
    return forward


def _factors(v: Any) -> dict[str, Any]:
    return {"weights" if v.op == "sum" else "scores": v.factors}


span_reduce = _family(
    "span_reduce",
    "Tensor starts, Tensor ends, Tensor? index",
    lambda v: _rowcl.span_reduce(
        v.x,
        v.starts,
        v.ends,
        v.op,
        axis=v.axis,
        index=v.index,
        empty=v.empty,
        out=Fresh(v.dtype),
        ctx=contexts[v.ctx],
        **_factors(v),
    ),
    lambda v: _rowcl.span_reduce_grad(
        v.grad,
        v.x,
        v.starts,
        v.ends,
        v.op,
        axis=v.axis,
        index=v.index,
        ctx=contexts[v.ctx],
        **_factors(v),
        **{"_only": v.of},
    ),
    lambda v: v.starts.shape[-1:],
)


def _all_spans_settings(v: Any) -> dict[str, Any]:
    return {
        "axis": v.axis,
        "min_width": v.min_width,
        "layout": v.layout,
        "lengths": v.lengths,
        "scores": v.factors,
        "ctx": contexts[v.ctx],
    }


def _all_spans_axes(v: Any) -> tuple[int, ...]:
    length = v.x.shape[v.axis]
    if v.layout == "padded":
        return length, v.max_width - v.min_width + 1
    widths = torch.sym_max(torch.sym_min(v.max_width, length) - v.min_width + 1, 0)  # type: ignore[no-untyped-call]
    return (widths * (length - v.min_width + 1) - widths * (widths - 1) // 2,)


all_spans = _family(
    "all_spans",
    "int max_width, int min_width, str layout, Tensor? lengths",
    lambda v: _rowcl.all_spans(
        v.x, v.max_width, v.op, empty=v.empty, out=Fresh(v.dtype), **_all_spans_settings(v)
    ),
    lambda v: _rowcl.all_spans_grad(
        v.grad, v.x, v.max_width, v.op, **_all_spans_settings(v), **{"_only": v.of}
    ),
    _all_spans_axes,
)

_span_softmax_grad = Operator(
    "span_softmax_grad",
    "Tensor grad, Tensor softmax, Tensor starts, Tensor ends",
    run=lambda v: _rowcl.span_softmax_grad(
        v.grad, v.softmax, v.starts, v.ends, axis=v.axis, ctx=contexts[v.ctx]
    ),
    fake=lambda v: v.grad.new_empty(v.grad.shape),
    data=("grad", "softmax"),
)

# Its Jacobian is symmetric.
span_softmax = Operator(
    "span_softmax",
    "Tensor x, Tensor starts, Tensor ends, ScalarType dtype",
    run=lambda v: _rowcl.span_softmax(
        v.x, v.starts, v.ends, axis=v.axis, out=Fresh(v.dtype), ctx=contexts[v.ctx]
    ),
    fake=lambda v: v.x.new_empty(v.x.shape, dtype=v.dtype),
    data=("x",),
    reads=("result",),
    backward=lambda v, grad, _: {"x": _span_softmax_grad.again(v, softmax=v.result, grad=grad)},
    tangent=lambda v, tangents: _span_softmax_grad.again(v, softmax=v.result, grad=tangents.x),
)
