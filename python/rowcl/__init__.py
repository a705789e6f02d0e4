"""Masks, rows, sampling and spans, with the same bits on the CPU and on any OpenCL device.

Inputs are NumPy arrays, CPU tensors, lists, scalars or `DeviceArray`s. A result is a `DeviceArray`
if any input is one, else a PyTorch tensor if any input is one, else a NumPy array. Every operation
takes `ctx=`; without it, it runs where its arrays are.
"""

from ._abi import library as _library
from ._context import *
from ._device_array import DeviceArray as DeviceArray
from ._errors import Error as Error
from ._logits import *
from ._masks import *
from ._rows import *
from ._sampling import *
from ._spans import *

__version__: str = _library.rowcl_version().decode()

__all__ = [name for name in dir() if not name.startswith("_")]
