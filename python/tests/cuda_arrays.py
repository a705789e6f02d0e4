"""CUDA arrays as other libraries offer them, made with NVIDIA's own bindings."""

import ctypes as c

import numpy as np
from cuda.bindings import driver


def cu(function, *arguments):
    code, *results = getattr(driver, f"cu{function}")(*arguments)
    assert code == 0, f"{function}: {code}"
    return results[0] if results else None


def enter(card):
    cu("Init", 0)
    cu("CtxPushCurrent", cu("DevicePrimaryCtxRetain", card))


def new_stream():
    return int(cu("StreamCreate", 1))


def pending():
    """The stand-in's commands that have not run."""
    return (c.c_int64 * 5).in_dll(c.CDLL("libcuda.so.1"), "stand_in")[4]


def download(address, like, stream):
    host = np.empty_like(like)
    cu("MemcpyDtoHAsync", host, address, host.nbytes, stream)
    cu("StreamSynchronize", stream)
    return host


class Memory:
    """Its upload is still pending on `stream`."""

    def __init__(self, values, stream, card=0):
        self.host, self.stream, self.card = np.array(values), stream, card
        self.address = int(cu("MemAlloc", max(self.host.nbytes, 1)))
        cu("MemcpyHtoDAsync", self.address, self.host, self.host.nbytes, stream)

    def read(self):
        return download(self.address, self.host, self.stream).tolist()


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


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("rank", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("offset", c.c_uint64),
    )


def _callback(*parameters):
    return c.PYFUNCTYPE(c.c_int, *parameters)


@_callback(c.POINTER(Tensor), c.POINTER(c.c_void_p), c.c_void_p, c.c_void_p)
def _allocate(wanted, managed, *_):
    like = wanted[0]
    dtype = f"{'iuf'[like.code]}{like.bits // 8}"
    made = WithTable(np.zeros(like.shape[: like.rank], dtype), WithTable.current, like.device[1])
    c.pythonapi.Py_IncRef(c.py_object(made))
    managed[0] = id(made)
    return 0


@_callback(c.c_void_p, c.POINTER(c.c_void_p))
def _adopt(managed, made):
    made[0] = managed
    return 0


@_callback(c.py_object, c.POINTER(Tensor))
def _describe(array, described):
    host = array.host
    kind = "iuf".index(host.dtype.kind), 8 * host.itemsize, 1
    described[0] = Tensor(array.address, (2, array.card), host.ndim, *kind, array.shape)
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

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.shape = self.host.ctypes.shape_as(c.c_int64)
