"""Checks of plain parameters, which C would truncate without a word."""

import numbers
import operator
from typing import Any, SupportsIndex

from ._abi import OPS
from ._errors import BadTypeError, BadValueError


def _integer(name: str, value: SupportsIndex, low: int, bits: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise BadTypeError(f"{name} is {value!r}; it must be an integer") from None
    if not low <= number < 1 << bits:
        raise BadValueError(f"{name} is {number}; it must be from {low} to 2^{bits} - 1")
    return number


def extent(name: str, value: SupportsIndex, low: int = 0) -> int:
    if type(value) is int and low <= value < 1 << 63:
        return value
    return _integer(name, value, low, 63)


def signed(name: str, value: SupportsIndex) -> int:
    if type(value) is int and -128 <= value < 128:
        return value
    return _integer(name, value, -(1 << 63), 63)


def axis_of(name: str, shape: tuple[int, ...], axis: SupportsIndex) -> int:
    number = signed("axis", axis)
    if not -len(shape) <= number < len(shape):
        raise BadValueError(f"axis is {number}, and {name} has shape {shape}")
    return number % len(shape)


def unsigned(name: str, value: SupportsIndex) -> int:
    if type(value) is int and 0 <= value < 1 << 64:
        return value
    return _integer(name, value, 0, 64)


def scale(alpha: Any) -> float:
    if type(alpha) is float or (type(alpha) is int and alpha == 1):
        return alpha
    if getattr(alpha, "shape", None) == ():
        alpha = alpha.item()
    if not isinstance(alpha, numbers.Real):
        raise BadTypeError(f"alpha is {alpha!r}; it must be a real number")
    if isinstance(alpha, int) and (alpha.bit_length() > 1023 or float(alpha) != alpha):
        raise BadValueError(f"alpha is {alpha}, which a float64 cannot hold exactly")
    return float(alpha)


def ops(*names: str) -> dict[str, int]:
    """With both names of the op that adds."""
    return {name: OPS[name] for name in OPS if name in (*names, "add", "sum")}


def code(name: str, value: str, codes: dict[str, int]) -> int:
    try:
        return codes[value]
    except (KeyError, TypeError):
        allowed = " or ".join(map(repr, codes))
        raise BadValueError(f"{name} is {value!r}; it must be {allowed}") from None
