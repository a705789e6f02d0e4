"""Statuses as exceptions."""

from ._abi import ERRORS, library


class Error(Exception):
    """Anything that rowcl refuses. Each is also the built-in error that NumPy would raise."""


class BadValueError(Error, ValueError):
    pass


class BadTypeError(Error, TypeError):
    pass


class OpaqueTypeError(BadTypeError):
    """A type that the library lacks, but whose elements can be moved as words."""


class OpenClArrayError(BadTypeError):
    """An array of pyopencl's, which has yet to be adopted."""


class BadIndexError(Error, IndexError):
    pass


class OutOfMemoryError(Error, MemoryError):
    pass


class DeviceError(Error, RuntimeError):
    pass


_BY_STATUS: dict[int, type[Error]] = {
    ERRORS["value"]: BadValueError,
    ERRORS["capacity"]: BadValueError,
    ERRORS["type"]: BadTypeError,
    ERRORS["unsupported"]: BadTypeError,
    ERRORS["index"]: BadIndexError,
    ERRORS["memory"]: OutOfMemoryError,
}


def check(status: int) -> None:
    if status:
        raise _BY_STATUS.get(status, DeviceError)(library.rowcl_last_error().decode())
