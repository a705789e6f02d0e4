"""Sampling. A draw is a pure function of (seed, stream, row, position)."""

import copy
import math
import os
from typing import Any, TypeAlias

import numpy as np

from . import _abi, _inputs
from ._abi import sample_options
from ._call import INT64, Call, Result
from ._context import Context, Handle
from ._device_array import DeviceArray
from ._errors import BadValueError
from ._inputs import ArrayLike, Operand
from ._operation import operation
from ._parameters import extent, unsigned
from ._pickles import pickled
from ._rows import copy_rows, gather_rows

__all__ = ["Sampler", "choice", "permutation", "span_choice"]

Seed: TypeAlias = "int | np.random.Generator | None"
Size: TypeAlias = int | tuple[int, ...] | None


def _seed(seed: Any) -> int:
    if type(seed) is int and 0 <= seed < 1 << 64:
        return seed
    if seed is None:
        return int.from_bytes(os.urandom(8), "little")
    if hasattr(seed, "bit_generator"):
        return int(seed.integers(1 << 64, dtype=np.uint64))
    if isinstance(seed, int | np.integer) and seed < 0:
        return int(seed) % (1 << 64)
    return unsigned("seed", seed)


def draw_options(seed: Seed, stream: int, start: int, first_row: int) -> bytes:
    """Call it last, since it takes a draw from a `Generator`."""
    return sample_options(
        stream=unsigned("stream", stream),
        start=unsigned("start", start),
        first_row=unsigned("first_row", first_row),
        seed=_seed(seed),
    )


def _draws(
    call: Call, out: ArrayLike | None, rows: int | None, size: int
) -> tuple[Result, Operand]:
    return call.shaped_result(out, (size,) if rows is None else (extent("rows", rows), size), INT64)


def _is_shape(size: Any) -> bool:
    return type(size) is not int and (size is None or np.ndim(size) > 0)


def _shape_of(size: Any) -> tuple[int, ...]:
    return () if size is None else tuple(extent("size", each) for each in size)


def _in_shape(draws: Result, size: Size) -> Result:
    return draws.reshape((*draws.shape[:-1], *_shape_of(size)))


def _delivered(
    draws: Result, population: ArrayLike | None, out: ArrayLike | None, ctx: Context | None
) -> Result:
    if population is not None:
        draws = gather_rows(population, draws, out=out, ctx=ctx)
    elif out is not None:
        if tuple(out.shape) != tuple(draws.shape):
            raise BadValueError(
                f"out has shape {tuple(out.shape)}; it must be {tuple(draws.shape)}"
            )
        draws = copy_rows(out, draws, ctx=ctx)
    return draws[()] if out is None and isinstance(draws, np.ndarray) else draws


def _rows_of(p: Operand | None) -> int | None:
    return p.shape[0] if p is not None and p.ndim == 2 else None


def _is_population(n: int | ArrayLike) -> bool:
    """A tensor of one element passes for an integer too, so this comes first."""
    return type(n) is not int and (isinstance(n, list | tuple | range) or getattr(n, "ndim", 0) > 0)


@operation
def choice(
    n: int | ArrayLike,
    size: Size = None,
    replace: bool = True,
    p: ArrayLike | None = None,
    *,
    seed: Seed = None,
    stream: int = 0,
    start: int = 0,
    rows: int | None = None,
    first_row: int = 0,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """Draws `size` integers from [0, n), the same on every device and in every release.

    If `n` is an array, the result is its rows at those positions.

    `p` holds weights in any scale, (n,) or (rows, n). The result is int64, or `out`'s int32, of
    shape (size,), or (rows, size) with `rows` or a batch of weights. It is the window from position
    `start` and row `first_row` of one endless table, so parts can be drawn apart.
    `size` may be a shape, which the draws fill in row-major order, or None for a single one.
    `seed=None` takes entropy from the system, and a NumPy `Generator` is drawn from once.
    """
    if _is_population(n) or _is_shape(size):
        population: ArrayLike = n if _is_population(n) else None
        if population is not None:
            _inputs.as_it_is("n", population)
        count = math.prod(_shape_of(size)) if _is_shape(size) else size
        window: dict[str, Any] = {
            "seed": seed,
            "stream": stream,
            "start": start,
            "first_row": first_row,
        }
        ctx = Call(ctx, population, p, out).context
        draws = choice(
            n if population is None else len(population),
            count,
            replace,
            p,
            rows=rows,
            ctx=ctx,
            **window,
        )
        return _delivered(
            _in_shape(draws, size) if _is_shape(size) else draws, population, out, ctx
        )
    call = Call(ctx, p, out)
    n, size = extent("n", n), extent("size", size)  # type: ignore[arg-type]
    if not replace and size > n:
        raise BadValueError(f"choice: {size} draws without replacement need more than n = {n}")
    p = None if p is None else _inputs.weights(p)
    out, target = _draws(call, out, _rows_of(p) if rows is None else rows, size)
    call.run(_abi.CHOICE, n, bool(replace), p, target, draw_options(seed, stream, start, first_row))
    return out


@operation
def permutation(
    n: int | ArrayLike,
    *,
    seed: Seed = None,
    stream: int = 0,
    start: int = 0,
    count: int | None = None,
    rows: int | None = None,
    first_row: int = 0,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """`count` entries from position `start` of a permutation of [0, n); by default, the rest.

    Time and memory follow `count`, not `n`. The other parameters are as in `choice`.
    """
    if _is_population(n):
        population: ArrayLike = n
        draws = permutation(
            len(population),
            seed=seed,
            stream=stream,
            start=start,
            count=count,
            rows=rows,
            first_row=first_row,
            ctx=ctx,
        )
        return gather_rows(population, draws, out=out, ctx=ctx)
    call, n = Call(ctx, out), extent("n", n)
    count = max(n - unsigned("start", start), 0) if count is None else extent("count", count)
    out, target = _draws(call, out, rows, count)
    call.run(_abi.PERMUTATION, n, target, draw_options(seed, stream, start, first_row))
    return out


@operation
def span_choice(
    starts: ArrayLike,
    ends: ArrayLike,
    size: int,
    replace: bool = True,
    p: ArrayLike | None = None,
    *,
    seed: Seed = None,
    stream: int = 0,
    first_row: int = 0,
    out: ArrayLike | None = None,
    ctx: Context | None = None,
) -> Result:
    """Draws `size` positions inside each span, as (spans, size). `p` has a weight a position.

    Row i is `starts[i]` plus row i of `choice` on that span, and -1 where the span or its positive
    weights run out.
    """
    call = Call(ctx, starts, ends, p, out)
    starts, ends = _inputs.indexes("starts", starts), _inputs.indexes("ends", ends)
    p = None if p is None else _inputs.weights(p)
    out, target = _draws(call, out, starts.size, extent("size", size))
    options = draw_options(seed, stream, 0, first_row)
    call.run(_abi.SPAN_CHOICE, starts, ends, bool(replace), p, target, options)
    return out


class Sampler:
    """Weights that are checked, copied and summed once, for many draws with replacement."""

    @operation
    def __init__(self, p: ArrayLike, *, ctx: Context | None = None) -> None:
        call, weights = Call(ctx, p), _inputs.weights(p)
        self.ctx, self._rows, self._kind = call.context, _rows_of(weights), call.kind
        self._handle = Handle("sampler", self.ctx._handle.pointer, weights)
        self._weights = copy.copy(weights)

    def __reduce__(self) -> Any:
        p = self._weights
        return pickled("Sampler", self._kind, p=p._stored() if isinstance(p, DeviceArray) else p)

    def __copy__(self) -> "Sampler":
        return self

    def __deepcopy__(self, memo: Any) -> "Sampler":
        return self

    @operation
    def draw(
        self,
        size: Size = None,
        *,
        seed: Seed = None,
        stream: int = 0,
        start: int = 0,
        first_row: int = 0,
        out: ArrayLike | None = None,
        ctx: Context | None = None,
    ) -> Result:
        """The draws of `choice` with these weights, in the kind of array that they came in."""
        if _is_shape(size):
            count = math.prod(_shape_of(size))
            draws = self.draw(
                count, seed=seed, stream=stream, start=start, first_row=first_row, ctx=ctx
            )
            return _delivered(_in_shape(draws, size), None, out, self.ctx)
        call = Call.on(self, ctx)
        call.kind = self._kind
        out, target = _draws(call, out, self._rows, extent("size", size))  # type: ignore[arg-type]
        call.run(_abi.SAMPLER_DRAW, target, draw_options(seed, stream, start, first_row))
        return out
