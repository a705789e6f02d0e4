"""One call into the library: its context, its outputs, and the kind of array it returns."""

import sys
from typing import Any, TypeAlias

import numpy as np

from . import _native
from ._context import Context, default_context
from ._device_array import DeviceArray, allocate
from ._dtypes import BFLOAT16, PLAIN, DType, HostArray, name_of, widened
from ._errors import BadTypeError, BadValueError, OutOfMemoryError, check
from ._foreign import is_torch_tensor
from ._inputs import ArrayLike, Operand, addressable, as_it_is

Result: TypeAlias = Any
"""A `DeviceArray`, a PyTorch tensor or a NumPy array, following the inputs."""

INT64: DType = np.dtype(np.int64)


class Call:
    kind = "numpy"
    _write_backs: tuple[tuple[HostArray, Operand], ...] = ()
    _written_tensors: tuple[Any, ...] = ()

    def __init__(self, ctx: Context | None, *arguments: ArrayLike) -> None:
        if ctx is not None and not isinstance(ctx, Context):
            raise BadTypeError(f"ctx is {ctx!r}; it must be a rowcl.Context")
        for each in arguments:
            if type(each) is np.ndarray or each is None:
                continue
            if isinstance(each, DeviceArray):
                self.kind, ctx = "device", ctx or each.ctx
                break
            if is_torch_tensor(each):
                self.kind = "tensor"
        self.context = ctx or default_context()
        self.handle = self.context._handle.pointer

    @classmethod
    def on(cls, owner: Any, ctx: Context | None, *arguments: ArrayLike) -> "Call":
        """For a plan or a sampler, which has a handle and a context of its own."""
        if ctx is not None and ctx is not owner.ctx:
            raise BadValueError("ctx is not the context that this object was made on")
        call = cls(owner.ctx, *arguments)
        call.handle = owner._handle.pointer
        return call

    def output(self, name: str, value: ArrayLike) -> Operand:
        """An array of the user's that the call writes."""
        if type(value) is np.ndarray and value.dtype in PLAIN and value.flags.behaved:
            return value
        array = as_it_is(name, value, written=True)
        usable = addressable(name, array)
        if isinstance(array, np.ndarray):
            if not array.flags.writeable:
                raise BadValueError(f"{name} is written, but it is read-only")
            if usable is not array:
                self._write_backs += ((array, usable),)
        if is_torch_tensor(value):
            self._written_tensors += (value,)
        return usable

    def new(self, shape: tuple[int, ...], dtype: DType) -> tuple[Result, Operand]:
        """A fresh array, as the user will get it and as the library sees it."""
        if self.kind == "device":
            on_device = allocate(self.context, shape, dtype)
            return on_device, on_device
        try:
            if self.kind == "tensor":
                torch = sys.modules["torch"]
                tensor = torch.empty(shape, dtype=getattr(torch, name_of(dtype)), device="cpu")
                return tensor, as_it_is("the result", tensor)
            array = np.empty(shape, dtype)
        except (MemoryError, RuntimeError, ValueError, TypeError) as cause:
            message = f"the host has no memory for a result of shape {shape}, {name_of(dtype)}"
            raise OutOfMemoryError(message) from cause
        if dtype not in PLAIN and dtype == BFLOAT16:
            if "ml_dtypes" not in sys.modules:
                raise BadTypeError("NumPy has no bfloat16 for the result; import ml_dtypes")
            return array.view(sys.modules["ml_dtypes"].bfloat16), array
        return array, array

    def result(
        self, out: ArrayLike | None, shape: tuple[int, ...], dtype: DType
    ) -> tuple[Result, Operand]:
        return self.new(shape, dtype) if out is None else (out, self.output("out", out))

    def shaped_result(
        self, out: ArrayLike | None, shape: tuple[int, ...], dtype: DType
    ) -> tuple[Result, Operand]:
        """For a call in which the library would take any shape."""
        out, target = self.result(out, shape, dtype)
        if target.shape != shape:
            raise BadValueError(f"out has shape {target.shape}; it must be {shape}")
        return out, target

    def run(self, function: int, *arguments: Any) -> None:
        """Calls the function at this address, with the handle first."""
        if status := _native.call(function, self.handle, *arguments):
            check(status)
        for array, copy in self._write_backs:
            array[...] = widened(np.asarray(copy))
        for tensor in self._written_tensors:
            # Autograd must learn that a tensor it has saved was changed.
            sys.modules["torch"].autograd.graph.increment_version(tensor)
