"""The operators for scans, and for the positions of the best few, within spans and groups."""

from typing import Any

import torch

from . import _rowcl
from . import _torch_formulas as formulas
from ._rowcl import Fresh
from ._torch_arguments import own_negative
from ._torch_library import Operator, Rule, contexts, no_forward_mode
from ._torch_spans import ids_of


def _is_linear(v: Any) -> bool:
    return bool(v.op == "sum" and v.nan != "skip")


def _scan(name: str, schema: str, lists: Rule, settings: Rule, formula: Rule) -> Operator:
    common = f"Tensor x, {schema}, str op, bool exclusive, bool reverse, str nan"

    def run(v: Any, function: str, *data: Any, **more: Any) -> Any:
        more |= {each: getattr(v, each) for each in ("axis", "exclusive", "reverse", "nan")}
        return getattr(_rowcl, function)(
            *data, *lists(v), v.op, ctx=contexts[v.ctx], **settings(v), **more
        )

    def backward(v: Any, grad: torch.Tensor, _: list[str]) -> dict[str, Any]:
        # The transpose of a running sum is the one in the other direction.
        if _is_linear(v):
            return {"x": forward.again(v, x=grad, reverse=not v.reverse)}
        return {"x": gradient.again(v, grad=grad)}

    gradient = Operator(
        f"{name}_grad",
        f"Tensor grad, {common}",
        run=lambda v: run(v, f"{name}_grad", v.grad, v.x),
        fake=lambda v: v.x.new_empty(v.x.shape),
        data=("grad", "x"),
        reads=("grad", "x"),
        backward=lambda v, *rest: formulas.derivatives_of_gradient(formula, v, "x", *rest),
    )
    forward: Operator = Operator(
        name,
        f"{common}, ScalarType dtype",
        run=lambda v: run(v, name, v.x, out=Fresh(v.dtype)),
        fake=lambda v: v.x.new_empty(v.x.shape, dtype=v.dtype),
        data=("x",),
        reads=lambda v: () if _is_linear(v) else ("x",),
        backward=backward,
        tangent=lambda v, tangents: (
            forward.again(v, x=tangents.x) if _is_linear(v) else no_forward_mode()
        ),
    )
    return forward


def _of_spans(v: Any, x: torch.Tensor, _: None) -> torch.Tensor:
    return formulas.scan(v, formulas.runs_of_spans(v, v.starts, v.ends), x.flatten(0, v.axis))


def _of_groups(v: Any, x: torch.Tensor, _: None) -> torch.Tensor:
    runs = formulas.runs_of_groups(v, 0)
    return formulas.scan(v, runs, x.movedim(v.axis, 0)).movedim(0, v.axis)


span_scan = _scan(
    "span_scan",
    "Tensor starts, Tensor ends",
    lambda v: (v.starts, v.ends),
    lambda _: {},
    _of_spans,
)
group_scan = _scan(
    "group_scan",
    "Tensor ids, str negative, SymInt? count",
    ids_of,
    lambda v: {"negative": own_negative(v.negative), "count": v.count},
    _of_groups,
)


def _best_of_spans(v: Any) -> Any:
    return _rowcl.span_top_k(v.x, v.starts, v.ends, v.k, largest=v.largest, ctx=contexts[v.ctx])[1]


def _best_of_groups(v: Any) -> Any:
    settings = {"count": v.count, "largest": v.largest, "negative": own_negative(v.negative)}
    return _rowcl.group_top_k(v.x, ids_of(v)[0], v.k, **settings, ctx=contexts[v.ctx])[1]


span_top_k_index = Operator(
    "span_top_k_index",
    "Tensor x, Tensor starts, Tensor ends, SymInt k, bool largest",
    run=_best_of_spans,
    fake=lambda v: v.x.new_empty((v.starts.shape[-1], v.k), dtype=torch.int64),
    data=("x",),
    tangent=lambda *_: None,
    batches=False,
)
group_top_k_index = Operator(
    "group_top_k_index",
    "Tensor x, Tensor ids, str negative, SymInt count, SymInt k, bool largest",
    run=_best_of_groups,
    fake=lambda v: v.x.new_empty((v.count, v.k), dtype=torch.int64),
    data=("x",),
    tangent=lambda *_: None,
    batches=False,
)
