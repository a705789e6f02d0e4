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
from ._dtypes import CODES, DType, HostArray, is_supported, name_of, widened
from ._errors import BadIndexError, BadTypeError, BadValueError, check
from ._parameters import extent, signed
from ._pickles import pickled


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DeviceArray:
    """An array in device memory, from `to_device` or an operation. Its slices are views."""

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
        return self.transpose()

    def transpose(self, *axes: Any) -> "DeviceArray":
        """A view with its axes in this order; by default, reversed."""
        numbers = _numbers("axes", axes) if axes and axes[0] is not None else range(self.ndim)[::-1]
        order = [axis + self.ndim * (axis < 0) for axis in numbers]
        if sorted(order) != [*range(self.ndim)]:
            raise BadValueError(f"axes {numbers} are no order of an array of shape {self.shape}")
        shape, strides = (
            tuple(each[axis] for axis in order) for each in (self.shape, self._strides)
        )
        return dataclasses.replace(self, shape=shape, _strides=strides)

    def reshape(self, *shape: Any) -> "DeviceArray":
        """As in NumPy: a view if strides can express it, and otherwise a copy."""
        wanted = _numbers("shape", shape)
        try:
            shape = np.broadcast_to(False, self.size).reshape(wanted).shape
        except ValueError as cause:
            raise BadValueError(
                f"an array of shape {self.shape} cannot take shape {wanted}"
            ) from cause
        strides = _strides_for(shape, self.shape, self._strides) if self.size else (0,) * len(shape)
        if strides is None:
            return self.__copy__().reshape(shape)
        return dataclasses.replace(self, shape=shape, _strides=strides)

    def _as_words(self, word: DType) -> "DeviceArray":
        count = self.dtype.itemsize // word.itemsize
        strides = (*(count * stride for stride in self._strides), 1)
        return DeviceArray(
            self.ctx, word, (*self.shape, count), strides, count * self._offset, self._buffer
        )

    def _copy_to(self, target: "HostArray | DeviceArray") -> None:
        source: Any = self
        if not is_supported(self.dtype):
            byte = np.dtype(np.uint8)
            source = self._as_words(byte)
            target = (
                target._as_words(byte)
                if isinstance(target, DeviceArray)
                else target[..., None].view(byte)
            )
        check(_native.call(COPY_ROWS, self.ctx._handle.pointer, target, source, None))

    def _stored(self) -> HostArray:
        """On the host, in its own type."""
        host = np.empty(self.shape, self.dtype)
        self._copy_to(host)
        self.ctx.sync()
        return host

    def __copy__(self) -> "DeviceArray":
        copy = allocate(self.ctx, self.shape, self.dtype)
        self._copy_to(copy)
        return copy

    def __deepcopy__(self, memo: Any) -> "DeviceArray":
        return self.__copy__()

    def __reduce__(self) -> Any:
        return pickled("to_device", x=self._stored())

    @functools.cached_property
    def _descriptor(self) -> bytes:
        if self.ndim > MAX_RANK:
            raise BadValueError(f"an array has {self.ndim} axes; the limit is rank {MAX_RANK}")
        place = (None, self._buffer.pointer, self._offset * self.dtype.itemsize)
        return bytes(Array(*place, CODES[self.dtype], self.ndim, self.shape, self._strides))

    def numpy(self) -> HostArray:
        """Copies the array to the host, after all earlier work. bfloat16 arrives as float32."""
        return widened(self._stored())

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


def _numbers(name: str, given: tuple[Any, ...]) -> tuple[int, ...]:
    """Either one sequence or several integers."""
    return tuple(
        signed(name, each)
        for each in (given[0] if len(given) == 1 and np.ndim(given[0]) else given)
    )


def _strides_for(
    shape: tuple[int, ...], old_shape: tuple[int, ...], old_strides: tuple[int, ...]
) -> tuple[int, ...] | None:
    """Takes each new axis, from the last, off a run of evenly spaced elements."""
    old = [axis for axis in zip(old_shape, old_strides, strict=True) if axis[0] > 1]
    strides, left, step = [], 1, 1
    for length in reversed(shape):
        while left % length:
            more, stride = old.pop()
            if left > 1 and stride != step * left:
                return None
            left, step = left * more, step if left > 1 else stride
        strides.append(step)
        left, step = left // length, step * length
    return tuple(reversed(strides))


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
