"""Whatever a user passes, as an array that the library can take."""

from typing import Any, TypeAlias

import numpy as np

from ._device_array import DeviceArray
from ._dtypes import PLAIN, DType, HostArray, can_assign, converted, is_supported, name_of, widened
from ._errors import BadIndexError, BadTypeError, BadValueError, OpaqueTypeError, OpenClArrayError
from ._foreign import from_dlpack, from_torch, is_opencl_array, is_torch_tensor

ArrayLike: TypeAlias = Any
"""A NumPy array, a CPU tensor, a `DeviceArray`, a list or a scalar."""

Operand: TypeAlias = HostArray | DeviceArray

_BYTES = frozenset(dtype for dtype in PLAIN if dtype.itemsize == 1)
_DATA = frozenset(("a", "b", "x", "src", "srcs", "dst", "dsts", "out"))
_INDEXES = frozenset(map(np.dtype, ("int32", "int64")))


def as_it_is(
    name: str, value: ArrayLike, *, written: bool = False, has_gradient: bool = True
) -> Operand:
    """A view of the same memory, where the value has any."""
    if type(value) is np.ndarray or isinstance(value, DeviceArray):
        return value
    if is_torch_tensor(value):
        return from_torch(name, value, written=written, has_gradient=has_gradient)
    if isinstance(value, np.ma.MaskedArray):
        raise BadTypeError(f"{name} is a masked array, whose mask would be lost")
    if isinstance(value, np.ndarray):
        if type(value).__array_function__ is not np.ndarray.__array_function__:
            raise BadTypeError(
                f"{name} is a {type(value).__name__}, whose units or other meaning would be lost; "
                "strip them first"
            )
        return np.asarray(value)
    if isinstance(getattr(value, "null_count", None), int):
        if value.null_count:
            raise BadValueError(f"{name} has missing values; fill them first")
        return np.asarray(value)
    if is_opencl_array(value):
        raise OpenClArrayError(f"{name} cannot be an array of pyopencl's")
    if hasattr(value, "__dlpack__"):
        return from_dlpack(name, value)
    if written:
        raise BadTypeError(f"{name} is written, so it must be an array, not {type(value).__name__}")
    try:
        return np.asarray(value)
    except (ValueError, RuntimeError) as cause:
        raise BadValueError(f"{name} is not an array: {cause}") from cause


def native_type(name: str, array: Operand) -> DType:
    if not is_supported(array.dtype):
        # Masks, indexes and weights are read for their values.
        moves = name in _DATA and array.dtype.itemsize and not array.dtype.hasobject
        message = f"{name} has type {array.dtype}, which this operation does not take"
        raise (OpaqueTypeError if moves else BadTypeError)(message)
    return array.dtype if array.dtype.isnative else array.dtype.newbyteorder("=")


def is_usable_as(value: ArrayLike, dtype: DType) -> bool:
    """Whether it is an array of this type that C can point at."""
    if type(value) is not np.ndarray or value.dtype != dtype or not value.flags.aligned:
        return False
    return dtype.kind != "c" or not any(step % dtype.itemsize for step in value.strides)


def addressable(name: str, array: Operand) -> Operand:
    """The array itself, or a copy if C could not point at its elements."""
    dtype = native_type(name, array)
    if isinstance(array, DeviceArray) or is_usable_as(array, dtype):
        return array
    return array.astype(dtype)


def data(name: str, value: ArrayLike) -> Operand:
    if type(value) is np.ndarray and value.dtype in PLAIN and value.flags.aligned:
        return value
    return addressable(name, as_it_is(name, value))


def data_or_scalar(name: str, value: ArrayLike) -> Operand | complex:
    """Leaves Python scalars alone, since they take the type of what they meet."""
    return value if type(value) in (bool, int, float, complex) else data(name, value)


def type_of(operand: Operand | complex) -> DType | complex:
    return operand.dtype if isinstance(operand, np.ndarray | DeviceArray) else operand


def data_of_type(name: str, value: ArrayLike, dtype: DType) -> Operand:
    """Converts as `numpy.copyto` would."""
    if is_usable_as(value, dtype) and dtype in PLAIN:
        return value  # type: ignore[no-any-return]
    operand = data_or_scalar(name, value)
    source, wanted = type_of(operand), name_of(dtype)
    own = name_of(source) if isinstance(source, np.dtype) else type(source).__name__
    if isinstance(operand, np.ndarray | DeviceArray) and own == wanted:
        return operand
    if isinstance(operand, DeviceArray):
        raise BadTypeError(f"{name} is a DeviceArray of {own}; it must be {wanted} already")
    literal = isinstance(value, list | tuple)
    if literal and isinstance(operand, np.ndarray) and (operand.dtype.kind == "i" or not value):
        source = 0 if value else False
    if not can_assign(source, dtype):
        raise BadTypeError(f"{name} has type {own}, which cannot be assigned to {wanted}")
    try:
        # Python's integers are checked against the type's range, not wrapped.
        if wanted != "bfloat16" and not isinstance(source, np.dtype):
            return np.array(value, dtype)
        return converted(np.asarray(operand), dtype)
    except OverflowError as cause:
        raise BadValueError(f"{name} does not fit {wanted}: {cause}") from None


def mask(name: str, value: ArrayLike) -> Operand:
    if type(value) is np.ndarray and value.dtype in _BYTES:
        return value
    array = addressable(name, as_it_is(name, value, has_gradient=False))
    if isinstance(array, DeviceArray) or array.dtype.itemsize == 1:
        return array
    # pandas, Polars and Arrow hand NumPy a NaN, which is true, for each missing value.
    own_nans = isinstance(value, list | tuple | float) or is_torch_tensor(value)
    if not own_nans and not isinstance(getattr(value, "dtype", None), np.dtype):
        missing = np.argwhere(np.isnan(widened(array)))
        if len(missing):
            raise BadValueError(
                f"{name}{missing[0].tolist()} is missing; fill it with 0 or 1 first"
            )
    return widened(array).astype(bool)


def indexes(name: str, value: ArrayLike) -> Operand:
    if type(value) is np.ndarray and value.dtype in _INDEXES and value.flags.aligned:
        return value
    array = data(name, value)
    if array.dtype in _INDEXES or isinstance(array, DeviceArray):
        return array
    if array.size and array.dtype.kind not in "iu":
        raise BadTypeError(f"{name} has type {name_of(array.dtype)}; it must hold integers")
    signed = converted(array, np.dtype(np.int64))
    if array.dtype == np.uint64 and (signed < 0).any():
        at = np.argwhere(signed < 0)[0].tolist()
        raise BadIndexError(f"{name}{at} is {array[tuple(at)]}, which is out of range")
    return signed


def weights(value: ArrayLike) -> Operand:
    array = data("p", as_it_is("p", value, has_gradient=False))
    if array.dtype.kind in "biu" and isinstance(array, np.ndarray):
        return array.astype(np.float64)
    return array
