"""Arguments as an operator takes them: tensors in full shapes, so that autograd undoes the rest.

`torch.compile` traces all of this, with shapes that the core cannot see. Messages start with
`function`, which the user has called.
"""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from . import _rowcl
from ._errors import BadTypeError, BadValueError, Error
from ._rowcl import Context, Groups
from ._torch_hooks import expect_no_derivative
from ._torch_library import is_direct

_Function = TypeVar("_Function", bound=Callable[..., Any])


def expect_no_jit_trace(what: str) -> None:
    """For code that reads a size or a value into Python, where a trace makes it a constant."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        raise BadValueError(
            f"torch.jit.trace would keep {what} of this call for all later ones; "
            "use torch.export or torch.compile"
        )


@contextlib.contextmanager
def speaking_as(function: str) -> Iterator[None]:
    """For a function that calls others: errors start with its own name."""
    try:
        expect_no_jit_trace("the sizes")
        yield
    except Error as error:
        error.args = (f"{function}: {str(error).partition(': ')[2] or error}",)
        raise


def speaking_as_itself(function: _Function) -> _Function:
    @functools.wraps(function)
    def renaming(*arguments: Any, **keywords: Any) -> Any:
        with speaking_as(function.__name__):
            return function(*arguments, **keywords)

    return renaming  # type: ignore[return-value]


def tensor(function: str, x: Any) -> torch.Tensor:
    if not isinstance(x, torch.Tensor):
        raise BadTypeError(f"{function}: rowcl.torch takes a tensor, not {type(x).__name__}")
    return x


def axis(function: str, x: Any, given: int) -> int:
    rank = (x if isinstance(x, torch.Tensor) else tensor(function, x)).ndim
    if not -rank <= operator.index(given) < rank:
        raise BadValueError(
            f"{function}: axis is {given}, and the tensor has shape {tuple(x.shape)}"
        )
    return operator.index(given) % rank


def device_of(*values: Any) -> torch.device:
    elsewhere = [each for each in values if isinstance(each, torch.Tensor) and not each.is_cpu]
    return elsewhere[0].device if elsewhere else torch.device("cpu")


def expect_constant(name: str, value: Any) -> None:
    """For a number or a list, whose tensors would lose their derivatives."""
    if isinstance(value, torch.Tensor):
        expect_no_derivative(name, value)
    elif isinstance(value, list | tuple):
        for each in value:
            if not isinstance(each, int | float):
                expect_constant(name, each)


def number(name: str, value: Any) -> Any:
    if not hasattr(value, "item"):
        return value
    expect_constant(name, value)
    if isinstance(value, torch.Tensor):
        expect_no_jit_trace(f"the {name}")
    return value.item()


@torch.library.custom_op("rowcl::snapshot", mutates_args=())
def _snapshot(x: torch.Tensor) -> torch.Tensor:
    """A copy that a compiler cannot see through, and so cannot leave out."""
    return x.clone()


_snapshot.register_fake(torch.empty_like)


def constant(value: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A copy, so that a later change cannot reach the backward pass."""
    if isinstance(value, torch.Tensor):
        return value
    if is_dynamo_compiling() and isinstance(value, np.ndarray):
        copy: torch.Tensor = _snapshot(torch.as_tensor(value, dtype=dtype, device="cpu"))
        return copy
    expect_constant("a list", value)
    return torch.tensor(
        value.copy() if hasattr(value, "copy") else value, dtype=dtype, device="cpu"
    )


def indexes(value: Any) -> Any:
    if value is None or isinstance(value, torch.Tensor):
        return value
    index = value._tensor if isinstance(value, Groups) else constant(value)
    return index if index.numel() or isinstance(value, Groups) else index.long()


def known(index: torch.Tensor | None) -> Any:
    """The `Groups` that it stands for, if any."""
    return getattr(index, "_groups", index)


def noting_padding(negative: str, ids: Any, index: Any = None) -> str:
    """`negative`, followed by "+ids" or "+index" for `Groups` that their ids cannot stand for.

    The tensor that stands for `Groups` forgets them when it is copied or saved.
    """
    for name, value in ("ids", ids), ("index", index):
        if isinstance(value, Groups) and value._is_special:
            negative = f"{negative}+{name}"
    return negative


def own_negative(negative: Any) -> Any:
    """What was given to `noting_padding`."""
    return negative.partition("+")[0] if isinstance(negative, str) else negative


def known_or_rebuilt(given: Any, name: str, count: int | None, ctx: Context | None) -> Any:
    """The argument of that name, of an operator whose `negative` has noted padding."""
    index = known(getattr(given, name))
    if isinstance(index, torch.Tensor) and f"+{name}" in str(given.negative):
        return Groups(index, count, negative="skip", ctx=ctx)
    return index


def group_count(ids: Any, count: int | None, ctx: Context | None = None) -> int:
    if count is not None or isinstance(ids, Groups):
        return ids.count if count is None else count
    expect_no_jit_trace("the number of groups")
    listed = indexes(ids)
    if is_direct(listed):
        return _rowcl.group_count(listed, ctx=ctx)
    return max(int(listed.long().max()) + 1, 0) if len(ids) else 0


def mask(value: Any) -> torch.Tensor:
    flags = constant(value)
    return flags if flags.dtype == torch.bool else flags != 0


def broadcast(function: str, *tensors: torch.Tensor) -> Any:
    rank = max(each.ndim for each in tensors)
    shapes = [(1,) * (rank - each.ndim) + tuple(each.shape) for each in tensors]
    shape = [
        next((each for each in extents if each != 1), 1) for extents in zip(*shapes, strict=True)
    ]
    return [expanded(f"{function}: an argument", each, shape) for each in tensors]


def expanded(name: str, x: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    if x.shape == tuple(shape):
        return x
    fits = all(own in (1, wanted) for own, wanted in zip(x.shape[::-1], shape[::-1], strict=False))
    if not fits or x.ndim > len(shape):
        raise BadValueError(
            f"{name} has shape {tuple(x.shape)}, which does not broadcast to {tuple(shape)}"
        )
    return x.expand(shape)


def along(function: str, x: torch.Tensor, index: Any, given: int) -> tuple[torch.Tensor, int]:
    """The index in the shape of what it names, and the axis."""
    index, own = indexes(index), axis(function, x, given)
    if index.ndim != x.ndim:
        raise BadValueError(f"{function}: index has {index.ndim} axes; it must have {x.ndim}")
    shape = [
        x.shape[i] if extent == 1 and i != own else extent for i, extent in enumerate(index.shape)
    ]
    return expanded(f"{function}: index", index, shape), own


def result_type(a: Any, b: Any) -> torch.dtype:
    """`torch.result_type`, which `torch.compile` cannot trace."""
    if isinstance(a, torch.Tensor) and isinstance(b, torch.Tensor) and a.dtype == b.dtype:
        return a.dtype
    a, b = (
        each if isinstance(each, bool | int | float | complex) else constant(each)
        for each in (a, b)
    )
    a, b = (
        each.new_empty((0,) * min(each.ndim, 1)) if torch.is_tensor(each) else each
        for each in (a, b)
    )
    return torch.where(torch.tensor(True, device="cpu"), a, b).dtype


def _work_type(dtype: torch.dtype) -> torch.dtype:
    return torch.promote_types(dtype, torch.float32) if dtype.is_floating_point else dtype


def destination(function: str, dst: Any, src: Any, op: str) -> tuple[torch.Tensor, torch.Tensor]:
    """`dst` in the type of the result, and `src` in one that it can take, never narrowed."""
    if isinstance(src, torch.Tensor) and src.dtype == getattr(dst, "dtype", None):
        return dst, src
    dtype = result_type(tensor(function, dst), src)
    if not isinstance(src, torch.Tensor):
        src = constant(src, dtype if op == "copy" else _work_type(dtype))
    elif src.dtype != dtype and not (src.is_floating_point() and dtype.is_floating_point):
        src = src.to(_work_type(dtype))
    return dst if dst.dtype == dtype else dst.to(dtype), src


def terms(
    function: str, x: Any, op: str, given: int | None, weights: Any = None, scores: Any = None
) -> tuple[torch.Tensor | None, str, torch.dtype, int]:
    """The factors, the op's one name, the type of the result, and the axis."""
    dtype, op = tensor(function, x).dtype, "sum" if op == "add" else op
    own = axis(function, x, max(x.ndim - 2, 0) if given is None else given)
    if weights is not None and scores is not None:
        raise BadValueError(f"{function}: a mean takes weights or scores, not both")
    factors = as_given = scores if weights is None else weights
    if as_given is not None:
        factors = constant(as_given)
        dtype = torch.promote_types(dtype, factors.dtype)
        if isinstance(as_given, list | tuple) and factors.is_floating_point():
            factors = constant(
                as_given, _work_type(dtype) if x.is_floating_point() else torch.float64
            )
    if op == "count":
        dtype = torch.int64
    elif not (dtype.is_floating_point or dtype.is_complex or op in ("max", "min", "first", "last")):
        dtype = torch.int64 if op in ("sum", "prod") else torch.get_default_dtype()
    return factors, op, dtype, own


def batch_of_factors(
    name: str, factors: torch.Tensor | None, x: torch.Tensor, own: int, index: Any
) -> torch.Tensor | None:
    if factors is None:
        return None
    count = x.shape[own] if index is None else index.numel()
    if factors.shape[-1:] != (count,):
        raise BadValueError(
            f"{name} has shape {tuple(factors.shape)}; its last axis must have the {count} terms"
        )
    return expanded(name, factors, (*x.shape[:own], count))
