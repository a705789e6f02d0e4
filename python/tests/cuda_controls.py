"""The controls of the stand-in for NVIDIA's driver, and DLPack's structs."""

import contextlib
import ctypes as c
import re
from pathlib import Path


def _controls():
    header = (Path(__file__).parents[2] / "ctest/stand_in/stand_in.h").read_text()
    numbers = ", ".join(re.findall(r"^  int64_t (.*);", header, re.M)).split(", ")

    class StandIn(c.Structure):
        _fields_ = (*((name, c.c_int64) for name in numbers), ("fault", c.c_char * 256))

    return StandIn.in_dll(c.CDLL("libcuda.so.1"), "stand_in")


stand_in = _controls()


def pending():
    """The stand-in's commands that have not run."""
    return stand_in.pending


@contextlib.contextmanager
def counting(*names):
    """Gives a dict, which afterwards has how much those counters of the stand-in have grown."""
    before, grown = [getattr(stand_in, name) for name in names], {}
    yield grown
    grown |= {name: getattr(stand_in, name) - old for name, old in zip(names, before, strict=True)}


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


class Managed(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("owner", c.c_void_p),
        ("deleter", c.c_void_p),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )
