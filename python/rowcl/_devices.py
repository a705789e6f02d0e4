"""What is known of a device, and the built-in one's place among a process's pools of threads."""

import contextlib
import dataclasses

from . import _rowcl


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


# Before its 3.2, threadpoolctl takes no other libraries.
with contextlib.suppress(ImportError, AttributeError):
    import threadpoolctl

    class _Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = internal_api = "rowcl"
        filename_prefixes = ("_rowcl",)
        get_num_threads = staticmethod(_rowcl.get_threads)
        set_num_threads = staticmethod(_rowcl.set_threads)

        def get_version(self) -> str:
            return _rowcl.VERSION

    threadpoolctl.register(_Controller)
