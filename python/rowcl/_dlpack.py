"""Other libraries' CPU tensors as NumPy arrays. NumPy's own importer refuses bfloat16."""

import ctypes
import sys
import types
from typing import Any

import numpy as np

from ._dtypes import BFLOAT16, HostArray
from ._errors import BadTypeError, BadValueError

_HOST_DEVICES = (1, 3, 11)  # kDLCPU, and memory pinned by CUDA or ROCm
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}
_BFLOAT = 4


class _Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device", ctypes.c_int32 * 2),
        ("ndim", ctypes.c_int32),
        ("code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_Tensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_torch_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def _elsewhere(name: str, value: Any) -> BadValueError:
    return BadValueError(
        f"{name} is on device {getattr(value, 'device', 'other than the CPU')}, whose memory "
        "OpenCL cannot use; move it to the CPU first"
    )


def from_torch(name: str, tensor: Any, *, written: bool, has_gradient: bool) -> HostArray:
    if not tensor.is_cpu:
        raise _elsewhere(name, tensor)
    if tensor.requires_grad:
        if has_gradient and sys.modules["torch"].is_grad_enabled():
            raise BadValueError(
                f"{name} requires a gradient, which this call would lose; use rowcl.torch, "
                f"{name}.detach() or torch.no_grad()"
            )
        tensor = tensor.detach()
    if tensor.is_conj() or tensor.is_neg():
        if written:
            raise BadValueError(f"{name} is written, but is a lazily conjugated or negated view")
        tensor = tensor.resolve_conj().resolve_neg()
    return _view(name, tensor, writable=True)


def from_dlpack(name: str, value: Any) -> HostArray:
    if value.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise _elsewhere(name, value)
    # This version of the protocol does not say whether an array may be changed.
    return _view(name, value, writable=False)


def _view(name: str, value: Any, *, writable: bool) -> HostArray:
    try:
        capsule = value.__dlpack__()
    except (BufferError, RuntimeError) as cause:
        raise BadTypeError(f"{name} cannot be shared through DLPack: {cause}") from cause
    tensor = _open_capsule(capsule, b"dltensor").contents
    size, kind = tensor.bits // 8, "u" if tensor.code == _BFLOAT else _KINDS.get(tensor.code)
    if kind is None or tensor.lanes != 1 or size < (8 if kind == "c" else 1):
        raise BadTypeError(f"{name} has type {value.dtype}, which rowcl does not take")
    shape, typestr = tuple(tensor.shape[: tensor.ndim]), f"={kind}{size}"
    interface = {"version": 3, "shape": shape, "typestr": typestr}
    interface["data"] = (tensor.data + tensor.byte_offset, not writable)
    if tensor.strides:
        interface["strides"] = tuple([size * stride for stride in tensor.strides[: tensor.ndim]])
    # The array keeps the capsule, which frees the tensor when it goes.
    owner = types.SimpleNamespace(__array_interface__=interface, capsule=capsule)
    array = np.empty(shape, typestr) if 0 in shape else np.asarray(owner)
    return array.view(BFLOAT16) if tensor.code == _BFLOAT else array
