"""Masks, rows, sampling and spans, with the same bits on the CPU and on any GPU.

Inputs are NumPy arrays, tensors, CUDA arrays, lists, scalars or `DeviceArray`s. A result lies where
the inputs do, and is a tensor if one of those is. Every operation takes `ctx=`; without it, it runs
where its arrays are.
"""

import functools as _functools
from typing import Any as _Any
from typing import TypeVar as _TypeVar

from . import _pickles, _rowcl
from ._devices import Device as Device
from ._errors import Error as Error
from ._rowcl import Context as Context
from ._rowcl import DeviceArray as DeviceArray
from ._rowcl import Groups as Groups
from ._rowcl import RowPlan as RowPlan
from ._rowcl import Sampler as Sampler
from ._rowcl import devices as devices
from ._rowcl import get_threads as get_threads
from ._rowcl import set_threads as set_threads

_Function = _TypeVar("_Function")


def _public(function: _Function) -> _Function:
    native: _Any = function
    operation: _Any = _functools.update_wrapper(_rowcl.Operation(native), native)
    operation.__module__ = __name__
    return operation  # type: ignore[no-any-return]


all_spans = _public(_rowcl.all_spans)
all_spans_grad = _public(_rowcl.all_spans_grad)
assign_where = _public(_rowcl.assign_where)
choice = _public(_rowcl.choice)
compress = _public(_rowcl.compress)
copy_rows = _public(_rowcl.copy_rows)
filter_logits = _public(_rowcl.filter_logits)
flatnonzero = _public(_rowcl.flatnonzero)
gather_rows = _public(_rowcl.gather_rows)
group_reduce = _public(_rowcl.group_reduce)
group_reduce_grad = _public(_rowcl.group_reduce_grad)
group_scan = _public(_rowcl.group_scan)
group_scan_grad = _public(_rowcl.group_scan_grad)
group_softmax = _public(_rowcl.group_softmax)
group_softmax_grad = _public(_rowcl.group_softmax_grad)
group_top_k = _public(_rowcl.group_top_k)
masked_scatter = _public(_rowcl.masked_scatter)
masked_select = _public(_rowcl.masked_select)
penalize_logits = _public(_rowcl.penalize_logits)
permutation = _public(_rowcl.permutation)
put_along_axis = _public(_rowcl.put_along_axis)
sample_logits = _public(_rowcl.sample_logits)
scatter_rows = _public(_rowcl.scatter_rows)
span_bounds = _public(_rowcl.span_bounds)
span_choice = _public(_rowcl.span_choice)
span_reduce = _public(_rowcl.span_reduce)
span_reduce_grad = _public(_rowcl.span_reduce_grad)
span_scan = _public(_rowcl.span_scan)
span_scan_grad = _public(_rowcl.span_scan_grad)
span_softmax = _public(_rowcl.span_softmax)
span_softmax_grad = _public(_rowcl.span_softmax_grad)
span_top_k = _public(_rowcl.span_top_k)
take_along_axis = _public(_rowcl.take_along_axis)
to_device = _public(_rowcl.to_device)
top_k = _public(_rowcl.top_k)
where = _public(_rowcl.where)

_pickles.allow_in_checkpoints()

__version__: str = _rowcl.VERSION

__all__ = [name for name in dir() if not name.startswith("_")]
