"""Rows: the slices along one axis."""

import copy
import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _abi, _inputs, _integers
from ._abi import MAX_RANK, NEGATIVES, library, row_options
from ._call import Call, Result
from ._context import Context, Handle
from ._device_array import DeviceArray, allocate
from ._dtypes import PLAIN, is_supported, promoted
from ._errors import BadValueError, check
from ._inputs import ArrayLike, Operand
from ._operation import operation
from ._parameters import axis_of, code, extent, ops, scale, signed
from ._pickles import pickled

__all__ = [
    "RowPlan",
    "copy_rows",
    "gather_rows",
    "put_along_axis",
    "scatter_rows",
    "take_along_axis",
    "to_device",
]

_GATHER_OPS = ops("copy", "mul")
_SCATTER_OPS = ops("copy", "min", "max", "mean")


def _options(op: str, allowed: dict[str, int], alpha: float, negative: str, axis: int = 0) -> bytes:
    return row_options(
        op=code("op", op, allowed),
        negative=code("negative", negative, NEGATIVES),
        alpha=scale(alpha),
        axis=axis,
    )


def _gathered(
    call: Call,
    out: ArrayLike | None,
    srcs: list[Operand],
    indexes: tuple[int, ...],
    axis: int,
    op: str,
    negative: str,
) -> tuple[Result, Operand]:
    if out is not None:
        return out, call.output("out", out)
    if op != "copy" or negative == "skip":
        setting = "negative='skip'" if op == "copy" else f"op={op!r}"
        raise BadValueError(f"{setting} builds on what out holds, so out must be given")
    if not srcs:
        raise BadValueError("without a source the shape of a row is unknown, so out must be given")
    dtype = srcs[0].dtype
    if len(srcs) > 1 or dtype not in PLAIN:
        dtype = promoted(*{_inputs.native_type("src", src) for src in srcs})
    shape = srcs[0].shape
    return call.new(shape[:axis] + indexes + shape[axis + 1 :], dtype)


def _only_the_rows(
    call: Call, src: Operand, index: Operand, axis: int, negative: str
) -> tuple[Operand, Operand]:
    """A source and an index that give the same, where converting all of `src` would be a waste."""
    if not (isinstance(src, np.ndarray) and isinstance(index, np.ndarray)):
        return src, index
    if not 0 < src.ndim < MAX_RANK or index.size >= src.shape[axis] or not is_supported(src.dtype):
        return src, index
    before, after = src.shape[:axis], src.shape[axis + 1 :]
    rows = np.empty(before + index.shape + after, src.dtype)
    source, target = (each[..., None].view(np.uint8) for each in (src, rows))
    options = _options("copy", _GATHER_OPS, 1, "zero" if negative == "skip" else negative, axis)
    call.run(_abi.GATHER_ROWS, source, index, target, options)
    numbers = np.where(
        (index < 0) & (negative != "wrap"), -1, np.arange(index.size).reshape(index.shape)
    )
    return rows.reshape((*before, index.size, *after)), numbers


@operation
def gather_rows(
    src: ArrayLike,
    index: ArrayLike,
    *,
    axis: int = 0,
    out: ArrayLike | None = None,
    op: str = "copy",
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> Result:
    """`out[i] op= alpha * src[index[i]]`, with op "copy", "add" or "mul".

    The shape of `index` takes the place of `axis`, as in `numpy.take`.
    A negative index is an "error", "wrap"s as in NumPy, is "skip"ped, or gives a row of "zero"s
    (which only a copy writes). Without `out`, op is "copy" and negative is not "skip".
    """
    call, index = Call(ctx, src, index, out), _inputs.indexes("index", index)
    src = _inputs.as_it_is("src", src)
    if axis != 0 or type(axis) is not int:
        axis = axis_of("src", src.shape, axis)
    options = _options(op, _GATHER_OPS, alpha, negative, axis)
    out, target = _gathered(call, out, [src], index.shape, axis, op, negative)
    if not _inputs.is_usable_as(src, target.dtype):
        src, index = _only_the_rows(call, src, index, axis, negative)
        src = _inputs.data_of_type("src", src, target.dtype)
    call.run(_abi.GATHER_ROWS, src, index, target, options)
    return out


@operation
def scatter_rows(
    dst: ArrayLike,
    index: ArrayLike,
    src: ArrayLike,
    *,
    axis: int = 0,
    op: str = "copy",
    alpha: float = 1,
    negative: str = "error",
    ctx: Context | None = None,
) -> Result:
    """`dst[index[i]] op= alpha * src[i]`, with the same bits on every device. Returns `dst`.

    Of duplicates, "copy" keeps the last; "add", "min" and "max" combine them all with `dst`; "mean"
    replaces the row by the mean of its terms. `axis` and `negative` are as in `gather_rows`.
    """
    call = Call(ctx, dst, index, src)
    options = _options(op, _SCATTER_OPS, alpha, negative, signed("axis", axis))
    target = call.output("dst", dst)
    src = _inputs.data_of_type("src", src, target.dtype)
    _reduce_into(call, _abi.SCATTER_ROWS, op, target, _inputs.indexes("index", index), src, options)
    return dst


def _reduce_into(
    call: Call, function: int, op: str, target: Operand, index: Operand, src: Operand, *rest: Any
) -> None:
    """A scatter. Into a narrow type it writes back only what it changes."""
    if op == "copy" or (dtype := target.dtype) not in _integers.NARROW:
        return call.run(function, target, index, src, *rest)
    before = _integers.on_host(target)
    wide, terms = (_integers.widen(each, dtype, op) for each in (before, _integers.on_host(src)))
    Call(call.context).run(function, wide, index, terms, *rest)
    after = _integers.narrow(wide, dtype, op)
    return call.run(_abi.ASSIGN_WHERE, target, np.asarray(after != before), after)


@operation
def take_along_axis(
    x: ArrayLike,
    index: ArrayLike,
    axis: int,
    *,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """`numpy.take_along_axis`: `index` has the rank of `x`, and names elements along `axis`."""
    call, x, index = Call(ctx, x, index, out), _inputs.data("x", x), _inputs.indexes("index", index)
    axis, shape = axis_of("x", x.shape, axis), list(index.shape)
    for other, length in enumerate(x.shape[: len(shape)]):
        if shape[other] == 1 and other != axis:
            shape[other] = length
    out, target = call.result(out, tuple(shape), x.dtype)
    call.run(_abi.TAKE_ALONG_AXIS, _inputs.data_of_type("x", x, target.dtype), index, axis, target)
    return out


@operation
def put_along_axis(
    dst: ArrayLike,
    index: ArrayLike,
    src: ArrayLike,
    axis: int,
    *,
    op: str = "copy",
    ctx: Context | None = None,
) -> Result:
    """`numpy.put_along_axis`, with duplicates treated as in `scatter_rows`. Returns `dst`."""
    call, settings = (
        Call(ctx, dst, index, src),
        (signed("axis", axis), code("op", op, _SCATTER_OPS)),
    )
    target = call.output("dst", dst)
    src = _inputs.data_of_type("src", src, target.dtype)
    _reduce_into(
        call, _abi.PUT_ALONG_AXIS, op, target, _inputs.indexes("index", index), src, *settings
    )
    return dst


@operation
def copy_rows(
    dst: ArrayLike,
    src: ArrayLike,
    *,
    op: str = "copy",
    alpha: float = 1,
    ctx: Context | None = None,
) -> Result:
    """`dst op= alpha * src`, with op "copy", "add" or "mul". Returns `dst`."""
    call, options = Call(ctx, dst, src), _options(op, _GATHER_OPS, alpha, "error")
    target = call.output("dst", dst)
    src = _inputs.data_of_type("src", src, target.dtype)
    call.run(_abi.COPY_ROWS, target, src, options)
    return dst


@operation
def to_device(x: ArrayLike, *, ctx: Context | None = None) -> DeviceArray:
    """Copies `x` into device memory, in row-major order."""
    call, source = Call(ctx, x), _inputs.data("x", x)
    if isinstance(source, DeviceArray) and source.ctx is not call.context:
        source = source._stored()
    result = allocate(call.context, source.shape, source.dtype)
    call.run(_abi.COPY_ROWS, result, source, None)
    return result


def _listed(matrices: Any) -> Sequence[Any]:
    return matrices if isinstance(matrices, list | tuple) else [matrices]


class RowPlan:
    """An index that is checked, split into runs and uploaded once, then run on many matrices.

    `index` is (n,) rows of one matrix, or (n, 2) pairs of matrix and row. `row_counts` has each
    matrix's height. `negative` is as in `gather_rows`; pairs do not wrap.
    """

    @operation
    def __init__(
        self,
        index: ArrayLike,
        row_counts: Sequence[int] | int,
        *,
        negative: str = "error",
        ctx: Context | None = None,
    ) -> None:
        self.ctx = Call(ctx, index).context
        index = _inputs.indexes("index", index)
        counts: Any = row_counts if np.ndim(row_counts) else [row_counts]
        heights = [extent(f"row_counts[{i}]", count) for i, count in enumerate(counts)]
        self._handle = Handle(
            "row_plan",
            self.ctx._handle.pointer,
            index,
            np.array(heights, np.int64).tobytes(),
            len(heights),
            code("negative", negative, NEGATIVES),
        )
        self._index, self._heights, self._negative = copy.copy(index), heights, negative

    def __reduce__(self) -> Any:
        return pickled(
            "RowPlan",
            index=np.asarray(self._index),
            row_counts=self._heights,
            negative=self._negative,
        )

    def __copy__(self) -> "RowPlan":
        return self

    def __deepcopy__(self, memo: Any) -> "RowPlan":
        return self

    @operation
    def gather(
        self,
        srcs: Sequence[ArrayLike] | ArrayLike,
        *,
        out: ArrayLike | None = None,
        op: str = "copy",
        alpha: float = 1,
        ctx: Context | None = None,
    ) -> Result:
        """`gather_rows` from `srcs`, a list with an array for each entry of `row_counts`."""
        call = Call.on(self, ctx, out, *_listed(srcs))
        options = _options(op, _GATHER_OPS, alpha, "error")
        sources = [_inputs.data("srcs", src) for src in _listed(srcs)]
        out, target = _gathered(call, out, sources, self._index.shape[:1], 0, op, self._negative)
        sources = [_inputs.data_of_type("srcs", src, target.dtype) for src in sources]
        call.run(_abi.ROW_PLAN_GATHER, sources, len(sources), target, options)
        return out

    @operation
    def scatter(
        self,
        dsts: Sequence[ArrayLike] | ArrayLike,
        src: ArrayLike,
        *,
        op: str = "copy",
        alpha: float = 1,
        ctx: Context | None = None,
    ) -> Result:
        """`scatter_rows` into `dsts`, which may not overlap each other. Returns `dsts`."""
        call = Call.on(self, ctx, src, *_listed(dsts))
        options = _options(op, _SCATTER_OPS, alpha, "error")
        targets = [call.output("dsts", dst) for dst in _listed(dsts)]
        src = _inputs.data_of_type("src", src, (targets or [_inputs.data("src", src)])[0].dtype)
        call.run(_abi.ROW_PLAN_SCATTER, targets, len(targets), src, options)
        return dsts

    def describe(self) -> str:
        """What the planner chose, for a person to read."""
        text = ctypes.c_char_p()
        check(library.rowcl_row_plan_describe(self._handle.pointer, text))
        return (text.value or b"").decode()
