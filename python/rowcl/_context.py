"""Devices, contexts, and the handles that the library gives out."""

import contextlib
import ctypes
import dataclasses
import functools
import os
import sys
import weakref
from typing import Any

import numpy as np

from . import _native
from ._abi import DEVICE_KINDS, DTYPES, DeviceInfo, context_options, library
from ._dtypes import CODES, name_of
from ._errors import BadValueError, check
from ._parameters import code, extent

__all__ = ["Context", "Device", "devices", "get_threads", "set_threads"]

_native.set_up(CODES, BadValueError, "dtype", "_descriptor")


class Handle:
    """Owns what `rowcl_<kind>_<maker>` makes of `arguments`."""

    def __init__(self, kind: str, *arguments: Any, maker: str = "create") -> None:
        create = ctypes.cast(getattr(library, f"rowcl_{kind}_{maker}"), ctypes.c_void_p)
        made = ctypes.c_size_t()
        check(_native.call(create.value or 0, *arguments, ctypes.addressof(made)))
        self.pointer = made.value
        destroy = getattr(library, f"rowcl_{kind}_destroy")
        # At exit a daemon thread may still be using it. The library finishes its queues itself.
        weakref.finalize(self, destroy, self.pointer).atexit = False  # type: ignore[misc]

    def __reduce__(self) -> Any:
        raise TypeError("a rowcl.Context cannot be copied or pickled")


@dataclasses.dataclass(frozen=True)
class Device:
    """An OpenCL device, or "host". Without denormals or rounded division, floats may differ."""

    index: int
    name: str
    vendor: str
    platform: str
    driver: str
    kind: str
    """"gpu", "cpu" or "other"."""
    compute_units: int
    memory_bytes: int
    max_allocation_bytes: int
    has_f64: bool
    has_denormals: bool
    has_rounded_division: bool


def _describe(index: int) -> Device:
    info = DeviceInfo()
    check(library.rowcl_device_get_info(index, info, ctypes.sizeof(info)))
    return Device(
        index=index,
        name=info.name.decode(),
        vendor=info.vendor.decode(),
        platform=info.platform.decode(),
        driver=info.driver.decode(),
        kind=list(DEVICE_KINDS)[info.kind],
        compute_units=info.compute_units,
        memory_bytes=info.memory_bytes,
        max_allocation_bytes=info.max_allocation_bytes,
        has_f64=bool(info.has_f64),
        has_denormals=bool(info.has_denormals),
        has_rounded_division=bool(info.has_rounded_division),
    )


def devices() -> list[Device]:
    """OpenCL's devices, and last the built-in one. With none, the error says what to install."""
    count = ctypes.c_int32()
    check(library.rowcl_device_count(count))
    return [_describe(index) for index in range(count.value)]


def set_threads(count: int | None) -> None:
    """Limits the built-in device's threads in the whole process. None returns to the default."""
    check(library.rowcl_set_threads(0 if count is None else extent("count", count, 1)))


def get_threads() -> int:
    """As set, else ROWCL_THREADS, else OMP_NUM_THREADS, else the cores that may be used."""
    count = ctypes.c_int64()
    check(library.rowcl_get_threads(count))
    return count.value


with contextlib.suppress(ImportError):
    import threadpoolctl

    class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "rowcl"
        filename_prefixes = ("librowcl", "rowcl")
        get_num_threads = staticmethod(get_threads)
        set_num_threads = staticmethod(set_threads)

        def get_version(self) -> str:
            return str(library.rowcl_version().decode())

    threadpoolctl.register(_Controller)


def _find(selector: str) -> int:
    index = ctypes.c_int32()
    check(library.rowcl_device_find(selector.encode(), index))
    return index.value


class Context:
    """A device and its queue. Threads may share one.

    `device` is a `Device`, an index, "gpu", "cpu", "host", part of a name, or a pyopencl queue to
    work on. None takes what ROWCL_DEVICE selects.
    If that is nothing, host arrays are worked on by the built-in device, and
    `DeviceArray`s are on the best GPU, else a CPU. With `asynchronous`, a call on `DeviceArray`s
    only enqueues, and bad data that it meets is raised by the next `sync` or `DeviceArray.numpy`.
    """

    def __init__(
        self, device: Device | int | str | Any = None, *, asynchronous: bool = False
    ) -> None:
        if isinstance(device, getattr(sys.modules.get("pyopencl"), "CommandQueue", ())):
            queue: Any = device
            options = context_options(device=-1, asynchronous=bool(asynchronous))
            self._handle = Handle("context", queue.int_ptr, options, maker="from_cl_queue")
            self._selector = f"{queue.device.name}"
            return
        chosen = device.index if isinstance(device, Device) else device
        self._selector = os.environ.get("ROWCL_DEVICE", "") if chosen is None else f"{chosen}"
        index = -1 if chosen is None else _find(self._selector)
        options = context_options(device=index, asynchronous=bool(asynchronous))
        self._handle = Handle("context", options)

    @functools.cached_property
    def device(self) -> Device:
        """Where its `DeviceArray`s are. Asking loads OpenCL."""
        return _describe(_find(self._selector))

    def self_test(self, dtype: Any = "float32") -> None:
        """Runs every operation on this type against known answers, and raises what differs.

        It also builds the type's kernels, so that no later call has to wait for them.
        """
        name = dtype if dtype in DTYPES else name_of(np.dtype(dtype))
        check(library.rowcl_context_self_test(self._handle.pointer, code("dtype", name, DTYPES)))

    def sync(self) -> None:
        """Waits for all enqueued work, and raises the first fault that it met, once."""
        check(library.rowcl_context_sync(self._handle.pointer))

    def trim(self) -> None:
        """Gives back the memory that is kept for later calls. Waits for enqueued work."""
        check(library.rowcl_context_trim(self._handle.pointer))

    def __repr__(self) -> str:
        return f"<rowcl.Context on {self.device.name}>"


# `setdefault` settles a race without a lock, which a fork could leave held.
_default: dict[None, Context] = {}


def default_context() -> Context:
    return _default.get(None) or _default.setdefault(None, Context())
