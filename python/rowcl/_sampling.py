"""Sampling. A draw is a pure function of (seed, stream, row, position)."""

import os

from . import _abi, _inputs
from ._abi import sample_options
from ._call import INT64, Call, Result, operation
from ._context import Context, Handle
from ._errors import BadValueError
from ._inputs import ArrayLike, Operand
from ._parameters import extent, unsigned
from ._rows import gather_rows

__all__ = ["Sampler", "choice", "permutation"]


def _options(seed: int | None, stream: int, start: int, first_row: int) -> bytes:
    return sample_options(
        seed=int.from_bytes(os.urandom(8), "little") if seed is None else unsigned("seed", seed),
        stream=unsigned("stream", stream),
        start=unsigned("start", start),
        first_row=unsigned("first_row", first_row),
    )


def _draws(
    call: Call, out: ArrayLike | None, rows: int | None, size: int
) -> tuple[Result, Operand]:
    shape = (size,) if rows is None else (extent("rows", rows), size)
    out, target = call.result(out, shape, INT64)
    if target.shape != shape:
        raise BadValueError(f"out has shape {target.shape}; it must be {shape}")
    return out, target


def _rows_of(p: Operand | None) -> int | None:
    return p.shape[0] if p is not None and p.ndim == 2 else None


def _is_population(n: int | ArrayLike) -> bool:
    """A tensor of one element passes for an integer too, so this comes first."""
    return type(n) is not int and (isinstance(n, list | tuple | range) or getattr(n, "ndim", 0) > 0)


def _members(population: ArrayLike, draws: Result, out: ArrayLike, ctx: Context | None) -> Result:
    if draws.ndim != 1:
        raise BadValueError("n is an array to draw from, which serves only one row of draws")
    return gather_rows(population, draws, out=out, ctx=ctx)


@operation
def choice(
    n: int | ArrayLike,
    size: int,
    replace: bool = True,
    p: ArrayLike | None = None,
    *,
    seed: int | None = None,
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
    `seed=None` takes entropy from the system.
    """
    if _is_population(n):
        population: ArrayLike = n
        draws = choice(
            len(population),
            size,
            replace,
            p,
            seed=seed,
            stream=stream,
            start=start,
            rows=rows,
            first_row=first_row,
            ctx=ctx,
        )
        return _members(population, draws, out, ctx)
    call, options = Call(ctx, p, out), _options(seed, stream, start, first_row)
    n, size = extent("n", n), extent("size", size)
    if not replace and size > n:
        raise BadValueError(f"choice: {size} draws without replacement need more than n = {n}")
    p = None if p is None else _inputs.weights(p)
    out, target = _draws(call, out, _rows_of(p) if rows is None else rows, size)
    call.run(_abi.CHOICE, n, bool(replace), p, target, options)
    return out


@operation
def permutation(
    n: int | ArrayLike,
    *,
    seed: int | None = None,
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
        return _members(population, draws, out, ctx)
    call, options = Call(ctx, out), _options(seed, stream, start, first_row)
    n = extent("n", n)
    count = max(n - unsigned("start", start), 0) if count is None else extent("count", count)
    out, target = _draws(call, out, rows, count)
    call.run(_abi.PERMUTATION, n, target, options)
    return out


class Sampler:
    """Weights that are checked, copied and summed once, for many draws with replacement."""

    @operation
    def __init__(self, p: ArrayLike, *, ctx: Context | None = None) -> None:
        call, weights = Call(ctx, p), _inputs.weights(p)
        self.ctx, self._rows, self._kind = call.context, _rows_of(weights), call.kind
        self._handle = Handle("sampler", self.ctx._handle.pointer, weights)

    @operation
    def draw(
        self,
        size: int,
        *,
        seed: int | None = None,
        stream: int = 0,
        start: int = 0,
        first_row: int = 0,
        out: ArrayLike | None = None,
        ctx: Context | None = None,
    ) -> Result:
        """The draws of `choice` with these weights, in the kind of array that they came in."""
        call, options = Call.on(self, ctx), _options(seed, stream, start, first_row)
        call.kind = self._kind
        out, target = _draws(call, out, self._rows, extent("size", size))
        call.run(_abi.SAMPLER_DRAW, target, options)
        return out
