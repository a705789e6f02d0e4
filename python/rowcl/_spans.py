"""Spans. x is (..., length, features), or (length,); op is "sum", "mean", "max" or "min"."""

import ctypes
import functools

import numpy as np

from . import _abi, _inputs
from ._abi import LAYOUTS, OPS, all_spans_options, library, span_options
from ._call import INT64, Call, Result, operation
from ._context import Context
from ._dtypes import DType
from ._errors import BadValueError, check
from ._inputs import ArrayLike, Operand
from ._parameters import code, extent, only, scale

__all__ = ["all_spans", "all_spans_grad", "span_bounds", "span_reduce", "span_reduce_grad"]

_SPAN_OPS = only(OPS, "sum", "mean", "max", "min")


def _length(x: Operand) -> int:
    if x.ndim == 0:
        raise BadValueError("x has shape (); it must be (..., length, features) or (length,)")
    return x.shape[max(x.ndim - 2, 0)]


def _with_spans(x: Operand, *spans: int) -> tuple[int, ...]:
    return (*x.shape[:-2], *spans, *x.shape[1:][-1:])


def _element(empty: ArrayLike, dtype: DType) -> bytes | None:
    if type(empty) is int and empty == 0:
        return None
    if isinstance(empty, float) and empty.is_integer() and dtype.kind == "i":
        empty = int(empty)
    element = np.asarray(_inputs.data_of_type("empty", empty, dtype))
    if element.size != 1:
        raise BadValueError(f"empty has shape {element.shape}; it must be a scalar")
    return element.tobytes()


@functools.lru_cache
def _span_count(length: int, min_width: int, max_width: int) -> int:
    count = ctypes.c_int64()
    check(library.rowcl_span_count(length, min_width, max_width, count))
    return count.value


def _all_options(op: str, layout: str, min_width: int) -> bytes:
    return all_spans_options(
        op=code("op", op, _SPAN_OPS),
        layout=code("layout", layout, LAYOUTS),
        min_width=extent("min_width", min_width, 1),
    )


@operation
def span_reduce(
    x: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    op: str = "sum",
    *,
    empty: float = 0,
    out: ArrayLike | None = None,
    accumulate: bool = False,
    alpha: float = 1,
    return_index: bool = False,
    ctx: Context | None = None,
) -> Result:
    """Reduces rows [starts[i], ends[i]) of `x`, and scales the result by `alpha`.

    `starts` and `ends` are (spans,) or (..., spans). A span with start >= end gives `empty`; with
    `accumulate`, results are added to `out` and such a span leaves its row alone. For max and min,
    `return_index` gives (values, index): the lowest winning row of `x`, or -1.
    """
    call = Call(ctx, x, starts, ends, out)
    op_code = code("op", op, _SPAN_OPS)
    options = span_options(op=op_code, accumulate=bool(accumulate), alpha=scale(alpha))
    if accumulate and out is None:
        raise BadValueError("accumulate adds to what out holds, so out must be given")
    x = _inputs.data("x", x)
    starts, ends = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    shape = _with_spans(x, *starts.shape[-1:])
    out, target = call.result(out, shape, x.dtype)
    index, positions = call.new(shape, INT64) if return_index else (None, None)
    x, element = _inputs.data_of_type("x", x, target.dtype), _element(empty, target.dtype)
    call.run(_abi.SPAN_REDUCE, x, starts, ends, element, target, positions, options)
    return (out, index) if return_index else out


@operation
def all_spans(
    x: ArrayLike,
    max_width: int,
    op: str = "sum",
    *,
    min_width: int = 1,
    layout: str = "packed",
    lengths: ArrayLike | None = None,
    empty: float = 0,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """Reduces every span of `min_width` to `max_width` rows.

    "packed" is (..., spans, features) in the order of `span_bounds`. "padded" is
    (..., length, max_width - min_width + 1, features). A span that passes the end, or its
    sequence's entry in `lengths`, gives `empty`.
    """
    call, options = Call(ctx, x, lengths, out), _all_options(op, layout, min_width)
    x = _inputs.data("x", x)
    min_width, max_width = extent("min_width", min_width, 1), extent("max_width", max_width, 1)
    lengths = None if lengths is None else _inputs.indexes("lengths", lengths)
    count = _span_count(_length(x), min_width, max_width)
    spans = (count,) if layout == "packed" else (_length(x), max_width - min_width + 1)
    out, target = call.result(out, _with_spans(x, *spans), x.dtype)
    x, element = _inputs.data_of_type("x", x, target.dtype), _element(empty, target.dtype)
    call.run(_abi.ALL_SPANS, x, max_width, lengths, element, target, options)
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


def _gradient_arrays(
    call: Call, grad: ArrayLike, x: ArrayLike
) -> tuple[Result, Operand, Operand, Operand]:
    x = _inputs.data("x", x)
    result, target = call.new(x.shape, x.dtype)
    grad = _inputs.data_of_type("grad", grad, x.dtype)
    return result, target, grad, x


@operation
def span_reduce_grad(
    grad: ArrayLike,
    x: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    op: str = "sum",
    *,
    ctx: Context | None = None,
) -> Result:
    """The gradient for `x`, given `grad` for `span_reduce`'s result.

    For max and min the lowest winning row takes it all.
    """
    call = Call(ctx, grad, x, starts, ends)
    options = span_options(op=code("op", op, _SPAN_OPS), accumulate=0, alpha=1)
    starts, ends = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    result, target, grad, x = _gradient_arrays(call, grad, x)
    call.run(_abi.SPAN_REDUCE_GRAD, grad, x, starts, ends, target, options)
    return result


@operation
def all_spans_grad(
    grad: ArrayLike,
    x: ArrayLike,
    max_width: int,
    op: str = "sum",
    *,
    min_width: int = 1,
    layout: str = "packed",
    lengths: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """The gradient for `x`, given `grad` for `all_spans`'s result."""
    call, options = Call(ctx, grad, x, lengths), _all_options(op, layout, min_width)
    max_width = extent("max_width", max_width, 1)
    lengths = None if lengths is None else _inputs.indexes("lengths", lengths)
    result, target, grad, x = _gradient_arrays(call, grad, x)
    call.run(_abi.ALL_SPANS_GRAD, grad, x, max_width, lengths, target, options)
    return result
