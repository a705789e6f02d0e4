"""Masks. They broadcast by NumPy's rules, so a mask of rows has shape (N, 1)."""

import contextlib
import copy

import numpy as np

from . import _abi, _inputs
from ._call import INT64, Call, Result
from ._context import Context
from ._dtypes import PLAIN, DType, promoted
from ._errors import BadValueError
from ._inputs import ArrayLike, Operand
from ._operation import operation
from ._parameters import axis_of

__all__ = ["assign_where", "compress", "flatnonzero", "masked_scatter", "masked_select", "where"]


def _common_shape(cond: Operand, a: Operand, b: Operand) -> tuple[int, ...]:
    if a.shape == b.shape and cond.shape in (a.shape, (*a.shape[:-1], 1)[: a.ndim]):
        return a.shape
    try:
        shape = np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        message = f"where: a has shape {a.shape} and b has {b.shape}, which do not broadcast"
        raise BadValueError(message) from None
    try:
        return np.broadcast_shapes(cond.shape, shape)
    except ValueError:
        # The library words this one.
        return shape


def _is_column_major(array: Operand) -> bool:
    return isinstance(array, np.ndarray) and array.ndim == 2 and array.flags.fnc


@operation
def where(
    cond: ArrayLike,
    a: ArrayLike,
    b: ArrayLike,
    *,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """`a` where `cond` is true and `b` elsewhere, bit for bit.

    With a mask of rows only the chosen row is read.
    """
    call = Call(ctx, cond, a, b, out)
    cond = _inputs.mask("cond", cond)
    target = None if out is None else call.output("out", out)
    if target is None:
        a, b = _inputs.data_or_scalar("a", a), _inputs.data_or_scalar("b", b)
    dtype = promoted(_inputs.type_of(a), _inputs.type_of(b)) if target is None else target.dtype
    a, b = _inputs.data_of_type("a", a, dtype), _inputs.data_of_type("b", b, dtype)
    if target is None:
        shape = _common_shape(cond, a, b)
        full = [each for each in (a, b) if each.shape == shape]
        # As in NumPy the result follows its inputs' order, which spares a transposition.
        if full and all(map(_is_column_major, full)):
            out, target = (each.T for each in call.new(shape[::-1], dtype))
        else:
            out, target = call.new(shape, dtype)
    call.run(_abi.WHERE, cond, a, b, target)
    return out


@operation
def assign_where(
    dst: ArrayLike, cond: ArrayLike, src: ArrayLike, *, ctx: Context | None = None
) -> Result:
    """`numpy.copyto(dst, src, where=cond)`: each element comes from the same place in `src`.

    With a mask of rows the other rows are not touched. Returns `dst`.
    """
    call = Call(ctx, dst, cond, src)
    target = call.output("dst", dst)
    source = _inputs.data_of_type("src", src, target.dtype)
    call.run(_abi.ASSIGN_WHERE, target, _inputs.mask("cond", cond), source)
    return dst


@operation
def masked_scatter(
    dst: ArrayLike, mask: ArrayLike, src: ArrayLike, *, ctx: Context | None = None
) -> Result:
    """Fills the selected elements of `dst` from the front of `src`, both in row-major order.

    Too few elements in `src` is an error, and writes nothing. Returns `dst`.
    """
    call = Call(ctx, dst, mask, src)
    target = call.output("dst", dst)
    source = _inputs.data_of_type("src", src, target.dtype)
    call.run(_abi.MASKED_SCATTER, target, _inputs.mask("mask", mask), source)
    return dst


def _selection(call: Call, function: int, arrays: tuple[Operand, ...], dtype: DType) -> Result:
    """The mask is the last of `arrays`."""
    count, mask = np.empty((), INT64), arrays[-1]
    # Room for everything spares counting twice.
    if call.kind != "tensor" and dtype in PLAIN and mask.shape == arrays[0].shape:
        with contextlib.suppress(MemoryError):
            result, target = call.new((mask.size,), dtype)
            call.run(function, *arrays, target, count)
            if call.kind == "device":
                # A sparse selection would keep much memory that it does not use.
                return result[:count] if 4 * count >= mask.size else copy.copy(result[:count])
            result.resize(count.item(), refcheck=False)
            return result
    call.run(function, *arrays, None, count)
    result, target = call.new((count.item(),), dtype)
    call.run(function, *arrays, target, None)
    return result


@operation
def masked_select(x: ArrayLike, mask: ArrayLike, *, ctx: Context | None = None) -> Result:
    """The elements of `x` where `mask` is true, in row-major order. Waits for their count."""
    call = Call(ctx, x, mask)
    x, mask = _inputs.data("x", x), _inputs.mask("mask", mask)
    return _selection(call, _abi.MASKED_SELECT, (x, mask), x.dtype)


@operation
def flatnonzero(mask: ArrayLike, *, ctx: Context | None = None) -> Result:
    """The row-major positions where `mask` is true, as int64. Waits for their count."""
    return _selection(Call(ctx, mask), _abi.FLATNONZERO, (_inputs.mask("mask", mask),), INT64)


@operation
def compress(
    mask: ArrayLike,
    x: ArrayLike,
    axis: int,
    *,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """The slices of `x` along `axis` where `mask`, as long as that axis, is true.

    It waits for their count, which must be `out`'s length on that axis.
    """
    call, count = Call(ctx, mask, x, out), np.empty((), INT64)
    mask, x = _inputs.mask("mask", mask), _inputs.data("x", x)
    axis = axis_of("x", x.shape, axis)
    if out is None and x.ndim == 1 and mask.shape == x.shape:
        return _selection(call, _abi.MASKED_SELECT, (x, mask), x.dtype)
    call.run(_abi.COMPRESS, mask, x, axis, None, count)
    shape = (*x.shape[:axis], count.item(), *x.shape[axis + 1 :])
    out, target = call.shaped_result(out, shape, x.dtype)
    call.run(_abi.COMPRESS, mask, _inputs.data_of_type("x", x, target.dtype), axis, target, None)
    return out
