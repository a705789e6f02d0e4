"""The best of each row, and tokens drawn from logits. Both work along the last axis."""

from typing import Any

import numpy as np

from . import _abi, _inputs
from ._call import INT64, Call, Result
from ._context import Context
from ._device_array import DeviceArray
from ._errors import BadTypeError, BadValueError
from ._inputs import ArrayLike, Operand
from ._operation import operation
from ._parameters import extent, signed
from ._sampling import draw_options

__all__ = ["sample_logits", "top_k"]


@operation
def top_k(
    x: ArrayLike,
    k: int,
    *,
    largest: bool = True,
    out: tuple[ArrayLike, ArrayLike] | None = None,
    ctx: Context | None = None,
) -> tuple[Result, Result]:
    """(values, indexes) of the `k` largest elements, or smallest, with the best first.

    Ties go to the lowest index, any NaN is larger than all else, and -0 equals +0.
    """
    if out is not None and not (isinstance(out, tuple | list) and len(out) == 2):
        raise BadTypeError("out must be a pair of arrays: (values, indexes)")
    values, index = out or (None, None)
    call, x, k = Call(ctx, x, values, index), _inputs.data("x", x), signed("k", k)
    # The library words a k that does not fit.
    shape = (*x.shape[:-1], k if x.ndim and 0 <= k <= x.shape[-1] else 0)
    values, best = call.result(values, shape, x.dtype)
    index, positions = call.result(index, shape, INT64)
    call.run(_abi.TOP_K, x, k, bool(largest), best, positions)
    return values, index


def _fractions(name: str, value: ArrayLike, default: int) -> Operand | None:
    if type(value) is int and value == default:
        return None
    return _inputs.data_of_type(name, value, np.dtype(np.float32))


def _is_one_a_row(value: Any) -> bool:
    return isinstance(value, list | tuple | range | DeviceArray) or getattr(value, "ndim", 0) > 0


def _counters(name: str, value: ArrayLike) -> Operand:
    if isinstance(value, list | tuple | range) and all(type(each) is int for each in value):
        if not all(-(1 << 63) <= each < 1 << 64 for each in value):
            raise BadValueError(f"{name} has an entry that does not fit 64 bits")
        value = np.array(
            [each % (1 << 64) if name == "seed" else extent(name, each) for each in value],
            np.uint64,
        )
    array = _inputs.data(name, value)
    return array if array.dtype == np.uint64 else _inputs.indexes(name, array)


@operation
def sample_logits(
    logits: ArrayLike,
    *,
    temperature: ArrayLike = 1,
    top_k: ArrayLike = 0,
    top_p: ArrayLike = 1,
    min_p: ArrayLike = 0,
    allowed: ArrayLike | None = None,
    seed: Any = None,
    stream: int = 0,
    start: ArrayLike = 0,
    first_row: int = 0,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """Draws one token from each row, after `allowed`, temperature, top-k, top-p and min-p in turn.

    `allowed` has a bit for each token, in 32-bit words. Temperature 0 is the arg-max, and top-k 0
    keeps all. The four settings, `seed` and `start` may each have a value for each row. With a seed
    for each row, a row's token does not depend on the batch that it is in.
    """
    call = Call(ctx, logits, temperature, top_k, top_p, min_p, allowed, seed, start, out)
    logits = _inputs.data("logits", _inputs.as_it_is("logits", logits, has_gradient=False))
    if logits.dtype.kind in "iu" and isinstance(logits, np.ndarray):
        logits = logits.astype(np.float64)
    if type(seed).__module__.startswith("jax") and (
        seed.dtype == np.uint32 or "key" in str(seed.dtype)
    ):
        raise BadTypeError("seed looks like a JAX key; draw an integer from it, and pass that")
    seeds = _counters("seed", seed) if _is_one_a_row(seed) else None
    starts = _counters("start", start) if _is_one_a_row(start) else None
    arrays = (
        None if allowed is None else _inputs.data("allowed", allowed),
        _fractions("temperature", temperature, 1),
        None if type(top_k) is int and top_k == 0 else _inputs.indexes("top_k", top_k),
        _fractions("top_p", top_p, 1),
        _fractions("min_p", min_p, 0),
    )
    out, target = call.result(out, logits.shape[:-1], INT64)
    options = draw_options(
        seed if seeds is None else 0, stream, start if starts is None else 0, first_row
    )
    call.run(_abi.SAMPLE_LOGITS, logits, target, *arrays, seeds, starts, options)
    return out
