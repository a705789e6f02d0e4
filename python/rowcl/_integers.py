"""Booleans and the integers that the library has no arithmetic for, widened on the host."""

from typing import Any

import numpy as np

from ._device_array import DeviceArray
from ._dtypes import DType, HostArray
from ._inputs import Operand

NARROW = frozenset(map(np.dtype, ("?", "i1", "u1", "i2", "u2", "u4", "u8")))
_SIGN = np.int64(-(2**63))


def result_type(dtype: DType, op: str) -> DType:
    """As in NumPy, but that the sums of i32 stay i32."""
    if dtype.kind not in "biu" or op in ("max", "min"):
        return dtype
    if op not in ("sum", "add"):
        return np.dtype(np.float64)
    return np.dtype(f"{dtype.kind.replace('b', 'i')}8") if dtype in NARROW else dtype


def on_host(array: Operand) -> HostArray:
    return array.numpy() if isinstance(array, DeviceArray) else array


def widen(array: Any, dtype: DType, op: str) -> HostArray:
    """Values of `dtype` as i64 that have the same sums, or for max and min, the same order."""
    wide = np.asarray(array).astype(dtype, copy=False).astype(np.int64)
    return np.asarray(wide ^ _SIGN) if dtype == np.uint64 and op in ("max", "min") else wide


def narrow(wide: HostArray, dtype: DType, op: str) -> HostArray:
    return np.asarray(wide ^ _SIGN if dtype == np.uint64 and op in ("max", "min") else wide).astype(
        dtype
    )
