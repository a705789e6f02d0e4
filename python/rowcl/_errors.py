"""What rowcl raises."""


class Error(Exception):
    """Anything that rowcl refuses. Each is also the built-in error that NumPy would raise."""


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
