"""Masks, rows, sampling and spans on any OpenCL device.

Inputs are NumPy arrays, CPU tensors, lists, scalars or `DeviceArray`s. A result is a `DeviceArray`
if any input is one, else a PyTorch tensor if any input is one, else a NumPy array. Every operation
takes `ctx=`; without it, it runs where its `DeviceArray`s are, or on the default device.
"""

from ._abi import library as _library
from ._context import Context, Device, devices
from ._device_array import DeviceArray
from ._errors import Error
from ._masks import assign_where, flatnonzero, masked_scatter, masked_select, where
from ._rows import RowPlan, copy_rows, gather_rows, scatter_rows, to_device
from ._sampling import Sampler, choice, permutation
from ._spans import all_spans, all_spans_grad, span_bounds, span_reduce, span_reduce_grad

__version__: str = _library.rowcl_version().decode()

__all__ = [
    "Context",
    "Device",
    "DeviceArray",
    "Error",
    "RowPlan",
    "Sampler",
    "all_spans",
    "all_spans_grad",
    "assign_where",
    "choice",
    "copy_rows",
    "devices",
    "flatnonzero",
    "gather_rows",
    "masked_scatter",
    "masked_select",
    "permutation",
    "scatter_rows",
    "span_bounds",
    "span_reduce",
    "span_reduce_grad",
    "to_device",
    "where",
]
