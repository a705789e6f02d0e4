"""CUDA arrays as other libraries offer them, made with NVIDIA's own bindings."""

import ctypes as c

import numpy as np
from cuda.bindings import driver

from cuda_controls import Managed, Tensor, stand_in


def cu(function, *arguments):
    code, *results = getattr(driver, f"cu{function}")(*arguments)
    assert code == 0, f"{function}: {code}"
    return results[0] if results else None


def enter(card):
    cu("Init", 0)
    cu("CtxPushCurrent", cu("DevicePrimaryCtxRetain", card))


def new_stream():
    return int(cu("StreamCreate", 1))


class Graph:
    """Captures what `with` encloses, in the mode that forbids the most."""

    def __init__(self, stream):
        self.stream = stream

    def __enter__(self):
        mode = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL
        cu("StreamBeginCapture", self.stream, mode)
        return self

    def __exit__(self, *_):
        self.graph = cu("GraphInstantiate", cu("StreamEndCapture", self.stream), 0)

    def replay(self):
        cu("GraphLaunch", self.graph, self.stream)


def allocate(size):
    """As PyTorch's allocator, it works during a capture. It is not counted as an allocation."""
    relaxed = c.c_int(2)
    exchange = c.CDLL("libcuda.so.1").cuThreadExchangeStreamCaptureMode
    exchange(c.byref(relaxed))
    try:
        address = int(cu("MemAlloc", max(size, 1)))
    finally:
        exchange(c.byref(relaxed))
    stand_in.allocations -= 1
    return address


def download(address, like, stream):
    host = np.empty_like(like)
    cu("MemcpyDtoHAsync", host, address, host.nbytes, stream)
    cu("StreamSynchronize", stream)
    return host


class Memory:
    """Its upload is still pending on `stream`."""

    # The stand-in reads them only when something waits, which may be after their array has gone.
    uploads = []  # noqa: RUF012

    def __init__(self, values, stream, card=0, is_filled=True):
        self.host, self.stream, self.card = np.asarray(values), stream, card
        self.address, self.ndim = allocate(self.host.nbytes), self.host.ndim
        if is_filled:
            self.write(values)

    def write(self, values):
        self.uploads.append(np.array(values, self.host.dtype, order="C"))
        cu(
            "MemcpyHtoDAsync",
            self.address,
            self.uploads[-1].ctypes.data,
            self.host.nbytes,
            self.stream,
        )

    def numpy(self):
        return download(self.address, self.host, self.stream)

    def read(self):
        return self.numpy().tolist()


class WithInterface(Memory):
    """As CuPy and Numba."""

    def __init__(self, values, stream, card=0, **changes):
        super().__init__(values, stream, card)
        self.__cuda_array_interface__ = {
            "version": 3,
            "shape": self.host.shape,
            "typestr": self.host.dtype.str,
            "data": (self.address, False),
            "stream": stream,
        } | changes


def _callback(*parameters):
    return c.PYFUNCTYPE(c.c_int, *parameters)


KINDS = {"i": 0, "u": 1, "f": 2, "b": 6}


def _described(array):
    host = array.host
    kind = KINDS[host.dtype.kind], 8 * host.itemsize, 1
    return Tensor(array.address, (2, array.card), host.ndim, *kind, array.shape)


@_callback(c.c_void_p)
def _delete(managed):
    del WithTable.lent[managed]
    return 0


@_callback(c.POINTER(Tensor), c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p)
def _allocate(wanted, result, *_):
    if WithTable.allocations_left == 0:
        return -1
    WithTable.allocations_left -= 1
    like = wanted[0]
    kind = next(kind for kind, code in KINDS.items() if code == like.code)
    host = np.empty(like.shape[: like.rank], f"{kind}{like.bits // 8}")
    made = WithTable(host, WithTable.current, like.device[1], False)
    managed = Managed((1, 0), None, c.cast(_delete, c.c_void_p), 0, _described(made))
    result[0] = c.addressof(managed)
    WithTable.lent[result[0]] = managed, made
    return 0


@_callback(c.c_void_p, c.POINTER(c.c_void_p))
def _adopt(managed, result):
    _, made = WithTable.lent.pop(managed)
    c.pythonapi.Py_IncRef(c.py_object(made))
    result[0] = id(made)
    return 0


@_callback(c.py_object, c.POINTER(Tensor))
def _describe(array, described):
    described[0] = _described(array)
    return 0


@_callback(c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
def _current_stream(_kind, _card, stream):
    stream[0] = WithTable.current
    return 0


_FUNCTIONS = [
    c.cast(each, c.c_void_p) for each in (_allocate, 0, _adopt, _describe, _current_stream)
]
_TABLE, _LABEL = (c.c_void_p * 7)(1, 0, *_FUNCTIONS), b"dlpack_exchange_api"
_new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


class WithTable(Memory):
    """As PyTorch, whose current stream changes between calls."""

    __dlpack_c_exchange_api__ = _new_capsule(_TABLE, _LABEL, None)
    current = 0
    # What its allocator has given out, and has not got back or made an array of.
    lent = {}  # noqa: RUF012
    allocations_left = -1

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.shape = self.host.ctypes.shape_as(c.c_int64)
