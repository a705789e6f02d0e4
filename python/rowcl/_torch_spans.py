"""The operators for spans and groups.

A reduction's `factors` are its weights, or if it is `scored`, its scores. Its gradient, `of` "x" or
"factors", is an operator too. A sum is linear in each of x, its weights and the result's gradient,
so the derivatives of those three operators are each other. Those of any other gradient come from
`_torch_formulas`.
"""

from typing import Any

import torch

from . import _rowcl
from . import _torch_formulas as formulas
from ._rowcl import Fresh
from ._torch_arguments import known_or_rebuilt, own_negative
from ._torch_library import Operator, Rule, contexts, no_forward_mode


def _is_linear(given: Any) -> bool:
    has_all_terms = given.nan != "skip" and not given.min_count
    return has_all_terms and (given.op == "sum" or (given.op == "mean" and given.factors is None))


def _reads(given: Any) -> tuple[str, ...]:
    return () if _is_linear(given) and given.factors is None else ("x", "factors", "grad")


def _family(
    name: str, schema: str, lists: Rule, settings: Rule, spans: Rule, formula: Rule
) -> tuple[Operator, Operator, Operator]:
    """The reduction, its gradient, and the winners of its max or min.

    `lists` gives the arguments between x and op, `settings` its own keywords, and `spans` the axes
    that take the place of the sequence's. `formula` is the same reduction, for `_torch_formulas`.
    """
    reduce, differentiate = getattr(_rowcl, name), getattr(_rowcl, f"{name}_grad")
    common = f"Tensor x, {schema}, Tensor? factors, bool scored, str op, int ddof"
    gaps = {"str nan": "propagate", "int min_count": 0}
    # The factors of groups have no batch.
    batches = name != "group_reduce"

    def keywords(v: Any) -> dict[str, Any]:
        factors = "scores" if v.scored else "weights"
        own = settings(v) if v.factors is None else settings(v) | {factors: v.factors}
        own |= {"ddof": v.ddof, "nan": v.nan, "min_count": v.min_count}
        return own | {"axis": v.axis, "ctx": contexts[v.ctx]}  # type: ignore[no-any-return]

    def run(v: Any, **more: Any) -> Any:
        count = {} if batches else {"count": v.count}
        return reduce(v.x, *lists(v), v.op, **keywords(v), **count, **more)

    def fake(v: Any, dtype: torch.dtype) -> Any:
        return v.x.new_empty(
            (*v.x.shape[: v.axis], *spans(v), *v.x.shape[v.axis + 1 :]), dtype=dtype
        )

    def forward_backward(given: Any, grad: torch.Tensor, needs: list[str]) -> dict[str, Any]:
        return {of: gradient.again(given, grad=grad, of=of) for of in needs}

    def forward_tangent(given: Any, tangents: Any) -> Any:
        if not _is_linear(given):
            no_forward_mode()
        result = forward.again(given, x=tangents.x, empty=0)
        return (
            result
            if given.factors is None
            else result + forward.again(given, factors=tangents.factors, empty=0)
        )

    def gradient_backward(given: Any, change: torch.Tensor, needs: list[str]) -> dict[str, Any]:
        if not _is_linear(given):
            return formulas.derivatives_of_gradient(formula, given, given.of, change, needs)
        return {
            name: forward.again(given, empty=0, dtype=given.grad.dtype, **{given.of: change})
            if name == "grad"
            else gradient.again(given, of=name, **{given.of: change})
            for name in needs
            if name != given.of
        }

    def gradient_tangent(given: Any, tangents: Any) -> Any:
        if not _is_linear(given):
            no_forward_mode()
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
        f"{common}, Scalar? empty, ScalarType dtype",
        run=lambda v: run(v, empty=v.empty, out=Fresh(v.dtype)),
        fake=lambda v: fake(v, v.dtype),
        data=("x", "factors"),
        reads=_reads,
        backward=forward_backward,
        tangent=forward_tangent,
        batches=batches,
        optional=gaps,
    )
    gradient: Operator = Operator(
        f"{name}_grad",
        f"Tensor grad, {common}, str of",
        run=lambda v: differentiate(v.grad, v.x, *lists(v), v.op, **keywords(v), _only=v.of),
        fake=lambda v: getattr(v, v.of).new_empty(getattr(v, v.of).shape),
        data=("grad", "x", "factors"),
        reads=_reads,
        backward=gradient_backward,
        tangent=gradient_tangent,
        batches=batches,
        optional=gaps,
    )
    winners = Operator(
        f"{name}_index",
        common,
        run=lambda v: run(v, return_index=True)[1],
        fake=lambda v: fake(v, torch.int64),
        data=("x", "factors"),
        tangent=lambda *_: None,
        batches=batches,
        optional=gaps,
    )
    return forward, gradient, winners


# With `bags`, spans come from offsets, and must ascend. It is one of these, or the index that pads
# the bags of an embedding.
SEGMENTS = -1
UNPADDED_BAGS = -2


def _of_spans(v: Any, x: torch.Tensor, factors: Any, *spans: Any) -> torch.Tensor:
    runs = formulas.runs_of_spans(v, *spans)
    x = x.flatten(0, v.axis)
    factors = None if factors is None else factors.reshape(-1, *[1] * (x.ndim - 1))
    return formulas.reduction(v, runs, x, factors)


span_reduce, span_gradient, span_winners = _family(
    "span_reduce",
    "Tensor starts, Tensor ends, Tensor? index, str negative, int? bags",
    lambda v: (v.starts, v.ends),
    lambda v: {"index": v.index, "negative": v.negative, "_bags": v.bags},
    lambda v: v.starts.shape[-1:],
    lambda v, x, factors: _of_spans(v, x, factors, v.starts, v.ends, v.index),
)


def ids_of(v: Any) -> tuple[Any]:
    return (known_or_rebuilt(v, "ids", v.count, contexts[v.ctx]),)


def _of_groups(v: Any, x: torch.Tensor, factors: Any) -> torch.Tensor:
    if factors is not None:
        # The heads are the axis that follows the rows.
        after = x.ndim - v.axis - factors.ndim
        factors = factors.reshape(len(factors), *[1] * v.axis, *factors.shape[1:], *[1] * after)
    runs = formulas.runs_of_groups(v, v.count, v.index)
    return formulas.reduction(v, runs, x.movedim(v.axis, 0), factors).movedim(0, v.axis)


group_reduce, _, group_winners = _family(
    "group_reduce",
    "Tensor ids, Tensor? index, str negative, SymInt count",
    ids_of,
    lambda v: {
        "index": known_or_rebuilt(v, "index", None, contexts[v.ctx]),
        "negative": own_negative(v.negative),
    },
    lambda v: (v.count,),
    _of_groups,
)


def _all_spans_axes(v: Any) -> tuple[int, ...]:
    length = v.x.shape[v.axis]
    if v.layout == "padded":
        return length, v.max_width - v.min_width + 1
    widths = torch.sym_max(torch.sym_min(v.max_width, length) - v.min_width + 1, 0)  # type: ignore[no-untyped-call]
    return (widths * (length - v.min_width + 1) - widths * (widths - 1) // 2,)


def _of_all_spans(v: Any, x: torch.Tensor, factors: Any) -> torch.Tensor:
    length = x.shape[v.axis]
    widest = v.max_width if v.layout == "padded" else max(min(v.max_width, length), v.min_width)
    starts, widths = torch.meshgrid(
        torch.arange(length, device=x.device),
        torch.arange(v.min_width, widest + 1, device=x.device),
        indexing="ij",
    )
    ends = starts + widths
    if v.layout == "padded":
        starts, ends = starts.flatten(), ends.flatten()
    else:
        starts, ends = (each.T[length >= ends.T] for each in (starts, ends))
    limits = length if v.lengths is None else v.lengths.to(x.device).long()[..., None]
    return _of_spans(v, x, factors, starts, torch.where(ends > limits, starts, ends))


all_spans, _, _ = _family(
    "all_spans",
    "int max_width, int min_width, str layout, Tensor? lengths",
    lambda v: (v.max_width,),
    lambda v: {"min_width": v.min_width, "layout": v.layout, "lengths": v.lengths},
    _all_spans_axes,
    _of_all_spans,
)


def _softmax(name: str, schema: str, lists: Rule, settings: Rule) -> Operator:
    def run(v: Any, function: str, *data: Any, **more: Any) -> Any:
        return getattr(_rowcl, function)(
            *data, *lists(v), axis=v.axis, ctx=contexts[v.ctx], **settings(v), **more
        )

    def gradient_backward(v: Any, change: torch.Tensor, _: list[str]) -> dict[str, Any]:
        # With a softmax of ones, the gradient takes from each term the total of its span.
        def less_total(terms: torch.Tensor) -> Any:
            return gradient.again(v, grad=terms, softmax=torch.ones_like(v.softmax))

        weighted, changed = v.softmax * v.grad, v.softmax * change
        totals, changed_totals = weighted - less_total(weighted), changed - less_total(changed)
        return {
            "grad": gradient.again(v, grad=change),
            "softmax": change * (v.grad - totals) - v.grad * changed_totals,
        }

    gradient: Operator = Operator(
        f"{name}_grad",
        f"Tensor grad, Tensor softmax, {schema}",
        run=lambda v: run(v, f"{name}_grad", v.grad, v.softmax),
        fake=lambda v: v.grad.new_empty(v.grad.shape),
        data=("grad", "softmax"),
        reads=("grad", "softmax"),
        backward=gradient_backward,
    )
    # Its Jacobian is symmetric.
    return Operator(
        name,
        f"Tensor x, {schema}, ScalarType dtype",
        run=lambda v: run(v, name, v.x, out=Fresh(v.dtype)),
        fake=lambda v: v.x.new_empty(v.x.shape, dtype=v.dtype),
        data=("x",),
        reads=("result",),
        backward=lambda v, grad, _: {"x": gradient.again(v, softmax=v.result, grad=grad)},
        tangent=lambda v, tangents: gradient.again(v, softmax=v.result, grad=tangents.x),
    )


span_softmax = _softmax(
    "span_softmax", "Tensor starts, Tensor ends", lambda v: (v.starts, v.ends), lambda _: {}
)
group_softmax = _softmax(
    "group_softmax",
    "Tensor ids, str negative, SymInt? count",
    ids_of,
    lambda v: {"negative": own_negative(v.negative), "count": v.count},
)
