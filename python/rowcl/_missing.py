"""Whether a column has missing values, which `__array__` would pass off as NaNs."""

import ctypes
from typing import Any

import numpy as np


class _ArrowArray(ctypes.Structure):
    """As Arrow's C data interface has it."""


_ArrowArray._fields_ = (
    ("length", ctypes.c_int64),
    ("null_count", ctypes.c_int64),
    ("offset", ctypes.c_int64),
    ("n_buffers", ctypes.c_int64),
    ("n_children", ctypes.c_int64),
    ("buffers", ctypes.POINTER(ctypes.c_void_p)),
    ("children", ctypes.POINTER(ctypes.POINTER(_ArrowArray))),
    ("dictionary", ctypes.c_void_p),
    ("release", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
    ("private_data", ctypes.c_void_p),
)


class _ArrowStream(ctypes.Structure):
    """The front of an `ArrowArrayStream`."""

    _fields_ = (
        ("get_schema", ctypes.c_void_p),
        ("get_next", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)),
    )


_address_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _has_nulls(array: _ArrowArray) -> bool:
    # A count of -1 is unknown, and then only a bitmap of validity can hold a null.
    is_unknown = array.null_count < 0 and array.n_buffers > 0 and bool(array.buffers[0])
    children = (array.children[i].contents for i in range(array.n_children))
    return array.null_count > 0 or is_unknown or any(map(_has_nulls, children))


def _stream_has_nulls(capsule: Any) -> bool:
    address = _address_in(capsule, b"arrow_array_stream")
    stream = _ArrowStream.from_address(address)
    chunk = _ArrowArray()
    while stream.get_next(address, ctypes.addressof(chunk)) == 0 and chunk.release:
        has_nulls = _has_nulls(chunk)
        chunk.release(ctypes.addressof(chunk))
        if has_nulls:
            return True
    return False


def _has_own_missing_value(dtype: Any) -> bool:
    """For pandas' extension types. In some types of float, a NaN is just a NaN."""
    if not hasattr(dtype, "na_value"):
        return False
    return not (isinstance(dtype.na_value, float) and dtype.kind == "f")


def nans_are_missing(value: Any) -> bool:
    """For a value whose `__array__` has given NaNs."""
    types = [value.dtype] if hasattr(value, "dtype") else list(getattr(value, "dtypes", ()))
    if types and all(isinstance(each, np.dtype) or hasattr(each, "na_value") for each in types):
        return any(map(_has_own_missing_value, types))
    if hasattr(value, "__arrow_c_stream__"):
        return _stream_has_nulls(value.__arrow_c_stream__())
    if hasattr(value, "__arrow_c_array__"):
        _, capsule = value.__arrow_c_array__()
        return _has_nulls(_ArrowArray.from_address(_address_in(capsule, b"arrow_array")))
    return False
