"""What only NumPy can read: lists, numbers, and other libraries' arrays. For the binding."""

import math
import sys
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import BadTypeError, BadValueError

DType: TypeAlias = np.dtype[Any]

# Stands in for the type that NumPy lacks. Stored pickles hold it.
BFLOAT16: DType = np.dtype([("bfloat16", np.uint16)], align=True)

NUMPY_FUNCTIONS = sys.modules[np.empty.__self__.__name__]._ARRAY_API  # type: ignore[attr-defined]

_DEVICES = (1, 3, 11, 2, 13)  # kDLCPU; pinned by CUDA or ROCm; kDLCUDA, and managed by it


def is_bfloat16(dtype: DType) -> bool:
    return dtype == BFLOAT16 or dtype.name == "bfloat16"


def numpy_bfloat16() -> DType:
    if "ml_dtypes" not in sys.modules:
        raise BadTypeError("NumPy has no bfloat16 for the result; import ml_dtypes")
    dtype: DType = np.dtype(sys.modules["ml_dtypes"].bfloat16)
    return dtype


def name_of(dtype: Any) -> str:
    return (
        "bfloat16"
        if str(dtype) == "bfloat16" or is_bfloat16(np.dtype(dtype))
        else np.dtype(dtype).name
    )


def _capsule(name: str, value: Any) -> Any:
    if value.__dlpack_device__()[0] not in _DEVICES:
        place = getattr(value, "device", "other than the CPU")
        raise BadValueError(f"{name} is on device {place}; move it to the CPU first")
    try:
        try:
            return value.__dlpack__(max_version=(1, 0))
        except TypeError:
            return value.__dlpack__()
    except (BufferError, RuntimeError, TypeError) as cause:
        raise BadTypeError(f"{name} cannot be shared through DLPack: {cause}") from cause


def cuda_interface(name: str, value: Any) -> tuple[Any, ...] | None:
    """Its address, whether it may be written, its type, shape and strides, and its stream."""
    try:
        interface = value.__cuda_array_interface__
    except (AttributeError, TypeError):
        return None
    dtype, shape = np.dtype(interface["typestr"]), interface["shape"]
    # The protocol has no name for bfloat16, and DLPack has.
    if dtype.kind == "V" and hasattr(value, "__dlpack__"):
        return None
    if interface.get("mask") is not None or not dtype.isnative:
        raise BadTypeError(f"{name} is a CUDA array with a mask or a byte order that would be lost")
    dense = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    (address, is_read_only), strides = interface["data"], interface.get("strides") or dense
    return address or 0, not is_read_only, dtype, shape, strides, interface.get("stream")


def as_array(name: str, value: Any, is_written: bool = False, is_mask: bool = False) -> Any:
    """A NumPy array or a DLPack capsule, of the same memory where the value has any."""
    if isinstance(value, np.ma.MaskedArray):
        raise BadTypeError(f"{name} is a masked array, whose mask would be lost")
    if isinstance(value, np.ndarray):
        if type(value).__array_function__ is not np.ndarray.__array_function__:
            raise BadTypeError(
                f"{name} is a {type(value).__name__}, whose units or other meaning would be lost; "
                "strip them first"
            )
        return np.asarray(value)
    # Arrow's booleans are bits, which it cannot share.
    is_arrow = isinstance(getattr(value, "null_count", None), int)
    if is_arrow and value.null_count:
        raise BadValueError(f"{name} has missing values; fill them first")
    if hasattr(value, "__dlpack__") and not is_arrow:
        return _capsule(name, value)
    if is_written:
        raise BadTypeError(f"{name} is written, so it must be an array, not {type(value).__name__}")
    if hasattr(value, "__array_function__") and hasattr(value, "units"):
        raise BadTypeError(f"{name} has units, which would be lost; strip them first")
    try:
        array = np.asarray(value)
    except (ValueError, RuntimeError) as cause:
        raise BadValueError(f"{name} is not an array: {cause}") from cause
    # pandas and Polars hand NumPy a NaN, which is true, for each missing value.
    has_own_nans = isinstance(value, list | tuple | float) or isinstance(
        getattr(value, "dtype", None), np.dtype
    )
    if is_mask and array.dtype.kind == "f" and not has_own_nans and np.isnan(array).any():
        at = np.argwhere(np.isnan(array))[0].tolist()
        raise BadValueError(f"{name}{at} is missing; fill it with 0 or 1 first")
    return array


def as_type(name: str, value: Any, dtype: DType) -> npt.NDArray[Any]:
    """Python's values, or an array of dates or strings, as `numpy.copyto` would convert them."""
    is_literal = isinstance(value, int | float | complex | list | tuple | str | bytes)
    if type(value) in (bool, int, float, complex):
        own = np.dtype(type(value))
    else:
        own = (as_array(name, value) if is_literal else np.asarray(value)).dtype
    if is_bfloat16(dtype):
        return _as_bfloat16(as_type(name, value, np.dtype(np.float32)), dtype)
    # Whole numbers are checked by their values, and dates and strings parsed.
    goes_by_value = is_literal and (
        dtype.kind not in "biufc" or (own.kind == "i" and dtype.kind == "u") or not np.size(value)
    )
    if not (goes_by_value or np.can_cast(own, dtype, "same_kind")):
        raise BadTypeError(f"{name} has type {own}, which cannot be assigned to {dtype}")
    try:
        return np.asarray(value, dtype)
    except (OverflowError, ValueError, TypeError) as cause:
        raise BadValueError(f"{name} does not fit {dtype}: {cause}") from None


def _as_bfloat16(floats: npt.NDArray[np.float32], dtype: DType) -> npt.NDArray[Any]:
    bits = floats.view(np.uint32).astype(np.uint64)
    nearest_even = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if (np.isfinite(floats) & (nearest_even & 0x7FFF == 0x7F80)).any():
        # NumPy then warns or raises, as it has been told to for its own types.
        np.array(1e9).astype(np.float16)
    return np.where(np.isnan(floats), 0x7FC0, nearest_even).astype(np.uint16).view(dtype)


def as_element(empty: Any, dtype: DType) -> npt.NDArray[Any]:
    if math.prod(shape := np.shape(empty)) != 1:
        raise BadValueError(f"empty has shape {tuple(shape)}; it must be a scalar")
    value = empty.item() if hasattr(empty, "item") else np.asarray(empty).item()
    if isinstance(value, float) and value.is_integer() and dtype.kind in "biu":
        value = int(value)
    return as_type(
        "empty", bool(value) if dtype.kind == "b" and isinstance(value, int) else value, dtype
    )


def common_type(first: DType, second: DType) -> DType:
    try:
        return first if first == second else np.result_type(first, second)
    except TypeError as cause:
        raise BadTypeError(f"{first} and {second} have no common type: {cause}") from None


def _refuse_a_key(seed: Any) -> None:
    dtype = getattr(seed, "dtype", None)
    if type(seed).__module__.startswith("jax") and (
        "key" in str(dtype) or (seed.ndim and dtype == np.uint32)
    ):
        raise BadTypeError("seed looks like a JAX key; draw an integer from it, and pass that")


def as_seed(seed: Any) -> Any:
    _refuse_a_key(seed)
    if (torch := sys.modules.get("torch")) and isinstance(seed, torch.Generator):
        drawn = torch.empty((), dtype=torch.int64, device=seed.device)
        return int(drawn.random_(-(1 << 63), None, generator=seed)) % (1 << 64)
    if hasattr(seed, "bit_generator"):
        return seed.integers(1 << 64, dtype=np.uint64)
    return int(seed) % (1 << 64) if isinstance(seed, int | np.integer) and seed < 0 else seed


def with_defaults(values: Any, off: int) -> list[Any]:
    return [off if each is None else each for each in values]


def as_counters(name: str, values: Any) -> Any:
    """A seed or a start for each row. NumPy would make floats of a list with both signs."""
    _refuse_a_key(values)
    if name == "seed" and isinstance(values, list | tuple):
        is_generator = [type(each).__name__ == "Generator" for each in values]
        values = [
            int(as_seed(each)) if draws else each
            for each, draws in zip(values, is_generator, strict=True)
        ]
    if not (isinstance(values, list | tuple | range) and all(type(each) is int for each in values)):
        return values
    lowest = -(1 << 63) if name == "seed" else 0
    if not all(lowest <= each < 1 << 64 for each in values):
        raise BadValueError(f"{name} has an entry that is not from {lowest} to 2^64 - 1")
    return np.array([each % (1 << 64) for each in values], np.uint64)
