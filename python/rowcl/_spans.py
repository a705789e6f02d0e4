"""Spans. x is (..., length, features) or (length,), unless `axis` says where the sequence runs.

op is "sum", "mean", "max", "min", "logsumexp", "var" or "std".
"""

import ctypes
import functools
from typing import Any

import numpy as np

from . import _abi, _inputs, _integers
from ._abi import LAYOUTS, all_spans_options, library, span_options
from ._call import INT64, Call, Result
from ._context import Context
from ._device_array import DeviceArray
from ._dtypes import DType
from ._errors import BadValueError, check
from ._inputs import ArrayLike, Operand
from ._operation import operation
from ._parameters import axis_of, code, extent, ops, scale

__all__ = [
    "all_spans",
    "all_spans_grad",
    "span_bounds",
    "span_reduce",
    "span_reduce_grad",
    "span_softmax",
    "span_softmax_grad",
]

_SPAN_OPS = ops("mean", "max", "min", "logsumexp", "var", "std")


def sequence_axis(shape: tuple[int, ...], axis: int | None) -> int:
    if not shape:
        raise BadValueError("x has shape (); it must be (..., length, features) or (length,)")
    return max(len(shape) - 2, 0) if axis is None else axis_of("x", shape, axis)


def _with_spans(x: Operand, axis: int, spans: tuple[int, ...]) -> tuple[int, ...]:
    return x.shape[:axis] + spans + x.shape[axis + 1 :]


def _element(empty: ArrayLike, dtype: DType) -> bytes | None:
    if empty is None:
        return None
    if isinstance(empty, float) and empty.is_integer() and dtype.kind in "biu":
        empty = int(empty)
    if dtype.kind == "b" and isinstance(empty, int):
        empty = bool(empty)
    element = np.asarray(_inputs.data_of_type("empty", empty, dtype))
    if element.size != 1:
        raise BadValueError(f"empty has shape {element.shape}; it must be a scalar")
    return element.tobytes()


@functools.lru_cache
def _span_count(length: int, min_width: int, max_width: int) -> int:
    count = ctypes.c_int64()
    check(library.rowcl_span_count(length, min_width, max_width, count))
    return count.value


def options_of(op: str, axis: int, accumulate: bool = False, alpha: float = 1) -> bytes:
    op_code = code("op", op, _SPAN_OPS)
    return span_options(
        op=op_code, accumulate=bool(accumulate), alpha=scale(alpha), axis=axis, has_axis=1
    )


def all_options_of(op: str, axis: int, layout: str, min_width: int) -> bytes:
    return all_spans_options(
        op=code("op", op, _SPAN_OPS),
        layout=code("layout", layout, LAYOUTS),
        min_width=extent("min_width", min_width, 1),
        axis=axis,
        has_axis=1,
    )


def _indexes(name: str, value: ArrayLike | None) -> Operand | None:
    return None if value is None else _inputs.indexes(name, value)


def _factors(name: str, value: ArrayLike | None, dtype: DType) -> Operand | None:
    return None if value is None else _inputs.data_of_type(name, value, dtype)


def _result_type(x: Operand, op: str, weights: ArrayLike | None = None) -> DType:
    if x.dtype.kind == "f":
        return x.dtype
    dtype = _integers.result_type(x.dtype, op)
    if (
        weights is not None
        and dtype.kind in "iu"
        and _inputs.data("weights", weights).dtype.kind not in "biu"
    ):
        return np.dtype(np.float64)
    return dtype


def _reduce(
    call: Call,
    function: int,
    op: str,
    x: Operand,
    given: tuple[Any, ...],
    factors: dict[str, ArrayLike],
    empty: ArrayLike,
    target: Operand,
    *rest: Any,
) -> None:
    """Calls `function` with these arguments in this order, in the type of `target`."""
    dtype = target.dtype
    if isinstance(x, DeviceArray) and x.dtype != dtype and x.dtype.kind in "biu":
        x = x.numpy()
    x, element = _inputs.data_of_type("x", x, dtype), _element(empty, dtype)
    converted_factors = [_factors(name, each, dtype) for name, each in factors.items()]
    if dtype not in _integers.NARROW:
        return call.run(function, x, *given, *converted_factors, element, target, *rest)

    def widen(array: Any) -> Any:
        return array if array is None else _integers.widen(array, dtype, op)

    if element is None and op in ("max", "min"):
        limits = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        element = np.array(limits[op == "min"], dtype).tobytes()
    wide, element = widen(target), widen(np.frombuffer(element or bytes(8), dtype)).tobytes()
    Call(call.context).run(
        function, widen(x), *given, *map(widen, converted_factors), element, wide, *rest
    )
    return call.run(_abi.COPY_ROWS, target, _integers.narrow(wide, dtype, op), None)


@operation
def span_reduce(
    x: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    op: str = "sum",
    *,
    axis: int | None = None,
    index: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    empty: float | None = None,
    out: ArrayLike | None = None,
    accumulate: bool = False,
    alpha: float = 1,
    return_index: bool = False,
    ctx: Context | None = None,
) -> Result:
    """Reduces rows [starts[i], ends[i]) of `x`, and scales the result by `alpha`.

    `starts` and `ends` are (spans,) or (..., spans). With `index`, term j is `x[index[j]]`, and
    spans count positions in `index`. `weights` multiply a sum's terms, and `scores` weight a mean's
    by their softmax in each span; both are (..., terms).

    A span with start >= end gives `empty`: by default 0, but the type's lowest value for max and
    logsumexp, and its highest for min. With `accumulate`, results are added to `out` and such a span leaves its row alone. For max and min, `return_index`
    gives (values, index): the lowest winning position, or -1.
    """
    call, x = Call(ctx, x, starts, ends, index, weights, scores, out), _inputs.data("x", x)
    axis = sequence_axis(x.shape, axis)
    options = options_of(op, axis, accumulate, alpha)
    if accumulate and out is None:
        raise BadValueError("accumulate adds to what out holds, so out must be given")
    starts, ends = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    shape = _with_spans(x, axis, starts.shape[-1:])
    out, target = call.result(out, shape, _result_type(x, op, weights))
    winners, positions = call.new(shape, INT64) if return_index else (None, None)
    if index is None and weights is None and scores is None:
        _reduce(
            call, _abi.SPAN_REDUCE, op, x, (starts, ends), {}, empty, target, positions, options
        )
    else:
        given, factors = (
            (starts, ends, _indexes("index", index)),
            {"weights": weights, "scores": scores},
        )
        _reduce(call, _abi.SPAN_POOL, op, x, given, factors, empty, target, positions, options)
    return (out, winners) if return_index else out


@operation
def all_spans(
    x: ArrayLike,
    max_width: int,
    op: str = "sum",
    *,
    axis: int | None = None,
    min_width: int = 1,
    layout: str = "packed",
    lengths: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    empty: float | None = None,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """Reduces every span of `min_width` to `max_width` rows.

    "packed" is (..., spans, features) in the order of `span_bounds`. "padded" is
    (..., length, max_width - min_width + 1, features). A span that passes the end, or its
    sequence's entry in `lengths`, is empty. `scores` and `empty` are as in `span_reduce`.
    """
    call, x = Call(ctx, x, lengths, scores, out), _inputs.data("x", x)
    axis = sequence_axis(x.shape, axis)
    options, length = all_options_of(op, axis, layout, min_width), x.shape[axis]
    min_width, max_width = extent("min_width", min_width, 1), extent("max_width", max_width, 1)
    count, given = (
        _span_count(length, min_width, max_width),
        (max_width, _indexes("lengths", lengths)),
    )
    spans = (count,) if layout == "packed" else (length, max_width - min_width + 1)
    out, target = call.result(out, _with_spans(x, axis, spans), _result_type(x, op))
    if scores is None:
        _reduce(call, _abi.ALL_SPANS, op, x, given, {}, empty, target, options)
    else:
        _reduce(call, _abi.ALL_SPANS_POOL, op, x, given, {"scores": scores}, empty, target, options)
    return out


@operation
def span_softmax(
    x: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    axis: int | None = None,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """The softmax of each feature within each span, in the shape of `x`. Other rows give 0.

    Each start must be at most its end, and each end at most the next start.
    """
    call, x = Call(ctx, x, starts, ends, out), _inputs.data("x", x)
    options = options_of("sum", sequence_axis(x.shape, axis))
    starts, ends = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    out, target = call.result(out, x.shape, _result_type(x, "mean"))
    call.run(
        _abi.SPAN_SOFTMAX, _inputs.data_of_type("x", x, target.dtype), starts, ends, target, options
    )
    return out


@operation
def span_bounds(
    length: int, max_width: int, *, min_width: int = 1, ctx: Context | None = None
) -> tuple[Result, Result]:
    """(starts, ends) of the packed layout: by width, then by start."""
    call, length = Call(ctx), extent("length", length)
    widths = extent("min_width", min_width, 1), extent("max_width", max_width, 1)
    starts, ends = (call.new((_span_count(length, *widths),), INT64)[0] for _ in range(2))
    call.run(_abi.SPAN_BOUNDS, length, *widths, starts, ends)
    return starts, ends


def _gradients(
    call: Call,
    functions: tuple[int, int],
    grad: ArrayLike,
    x: Operand,
    given: tuple[Any, ...],
    pooling: tuple[Any, ...],
    factor_shape: tuple[int, ...] | None,
    options: bytes,
) -> Result:
    """`functions` are the plain one, and the one that takes `pooling` too."""
    result, target = call.new(x.shape, x.dtype)
    grad = _inputs.data_of_type("grad", grad, x.dtype)
    if all(each is None for each in pooling):
        call.run(functions[0], grad, x, *given, target, options)
        return result
    of_factors, second = (None, None) if factor_shape is None else call.new(factor_shape, x.dtype)
    call.run(functions[1], grad, x, *given, *pooling, target, second, options)
    return result if factor_shape is None else (result, of_factors)


@operation
def span_reduce_grad(
    grad: ArrayLike,
    x: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    op: str = "sum",
    *,
    axis: int | None = None,
    index: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """The gradient for `x`, given `grad` for `span_reduce`'s result.

    With `weights` or `scores` it gives a pair, whose second is theirs, with all the batch's axes.
    For max and min the lowest winning row takes it all.
    """
    call, x = Call(ctx, grad, x, starts, ends, index, weights, scores), _inputs.data("x", x)
    axis, index = sequence_axis(x.shape, axis), _indexes("index", index)
    given = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    pooling = index, _factors("weights", weights, x.dtype), _factors("scores", scores, x.dtype)
    terms = (*x.shape[:axis], x.shape[axis] if index is None else index.size)
    functions, shape = (
        (_abi.SPAN_REDUCE_GRAD, _abi.SPAN_POOL_GRAD),
        None if weights is None and scores is None else terms,
    )
    return _gradients(call, functions, grad, x, given, pooling, shape, options_of(op, axis))


@operation
def all_spans_grad(
    grad: ArrayLike,
    x: ArrayLike,
    max_width: int,
    op: str = "sum",
    *,
    axis: int | None = None,
    min_width: int = 1,
    layout: str = "packed",
    lengths: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """The gradient for `x`, given `grad` for `all_spans`'s result; with `scores`, a pair."""
    call, x = Call(ctx, grad, x, lengths, scores), _inputs.data("x", x)
    axis = sequence_axis(x.shape, axis)
    given = extent("max_width", max_width, 1), _indexes("lengths", lengths)
    functions, shape = (
        (_abi.ALL_SPANS_GRAD, _abi.ALL_SPANS_POOL_GRAD),
        None if scores is None else x.shape[: axis + 1],
    )
    pooling, options = (
        (_factors("scores", scores, x.dtype),),
        all_options_of(op, axis, layout, min_width),
    )
    return _gradients(call, functions, grad, x, given, pooling, shape, options)


@operation
def span_softmax_grad(
    grad: ArrayLike,
    softmax: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    axis: int | None = None,
    ctx: Context | None = None,
) -> Result:
    """The gradient for `span_softmax`'s `x`, given its result `softmax`, and `grad` for that."""
    call, softmax = Call(ctx, grad, softmax, starts, ends), _inputs.data("softmax", softmax)
    given = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    functions, options = (
        (_abi.SPAN_SOFTMAX_GRAD, 0),
        options_of("sum", sequence_axis(softmax.shape, axis)),
    )
    return _gradients(call, functions, grad, softmax, given, (), None, options)
