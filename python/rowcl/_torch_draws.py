"""Draws that give tensors, and that take their seeds from PyTorch's generator.

The seed is itself a tensor, drawn by `torch.randint`, and the kernel reads it where it lies. So
whatever makes PyTorch's own draws repeat or differ does the same for these: `manual_seed`,
checkpointing, compiling, and the replay of a CUDA graph.
"""

import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from . import _rowcl
from . import _torch_arguments as _given
from ._errors import BadValueError
from ._foreign import with_defaults
from ._rowcl import Context
from ._torch_hooks import expect_no_derivative
from ._torch_library import CHECKED, Operator, contexts, is_direct, number_of
from ._torch_rows import gather_rows

_COUNTERS = "SymInt stream, SymInt start, SymInt first_row"
_SIGN = 1 << 63
_NOT_BOTH = "a draw takes a seed or a generator, not both"


def _signed(name: str, value: Any) -> Any:
    """An operator's integers are signed, so it takes the 64 bits of a counter as one."""
    value = value if isinstance(value, torch.SymInt) else operator.index(value)
    if not (-_SIGN if name == "seed" else 0) <= value < 2 * _SIGN:
        raise BadValueError(f"{name} is {value}; it must be from 0 to 2^64 - 1")
    return value - 2 * _SIGN if value >= _SIGN else value


def _counters(v: Any, *names: str) -> dict[str, Any]:
    return {name: getattr(v, name) % (2 * _SIGN) for name in names}


def _device(device: Any, generator: torch.Generator | None, *values: Any) -> torch.device:
    if any(isinstance(each, Tensor) for each in values):
        own = _given.device_of(*values)
        if device is not None and torch.empty(0, device=device).device != own:
            raise BadValueError(f"device is {device}, and the tensors are on {own}")
        return own
    if device is None and generator is not None:
        return generator.device
    return torch.empty(0, device=device).device


def _random_seeds(
    shape: Sequence[int], generator: torch.Generator | None, device: torch.device
) -> Tensor:
    if generator is None:
        return torch.randint(_SIGN - 1, shape, device=device)
    return torch.randint(_SIGN - 1, shape, generator=generator, device=generator.device).to(device)


def _seed(seed: Any, generator: torch.Generator | None, device: torch.device) -> Tensor:
    if seed is None:
        return _random_seeds((1,), generator, device)
    if generator is not None:
        raise BadValueError(_NOT_BOTH)
    if isinstance(seed, Tensor):
        return seed.reshape(1).to(device)
    return torch.full((1,), _signed("seed", seed), dtype=torch.int64, device=device)


def _weights(p: Any, device: torch.device) -> Tensor | None:
    if p is None or isinstance(p, Tensor):
        return None if p is None else p.detach()
    return _given.constant(p, torch.float64).to(device)


def _draw(function: Any, v: Any, *arguments: Any, **more: Any) -> Any:
    more |= _counters(v, "stream", "first_row")
    return function(*arguments, seed=0, _added_seed=v.seed, ctx=contexts[v.ctx], **more)


def _rows_of_choice(v: Any) -> tuple[int, ...]:
    if v.rows is not None:
        return (v.rows,)
    return () if v.p is None else tuple(v.p.shape[:-1])


_choice = Operator(
    "choice",
    f"Tensor seed, SymInt n, SymInt[] size, bool replace, Tensor? p, SymInt? rows, {_COUNTERS}",
    run=lambda v: _draw(
        _rowcl.choice, v, v.n, v.size, v.replace, v.p, rows=v.rows, **_counters(v, "start")
    ),
    fake=lambda v: v.seed.new_empty((*_rows_of_choice(v), *v.size), dtype=torch.int64),
    data=(),
    tangent=lambda *_: None,
    batches=False,
)
_span_choice = Operator(
    "span_choice",
    "Tensor seed, Tensor starts, Tensor ends, SymInt size, bool replace, Tensor? p, "
    "SymInt stream, SymInt first_row",
    run=lambda v: _draw(_rowcl.span_choice, v, v.starts, v.ends, v.size, v.replace, v.p),
    fake=lambda v: v.seed.new_empty((v.starts.shape[-1], v.size), dtype=torch.int64),
    data=(),
    tangent=lambda *_: None,
    batches=False,
)


def choice(
    n: Any,
    size: int | Sequence[int] | None = None,
    replace: bool = True,
    p: Any = None,
    *,
    seed: Any = None,
    generator: torch.Generator | None = None,
    device: Any = None,
    stream: int = 0,
    start: int = 0,
    rows: int | None = None,
    first_row: int = 0,
    ctx: Context | None = None,
) -> Tensor:
    """`rowcl.choice`. If `n` is a tensor, the rows that are drawn from it have a gradient."""
    device = _device(device, generator, n, p)
    if isinstance(n, list | tuple) or (getattr(n, "ndim", 0) > 0 and not isinstance(n, Tensor)):
        n = _given.constant(n).to(device)
    is_table = isinstance(n, Tensor) and n.ndim > 0
    shape = [] if size is None else list(size) if isinstance(size, Sequence) else [size]
    counters = _signed("stream", stream), _signed("start", start), _signed("first_row", first_row)
    what = (
        n.shape[0] if is_table else _given.number("n", n),
        shape,
        replace,
        _weights(p, device),
        rows,
    )
    draws = _choice(_seed(seed, generator, device), *what, *counters, 0, number_of(ctx))
    return gather_rows(n, draws, 1, "error", 0, number_of(ctx) | CHECKED) if is_table else draws


@_given.speaking_as_itself
def permutation(
    n: Any,
    *,
    seed: Any = None,
    generator: torch.Generator | None = None,
    device: Any = None,
    stream: int = 0,
    start: int = 0,
    count: int | None = None,
    rows: int | None = None,
    first_row: int = 0,
    ctx: Context | None = None,
) -> Tensor:
    """`rowcl.permutation`, as `choice` is `rowcl.choice`."""
    if count is None:
        items = n.shape[0] if getattr(n, "ndim", 0) else len(n) if isinstance(n, Sequence) else n
        count = torch.sym_max(_given.number("n", items) - start, 0)  # type: ignore[no-untyped-call]
    settings: dict[str, Any] = {"seed": seed, "generator": generator, "device": device, "ctx": ctx}
    return choice(
        n, count, False, stream=stream, start=start, rows=rows, first_row=first_row, **settings
    )


def span_choice(
    starts: Any,
    ends: Any,
    size: int,
    replace: bool = True,
    p: Any = None,
    *,
    seed: Any = None,
    generator: torch.Generator | None = None,
    device: Any = None,
    stream: int = 0,
    first_row: int = 0,
    ctx: Context | None = None,
) -> Tensor:
    """`rowcl.span_choice`."""
    device = _device(device, generator, starts, ends, p)
    spans = _given.indexes(starts).to(device), _given.indexes(ends).to(device)
    counters = _signed("stream", stream), _signed("first_row", first_row)
    what = *spans, size, replace, _weights(p, device)
    return _span_choice(_seed(seed, generator, device), *what, *counters, 0, number_of(ctx))


# The settings of `sample_logits` that may have a value for each row, with those that turn them off.
_OFF = {"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "seed": 0, "start": 0}


def _tokens(
    logits: Tensor,
    allowed: Tensor | None,
    by_row: Sequence[Tensor | None],
    fractions: Sequence[float],
    integers: Sequence[int],
    return_logprob: bool,
    ctx: int,
) -> list[Tensor]:
    """Where `by_row` has no tensor for a setting, its one number counts."""
    (temperature, top_p, min_p), (top_k, *counters) = fractions, integers
    seed, start, stream, first_row = (each % (2 * _SIGN) for each in counters)
    numbers = temperature, top_k, top_p, min_p, seed, start
    settings: dict[str, Any] = {
        name: number if tensor is None else tensor
        for name, tensor, number in zip(_OFF, by_row, numbers, strict=True)
    }
    settings |= {"stream": stream, "first_row": first_row, "return_logprob": return_logprob}
    result = _rowcl.sample_logits(logits, allowed=allowed, **settings, ctx=contexts[ctx])
    return list(result) if return_logprob else [result]


_tokens_operator = torch.library.custom_op("rowcl::sample_logits", _tokens, mutates_args=())


@_tokens_operator.register_fake
def _(logits: Tensor, *rest: Any) -> list[Tensor]:
    dtypes = (torch.int64, torch.float32) if rest[-2] else (torch.int64,)
    return [logits.new_empty(logits.shape[:-1], dtype=dtype) for dtype in dtypes]


def _by_row(name: str, value: Any, device: torch.device) -> Tensor | None:
    if isinstance(value, Tensor):
        return value.detach().reshape(value.shape or (1,))
    if not isinstance(value, Sequence):
        return _given.constant(value).to(device) if getattr(value, "ndim", 0) else None
    values = with_defaults(value, _OFF[name])
    if name in ("seed", "start"):
        values = [_signed(name, each) for each in values]
    is_whole = name in ("top_k", "seed", "start")
    return _given.constant(values, torch.int64 if is_whole else torch.float32).to(device)


def sample_logits(
    logits: Tensor,
    *,
    temperature: Any = 1,
    top_k: Any = 0,
    top_p: Any = 1,
    min_p: Any = 0,
    allowed: Any = None,
    seed: Any = None,
    generator: torch.Generator | None = None,
    stream: int = 0,
    start: Any = 0,
    first_row: int = 0,
    return_logprob: bool = False,
    ctx: Context | None = None,
) -> Any:
    """`rowcl.sample_logits`. A row whose seed is None takes one from the generator.

    The log-probabilities have no gradient, so they are refused for logits that need one.
    """
    device = _given.tensor("sample_logits", logits).device
    if return_logprob:
        expect_no_derivative("sample_logits: logits", logits)
    given = dict(zip(_OFF, (temperature, top_k, top_p, min_p, seed, start), strict=True))
    by_row: dict[str, Any] = {name: _by_row(name, value, device) for name, value in given.items()}
    if seed is None:
        by_row["seed"] = _random_seeds(logits.shape[:-1] or (1,), generator, device)
    elif isinstance(seed, Sequence) and any(each is None for each in seed):
        is_open = _given.constant([each is None for each in seed]).to(device)
        by_row["seed"] = is_open * _random_seeds((len(seed),), generator, device) + by_row["seed"]
    elif generator is not None:
        raise BadValueError(_NOT_BOTH)
    numbers = {
        name: _given.number(name, value)
        if value is not None and by_row[name] is None
        else _OFF[name]
        for name, value in given.items()
    }
    fractions = [float(numbers[name]) for name in ("temperature", "top_p", "min_p")]
    counters = {
        "seed": numbers["seed"],
        "start": numbers["start"],
        "stream": stream,
        "first_row": first_row,
    }
    integers = [numbers["top_k"], *[_signed(name, value) for name, value in counters.items()]]
    allowed = None if allowed is None else _given.constant(allowed).to(device)
    logits = logits.detach()
    # One row is a batch of one, so that it can have a tensor for its seed.
    batch = logits[None] if logits.ndim == 1 else logits
    draw = _tokens if is_direct(logits) else _tokens_operator
    results = draw(
        batch, allowed, list(by_row.values()), fractions, integers, return_logprob, number_of(ctx)
    )
    results = [each[0] for each in results] if logits.ndim == 1 else results
    return tuple(results) if return_logprob else results[0]
