"""Element types, with bfloat16 added to NumPy's."""

import functools
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._abi import DTYPES

DType: TypeAlias = np.dtype[Any]
HostArray: TypeAlias = npt.NDArray[Any]

# Stands in for the type that NumPy lacks.
BFLOAT16: DType = np.dtype([("bfloat16", np.uint16)], align=True)


# The types whose aligned arrays need nothing done to them.
PLAIN = frozenset(np.dtype(name) for name in DTYPES if not name.startswith(("bfloat", "complex")))


@functools.cache
def name_of(dtype: DType) -> str:
    return "bfloat16" if dtype == BFLOAT16 else dtype.name


class Codes(dict[DType, int]):
    """The library's number for each type that it takes."""

    def __missing__(self, dtype: DType) -> int:
        return self.setdefault(dtype, DTYPES[name_of(dtype)])


CODES = Codes()


def is_supported(dtype: DType) -> bool:
    return name_of(dtype) in DTYPES


def widened(array: HostArray) -> HostArray:
    """The same values in a type of NumPy's own."""
    if name_of(array.dtype) != "bfloat16":
        return array
    return np.asarray(array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


def converted(array: HostArray, dtype: DType) -> HostArray:
    if name_of(dtype) != "bfloat16":
        return widened(array).astype(dtype)
    floats = widened(array).astype(np.float32)
    bits = floats.view(np.uint32).astype(np.uint64)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if (np.isfinite(floats) & (nearest_even & 0x7FFF == 0x7F80)).any():
        # NumPy then warns or raises, as it has been told to for its own types.
        np.array(1e9).astype(np.float16)
    return np.where(np.isnan(floats), 0x7FC0, nearest_even).astype(np.uint16).view(dtype)


def _for_numpy(operand: DType | complex) -> DType | complex:
    is_bfloat = isinstance(operand, np.dtype) and name_of(operand) == "bfloat16"
    return np.dtype(np.float32) if is_bfloat else operand


def promoted(*operands: DType | complex) -> DType:
    """NumPy's result type, in which Python scalars are weak."""
    result = np.result_type(*map(_for_numpy, operands))
    floats = [each for each in operands if isinstance(each, np.dtype) and each.kind not in "biu"]
    only_bfloat = floats and all(name_of(each) == "bfloat16" for each in floats)
    return floats[0] if only_bfloat and result.kind == "f" else result


def can_assign(source: DType | complex, target: DType) -> bool:
    """NumPy's rule for `copyto` and `out=`."""
    wide = np.result_type(_for_numpy(target))
    if not isinstance(source, np.dtype):
        source = np.result_type(wide, source)
    return np.can_cast(np.result_type(_for_numpy(source)), wide, "same_kind")
