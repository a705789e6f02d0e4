"""Devices, contexts, and the handles that the library gives out."""

import ctypes
import dataclasses
import threading
import weakref
from typing import Any

from ._abi import DEVICE_KINDS, ContextOptions, DeviceInfo, library
from ._errors import check


class Handle:
    """Owns what `rowcl_<kind>_create` makes of `arguments`."""

    def __init__(self, kind: str, *arguments: Any) -> None:
        self.pointer = ctypes.c_void_p()
        check(getattr(library, f"rowcl_{kind}_create")(*arguments, self.pointer))
        destroy = getattr(library, f"rowcl_{kind}_destroy")
        # At exit a daemon thread may still be using it. The library finishes its queues itself.
        weakref.finalize(self, destroy, self.pointer).atexit = False


@dataclasses.dataclass(frozen=True)
class Device:
    """An OpenCL device. Without denormals or rounded division its float bits may differ."""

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
    """Lists the OpenCL devices. With none it raises an error that says what to install."""
    count = ctypes.c_int32()
    check(library.rowcl_device_count(count))
    return [_describe(index) for index in range(count.value)]


class Context:
    """A device and its queue. Threads may share one.

    `device` is a `Device`, an index, "gpu", "cpu" or part of a name. None takes what ROWCL_DEVICE
    selects, else the best GPU, else a CPU. With `asynchronous`, a call on `DeviceArray`s only
    enqueues, and bad data that it meets is raised by the next `sync` or `DeviceArray.numpy`.
    """

    def __init__(
        self, device: Device | int | str | None = None, *, asynchronous: bool = False
    ) -> None:
        selector = device.index if isinstance(device, Device) else device
        index = ctypes.c_int32()
        check(library.rowcl_device_find(None if device is None else f"{selector}".encode(), index))
        options = ContextOptions(device=index.value, asynchronous=bool(asynchronous))
        self._handle = Handle("context", options)
        self.device = _describe(index.value)

    def sync(self) -> None:
        """Waits for all enqueued work, and raises the first fault that it met, once."""
        check(library.rowcl_context_sync(self._handle.pointer))

    def __repr__(self) -> str:
        return f"<rowcl.Context on {self.device.name}>"


_default: Context | None = None
_default_lock = threading.Lock()


def default_context() -> Context:
    global _default
    if _default is None:
        with _default_lock:
            _default = _default or Context()
    return _default
