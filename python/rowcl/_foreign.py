"""What only NumPy can read: lists, numbers, and other libraries' arrays. For the binding."""

import math
import secrets
import sys
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from ._errors import BadTypeError, BadValueError
from ._missing import nans_are_missing

DType: TypeAlias = np.dtype[Any]

# Stands in for the type that NumPy lacks. Stored pickles hold it.
BFLOAT16: DType = np.dtype([("bfloat16", np.uint16)], align=True)

NUMPY_FUNCTIONS = sys.modules[np.empty.__self__.__name__]._ARRAY_API  # type: ignore[attr-defined]

_DEVICES = (1, 3, 11, 2, 13)  # kDLCPU; pinned by CUDA or ROCm; kDLCUDA, and managed by it

_ON_NULLS = 'fill them first, since even nan="skip" takes only NaNs and no nulls'
_PLAIN_ITEMS = {bool, int, float, complex, str, bytes, np.ndarray}
# NumPy refuses a deeper one, and so one that holds itself.
_DEEPEST_LIST = 64

_FOR_DATES = "for arithmetic on dates or durations, pass their view('int64')"
_FOR_STRINGS = "number keys from 0, as numpy.unique(keys, return_inverse=True) does"
# By the letter of a type's kind.
_WAYS_OUT = {"M": _FOR_DATES, "m": _FOR_DATES, "U": _FOR_STRINGS, "S": _FOR_STRINGS}


def torch_name_of(dtype: DType) -> str | None:
    """If it stands in for one of PyTorch's types, such as "torch.float8_e4m3fn"."""
    name = (dtype.names or ("",))[0]
    return name if name.startswith("torch.") else None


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
    # With no stream, nothing says that the array is computed. An export by DLPack waits for it.
    if interface.get("stream") is None and hasattr(value, "__dlpack__"):
        _capsule(name, value)
    dense = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    (address, is_read_only), strides = interface["data"], interface.get("strides") or dense
    return address or 0, not is_read_only, dtype, shape, strides, interface.get("stream")


def expect_constant(name: str, value: Any) -> None:
    """For a value that is read as plain numbers, which carry no derivative."""
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        from ._torch_hooks import expect_no_derivative

        expect_no_derivative(name, value)


def _as_plain_array(name: str, array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    if isinstance(array, np.ma.MaskedArray):
        raise BadTypeError(f"{name} has a masked array, whose mask would be lost; fill it first")
    _expect_plain_meaning(name, array)
    return np.asarray(array)


def _expect_plain_meaning(name: str, value: Any) -> None:
    """A class that overrides NumPy's functions gives its numbers a meaning unknown to rowcl."""
    plain = np.ndarray.__array_function__
    if getattr(type(value), "__array_function__", plain) is not plain:
        raise BadTypeError(
            f"{name} has a {type(value).__name__}, whose units or other meaning would be lost; "
            "strip them first"
        )


def _expect_plain_items(name: str, items: list[Any] | tuple[Any, ...]) -> None:
    """NumPy reads the items of a list without a word about what it drops."""
    kinds = set(map(type, items))
    for _ in range(_DEEPEST_LIST):
        if kinds <= _PLAIN_ITEMS:
            return
        for item in items:
            if not isinstance(item, list | tuple | np.generic) and type(item) not in _PLAIN_ITEMS:
                expect_constant(name, item)
                as_array(name, item)
        items = [inner for item in items if isinstance(item, list | tuple) for inner in item]
        kinds = set(map(type, items))


def _expect_no_missing(name: str, value: Any, array: npt.NDArray[Any], is_mask: bool) -> None:
    """For the array that a column or a table has made of itself."""
    is_numpy_type = isinstance(getattr(value, "dtype", None), np.dtype)
    if is_numpy_type or array.dtype.kind not in "fc" or not np.isnan(array).any():
        return
    # In a mask a NaN is true, which nobody means.
    if is_mask or nans_are_missing(value):
        at = np.argwhere(np.isnan(array))[0].tolist()
        advice = "fill them first" if is_mask else _ON_NULLS
        raise BadValueError(f"{name} has missing values, as at {name}{at}; {advice}")


def _is_tracer(value: Any) -> bool:
    jax = sys.modules.get("jax")
    return jax is not None and isinstance(value, jax.core.Tracer)


def as_array(name: str, value: Any, is_written: bool = False, is_mask: bool = False) -> Any:
    """A NumPy array or a DLPack capsule, of the same memory where the value has any."""
    if isinstance(value, np.ndarray):
        return _as_plain_array(name, value)
    is_literal = isinstance(value, list | tuple) or type(value) in _PLAIN_ITEMS
    if not is_literal:
        if _is_tracer(value):
            raise BadTypeError(
                f"{name} is being traced by JAX, and has no values; use jax.pure_callback"
            )
        # A lazy array, such as Dask's, shows what it is only once it is computed.
        if hasattr(value, "__dask_graph__") and value.__dask_graph__() and not is_written:
            return as_array(name, value.compute(), is_written, is_mask)
        # CuPy's arrays override NumPy's functions only to run them on the card.
        if not hasattr(value, "__cuda_array_interface__"):
            _expect_plain_meaning(name, value)
        # Arrow's booleans are bits, which it cannot share.
        is_arrow = isinstance(getattr(value, "null_count", None), int)
        if is_arrow and value.null_count:
            raise BadValueError(f"{name} has missing values; {_ON_NULLS}")
        if hasattr(value, "__dlpack__") and not is_arrow:
            return _capsule(name, value)
    if is_written:
        raise BadTypeError(f"{name} is written, so it must be an array, not {type(value).__name__}")
    if isinstance(value, list | tuple):
        _expect_plain_items(name, value)
    try:
        array = np.asanyarray(value)
    except (ValueError, RuntimeError) as cause:
        raise BadValueError(f"{name} is not an array: {cause}") from cause
    if is_literal:
        return array
    array = _as_plain_array(name, array)
    _expect_no_missing(name, value, array, is_mask)
    return array


def with_numpy_types(message: str, types: list[DType]) -> str:
    """The core's errors know a type that has no arithmetic only by its size."""
    for dtype in types:
        unknown = f"opaque({dtype.itemsize})"
        if unknown in message and not is_bfloat16(dtype):
            name = torch_name_of(dtype) or str(dtype)
            way_out = _WAYS_OUT.get(
                dtype.kind, "rowcl does not take it as numbers, so convert it first"
            )
            message = f"{message.replace(unknown, name)}; {way_out}"
    return message


def as_type(name: str, value: Any, dtype: DType) -> npt.NDArray[Any]:
    """Python's values, or an array of dates or strings, as `numpy.copyto` would convert them."""
    is_literal = isinstance(value, int | float | complex | list | tuple | str | bytes)
    if type(value) in (bool, int, float, complex):
        own = np.dtype(type(value))
    else:
        own = (as_array(name, value) if is_literal else np.asarray(value)).dtype
    if (torch_name := torch_name_of(dtype)) and is_literal:
        from ._torch_hooks import as_stand_in

        return as_stand_in(value, torch_name)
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
    for each in empty if isinstance(empty, list | tuple) else [empty]:
        expect_constant("empty", each)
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


def _seed_of_a_row(seed: Any) -> Any:
    if seed is None:
        return secrets.randbits(64)
    is_drawn = type(seed).__name__ == "Generator"
    return int(as_seed(seed)) if is_drawn or isinstance(seed, np.integer) else seed


def as_counters(name: str, values: Any) -> Any:
    """A seed or a start for each row. NumPy would make floats of a list with both signs."""
    _refuse_a_key(values)
    if name == "seed" and isinstance(values, list | tuple):
        values = [_seed_of_a_row(each) for each in values]
    if not (isinstance(values, list | tuple | range) and all(type(each) is int for each in values)):
        return values
    lowest = -(1 << 63) if name == "seed" else 0
    if not all(lowest <= each < 1 << 64 for each in values):
        raise BadValueError(f"{name} has an entry that is not from {lowest} to 2^64 - 1")
    return np.array([each % (1 << 64) for each in values], np.uint64)
