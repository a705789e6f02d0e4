"""What rowcl raises."""


class Error(Exception):
    """Anything that rowcl refuses. Each is also the built-in error that NumPy would raise."""

    argument: str | None = None
    """The name of the argument at fault, where rowcl knows a single one."""
    position: tuple[int, ...] | None = None
    """For bad data, the lowest position that holds any."""


class BadValueError(Error, ValueError):
    pass


class BadTypeError(Error, TypeError):
    pass


class BadIndexError(Error, IndexError):
    pass


class OutOfMemoryError(Error, MemoryError):
    pass


class DeviceError(Error, RuntimeError):
    pass
