"""Dates, strings and other plain types of a fixed size. They move as a last axis of words."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ._device_array import DeviceArray
from ._dtypes import DType
from ._errors import BadTypeError, BadValueError
from ._inputs import Operand, as_it_is, indexes, mask

MOVERS = frozenset(
    ("where", "assign_where", "masked_scatter", "masked_select", "compress", "gather_rows",
     "scatter_rows", "copy_rows", "take_along_axis", "put_along_axis", "to_device", "gather",
     "scatter")
)  # fmt: skip
_WRITTEN, _READ = ("dst", "dsts", "out"), ("a", "b", "x", "src", "srcs")


def _from_words(words: Operand, dtype: DType) -> Operand:
    if isinstance(words, np.ndarray):
        return np.ascontiguousarray(words).view(dtype)[..., 0]
    count, elements = words.shape[-1], words[..., 0]
    strides = tuple(stride // count for stride in elements._strides)
    return dataclasses.replace(elements, dtype=dtype, _strides=strides)


def _words(name: str, value: Any, dtype: DType) -> Operand:
    array = as_it_is(name, value, written=name in _WRITTEN)
    if array.dtype != dtype:
        converts = np.can_cast(array.dtype, dtype, "same_kind") or array is not value
        if name in _WRITTEN or isinstance(array, DeviceArray) or not converts:
            raise BadTypeError(
                f"{name} has type {array.dtype}, which cannot be assigned to {dtype}"
            )
        try:
            array = np.asarray(value, dtype)
        except (ValueError, TypeError) as cause:
            raise BadValueError(f"{name} does not fit {dtype}: {cause}") from None
    word = np.dtype(f"u{min(dtype.itemsize & -dtype.itemsize, 8)}")
    if isinstance(array, np.ndarray):
        return array[..., None].view(word)
    return array._as_words(word)


def _each(value: Any, name: str) -> list[Any]:
    return list(value) if name.endswith("s") and isinstance(value, list | tuple) else [value]


def call_with_words(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    names = [name for name in (*_WRITTEN, *_READ) if given.get(name) is not None]
    deciding = names[:1] if names[0] in _WRITTEN else names
    arrays = [as_it_is(name, each) for name in deciding for each in _each(given[name], name)]
    types = {each.dtype for each in arrays}
    try:
        dtype = types.pop() if len(types) == 1 else np.result_type(*types)
    except TypeError as cause:
        raise BadTypeError(f"{' and '.join(names)} have no common type: {cause}") from None
    if given.get("op", "copy") != "copy" or given.get("alpha", 1) != 1:
        raise BadTypeError(f"the type {dtype} can be moved, but has no arithmetic")
    changed: dict[str, Any] = {}
    for name in names:
        words = [_words(name, each, dtype) for each in _each(given[name], name)]
        changed[name] = words if name.endswith("s") else words[0]
    for name in {"cond", "mask"} & set(given) if function.__name__ != "compress" else ():
        changed[name] = mask(name, given[name])[..., None]
    if function.__name__.endswith("along_axis"):
        changed["index"] = indexes("index", given["index"])[..., None]
    if "axis" in given:
        rank = changed[next(name for name in ("dst", "src", "x") if name in names)].ndim - 1
        if not -rank <= given["axis"] < rank:
            raise BadValueError(f"axis is {given['axis']}, and the array has {rank} axes")
        changed["axis"] = given["axis"] % rank
    result = function(**given | changed)
    if names[0] in _WRITTEN:
        return given[names[0]]
    result = result if isinstance(result, DeviceArray) else np.asarray(result)
    if function.__name__ == "masked_select":
        result = result.reshape(-1, dtype.itemsize // result.dtype.itemsize)
    return _from_words(result, dtype)
