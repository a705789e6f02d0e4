"""One call into the library: its context, its outputs, and the kind of array it returns."""

import sys
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ._context import Context, default_context
from ._device_array import DeviceArray, allocate, describe
from ._dlpack import is_torch_tensor
from ._dtypes import BFLOAT16, DType, HostArray, name_of, widened
from ._errors import BadTypeError, BadValueError, OutOfMemoryError, check
from ._inputs import ArrayLike, Operand, addressable, as_it_is

Result: TypeAlias = Any
"""A `DeviceArray`, a PyTorch tensor or a NumPy array, following the inputs."""

INT64: DType = np.dtype(np.int64)


class Call:
    def __init__(self, ctx: Context | None, *arguments: ArrayLike) -> None:
        if ctx is not None and not isinstance(ctx, Context):
            raise BadTypeError(f"ctx is {ctx!r}; it must be a rowcl.Context")
        on_device = [each for each in arguments if isinstance(each, DeviceArray)]
        self.context = ctx or (on_device[0].ctx if on_device else default_context())
        has_tensor = any(map(is_torch_tensor, arguments))
        self.kind = "device" if on_device else "tensor" if has_tensor else "numpy"
        self._write_backs: list[tuple[HostArray, Operand]] = []
        self._written_tensors: list[Any] = []

    @classmethod
    def on(cls, own: Context, ctx: Context | None, *arguments: ArrayLike) -> "Call":
        """For a plan or a sampler, which lives on its `own` context."""
        if ctx is not None and ctx is not own:
            raise BadValueError("ctx is not the context that this object was made on")
        return cls(own, *arguments)

    def output(self, name: str, value: ArrayLike) -> Operand:
        """An array of the user's that the call writes."""
        array = as_it_is(name, value, written=True)
        usable = addressable(name, array)
        if isinstance(array, np.ndarray):
            if not array.flags.writeable:
                raise BadValueError(f"{name} is written, but it is read-only")
            if usable is not array:
                self._write_backs.append((array, usable))
        if is_torch_tensor(value):
            self._written_tensors.append(value)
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
        if dtype == BFLOAT16:
            # NumPy cannot hold the type, so the user gets its values as float32.
            wide = np.empty(shape, np.float32)
            self._write_backs.append((wide, array))
            return wide, array
        return array, array

    def result(
        self, out: ArrayLike | None, shape: tuple[int, ...], dtype: DType
    ) -> tuple[Result, Operand]:
        return self.new(shape, dtype) if out is None else (out, self.output("out", out))

    def run(self, function: Callable[..., int], *arguments: Any, handle: Any = None) -> None:
        """Calls `function` on the context, or on another handle."""
        described = [
            describe(each) if isinstance(each, np.ndarray | DeviceArray) else each
            for each in arguments
        ]
        check(function((handle or self.context._handle).pointer, *described))
        for array, copy in self._write_backs:
            array[...] = widened(np.asarray(copy))
        for tensor in self._written_tensors:
            # Autograd must learn that a tensor it has saved was changed.
            sys.modules["torch"].autograd.graph.increment_version(tensor)
