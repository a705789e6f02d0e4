"""Masks. They broadcast by NumPy's rules, so a mask of rows has shape (N, 1)."""

import numpy as np

from . import _inputs
from ._abi import library
from ._call import INT64, Call, Result
from ._context import Context
from ._dtypes import promoted
from ._errors import BadValueError
from ._inputs import ArrayLike, Operand


def _common_shape(cond: Operand, a: Operand, b: Operand) -> tuple[int, ...]:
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
    call.run(library.rowcl_where, cond, a, b, target)
    return out


def assign_where(
    dst: ArrayLike, cond: ArrayLike, src: ArrayLike, *, ctx: Context | None = None
) -> Result:
    """`numpy.copyto(dst, src, where=cond)`: each element comes from the same place in `src`.

    With a mask of rows the other rows are not touched. Returns `dst`.
    """
    call = Call(ctx, dst, cond, src)
    target = call.output("dst", dst)
    source = _inputs.data_of_type("src", src, target.dtype)
    call.run(library.rowcl_assign_where, target, _inputs.mask("cond", cond), source)
    return dst


def masked_scatter(
    dst: ArrayLike, mask: ArrayLike, src: ArrayLike, *, ctx: Context | None = None
) -> Result:
    """Fills the selected elements of `dst` from the front of `src`, both in row-major order.

    Too few elements in `src` is an error, and writes nothing. Returns `dst`.
    """
    call = Call(ctx, dst, mask, src)
    target = call.output("dst", dst)
    source = _inputs.data_of_type("src", src, target.dtype)
    call.run(library.rowcl_masked_scatter, target, _inputs.mask("mask", mask), source)
    return dst


def masked_select(x: ArrayLike, mask: ArrayLike, *, ctx: Context | None = None) -> Result:
    """The elements of `x` where `mask` is true, in row-major order. Waits for their count."""
    call = Call(ctx, x, mask)
    x, mask, count = _inputs.data("x", x), _inputs.mask("mask", mask), np.zeros((), INT64)
    call.run(library.rowcl_masked_select, x, mask, None, count)
    result, target = call.new((int(count),), x.dtype)
    call.run(library.rowcl_masked_select, x, mask, target, None)
    return result


def flatnonzero(mask: ArrayLike, *, ctx: Context | None = None) -> Result:
    """The row-major positions where `mask` is true, as int64. Waits for their count."""
    call = Call(ctx, mask)
    mask, count = _inputs.mask("mask", mask), np.zeros((), INT64)
    call.run(library.rowcl_flatnonzero, mask, None, count)
    result, target = call.new((int(count),), INT64)
    call.run(library.rowcl_flatnonzero, mask, target, None)
    return result
