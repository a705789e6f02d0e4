"""`rowcl.h` for ctypes. A test holds the two together."""

import ctypes
import sys
from ctypes import (
    POINTER,
    c_char,
    c_char_p,
    c_double,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

MAX_RANK = 8


def _numbered(names: str, first: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split(), first)}


DTYPES = _numbered(
    "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 "
    "float16 bfloat16 float32 float64 complex64 complex128",
    first=1,
)
ERRORS = _numbered(
    "value type index capacity memory no_device unsupported runtime forked internal", first=1
)
OPS = _numbered("copy add mul min max mean sum")
NEGATIVES = _numbered("error wrap skip zero")
LAYOUTS = _numbered("packed padded")
DEVICE_KINDS = _numbered("other gpu cpu")


class Array(ctypes.Structure):
    _fields_ = (
        ("host", c_void_p),
        ("buffer", c_void_p),
        ("byte_offset", c_int64),
        ("dtype", c_uint32),
        ("rank", c_uint32),
        ("shape", c_int64 * MAX_RANK),
        ("strides", c_int64 * MAX_RANK),
        ("reserved", c_uint64 * 2),
    )


class DeviceInfo(ctypes.Structure):
    _fields_ = (
        ("name", c_char * 128),
        ("vendor", c_char * 128),
        ("platform", c_char * 128),
        ("driver", c_char * 128),
        ("memory_bytes", c_int64),
        ("max_allocation_bytes", c_int64),
        ("kind", c_uint32),
        ("compute_units", c_uint32),
        ("has_f64", c_uint32),
        ("has_denormals", c_uint32),
        ("has_rounded_division", c_uint32),
        ("reserved", c_uint32),
    )


class Options(ctypes.Structure):
    """A struct that starts with its own size."""

    def __init__(self, **fields: float) -> None:
        super().__init__(ctypes.sizeof(self), **fields)


class ContextOptions(Options):
    _fields_ = (
        ("struct_size", c_uint32),
        ("device", c_int32),
        ("asynchronous", c_uint32),
        ("reserved", c_uint32),
    )


class RowOptions(Options):
    _fields_ = (
        ("struct_size", c_uint32),
        ("op", c_uint32),
        ("negative", c_uint32),
        ("reserved", c_uint32),
        ("alpha", c_double),
    )


class SampleOptions(Options):
    _fields_ = (
        ("struct_size", c_uint32),
        ("reserved", c_uint32),
        ("seed", c_uint64),
        ("stream", c_uint64),
        ("start", c_uint64),
        ("first_row", c_uint64),
    )


class SpanOptions(Options):
    _fields_ = (
        ("struct_size", c_uint32),
        ("op", c_uint32),
        ("accumulate", c_uint32),
        ("reserved", c_uint32),
        ("alpha", c_double),
    )


class AllSpansOptions(Options):
    _fields_ = (
        ("struct_size", c_uint32),
        ("op", c_uint32),
        ("layout", c_uint32),
        ("reserved", c_uint32),
        ("min_width", c_int64),
    )


_handle, _new_handle, _array = c_void_p, POINTER(c_void_p), POINTER(Array)
_info, _rows, _sample = POINTER(DeviceInfo), POINTER(RowOptions), POINTER(SampleOptions)
_span, _all_spans = POINTER(SpanOptions), POINTER(AllSpansOptions)

# Each function's result, then its parameters.
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "last_error": (c_char_p,),
    "device_count": (c_int32, POINTER(c_int32)),
    "device_find": (c_int32, c_char_p, POINTER(c_int32)),
    "device_get_info": (c_int32, c_int32, _info, c_size_t),
    "context_create": (c_int32, POINTER(ContextOptions), _new_handle),
    "context_destroy": (None, _handle),
    "context_sync": (c_int32, _handle),
    "buffer_create": (c_int32, _handle, c_int64, _new_handle),
    "buffer_destroy": (None, _handle),
    "where": (c_int32, _handle, _array, _array, _array, _array),
    "assign_where": (c_int32, _handle, _array, _array, _array),
    "masked_scatter": (c_int32, _handle, _array, _array, _array),
    "masked_select": (c_int32, _handle, _array, _array, _array, _array),
    "flatnonzero": (c_int32, _handle, _array, _array, _array),
    "gather_rows": (c_int32, _handle, _array, _array, _array, _rows),
    "scatter_rows": (c_int32, _handle, _array, _array, _array, _rows),
    "copy_rows": (c_int32, _handle, _array, _array, _rows),
    "row_plan_create": (c_int32, _handle, _array, POINTER(c_int64), c_int64, c_uint32, _new_handle),
    "row_plan_destroy": (None, _handle),
    "row_plan_gather": (c_int32, _handle, _array, c_int64, _array, _rows),
    "row_plan_scatter": (c_int32, _handle, _array, c_int64, _array, _rows),
    "row_plan_describe": (c_int32, _handle, POINTER(c_char_p)),
    "choice": (c_int32, _handle, c_int64, c_uint32, _array, _array, _sample),
    "permutation": (c_int32, _handle, c_int64, _array, _sample),
    "sampler_create": (c_int32, _handle, _array, _new_handle),
    "sampler_destroy": (None, _handle),
    "sampler_draw": (c_int32, _handle, _array, _sample),
    "span_reduce": (c_int32, _handle, _array, _array, _array, c_void_p, _array, _array, _span),
    "span_reduce_grad": (c_int32, _handle, _array, _array, _array, _array, _array, _span),
    "all_spans": (c_int32, _handle, _array, c_int64, _array, c_void_p, _array, _all_spans),
    "all_spans_grad": (c_int32, _handle, _array, _array, c_int64, _array, _array, _all_spans),
    "span_count": (c_int32, c_int64, c_int64, c_int64, POINTER(c_int64)),
    "span_bounds": (c_int32, _handle, c_int64, c_int64, c_int64, _array, _array),
}

_FILE = {"darwin": "librowcl.dylib", "win32": "rowcl.dll"}.get(sys.platform, "librowcl.so")
library = ctypes.CDLL(str(Path(__file__).with_name(_FILE)))

for _name, (_result, *_parameters) in SIGNATURES.items():
    _function = getattr(library, f"rowcl_{_name}")
    _function.restype, _function.argtypes = _result, _parameters
