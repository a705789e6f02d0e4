"""Arrays in device memory."""

import dataclasses
import functools
import math
import operator
from typing import Any

import numpy as np

from . import _native
from ._abi import COPY_ROWS, MAX_RANK, Array
from ._context import Context, Handle
from ._dtypes import BFLOAT16, CODES, DType, HostArray, name_of, widened
from ._errors import BadIndexError, BadTypeError, BadValueError, check
from ._parameters import extent


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DeviceArray:
    """An array in device memory, from `to_device` or an operation. Slices and `T` are views."""

    ctx: Context
    dtype: DType
    shape: tuple[int, ...]
    _strides: tuple[int, ...]
    _offset: int
    _buffer: Handle

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "DeviceArray":  # noqa: N802
        return dataclasses.replace(self, shape=self.shape[::-1], _strides=self._strides[::-1])

    @functools.cached_property
    def _descriptor(self) -> bytes:
        if self.ndim > MAX_RANK:
            raise BadValueError(f"an array has {self.ndim} axes; the limit is rank {MAX_RANK}")
        place = (None, self._buffer.pointer, self._offset * self.dtype.itemsize)
        return bytes(Array(*place, CODES[self.dtype], self.ndim, self.shape, self._strides))

    def numpy(self) -> HostArray:
        """Copies the array to the host, after all earlier work. bfloat16 arrives as float32."""
        host = np.empty(self.shape, self.dtype)
        check(_native.call(COPY_ROWS, self.ctx._handle.pointer, host, self, None))
        self.ctx.sync()
        return widened(host) if self.dtype == BFLOAT16 else host

    def __array__(self, dtype: DType | None = None, copy: bool | None = None) -> HostArray:
        if copy is False:
            raise BadValueError("a DeviceArray cannot reach the host without a copy")
        return np.asarray(self.numpy(), dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise BadTypeError("a DeviceArray without axes has no length")
        return self.shape[0]

    def __getitem__(self, key: Any) -> "DeviceArray":
        parts = list(key) if isinstance(key, tuple) else [key]
        spare = self.ndim - sum(part is not None and part is not ... for part in parts)
        if spare < 0:
            raise BadIndexError(f"too many indexes for a DeviceArray of shape {self.shape}")
        at = next((i for i, part in enumerate(parts) if part is ...), len(parts))
        parts[at : at + 1] = [slice(None)] * spare
        axes, offset, kept = zip(self.shape, self._strides, strict=True), self._offset, []
        for part in parts:
            length, stride = (1, 0) if part is None else next(axes, (0, 0))
            picked = _pick(slice(None) if part is None else part, length)
            if isinstance(picked, range):
                kept.append((len(picked), picked.step * stride if len(picked) > 1 else 0))
            offset += stride * (picked.start if isinstance(picked, range) else picked)
        shape, strides = zip(*kept, strict=True) if kept else ((), ())
        return dataclasses.replace(self, shape=shape, _strides=strides, _offset=offset)

    def __repr__(self) -> str:
        return f"<rowcl.DeviceArray {self.shape} {name_of(self.dtype)} on {self.ctx.device.name}>"


def _pick(part: Any, length: int) -> range | int:
    try:
        return range(length)[part if isinstance(part, slice) else operator.index(part)]
    except IndexError:
        raise BadIndexError(f"index {part} is out of range for an axis of {length}") from None
    except (TypeError, ValueError):
        message = f"a DeviceArray takes integers and slices, not {part!r}; see gather_rows"
        raise BadTypeError(message) from None


def allocate(ctx: Context, shape: tuple[int, ...], dtype: DType) -> DeviceArray:
    size = extent("the result's size in bytes", math.prod(shape) * dtype.itemsize)
    strides = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
    return DeviceArray(ctx, dtype, shape, strides, 0, Handle("buffer", ctx._handle.pointer, size))
