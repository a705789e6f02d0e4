"""Other libraries' CPU tensors as NumPy arrays. NumPy's own importer refuses bfloat16."""

import ctypes
import functools
import sys
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from ._dtypes import BFLOAT16, DType, HostArray, is_supported
from ._errors import BadTypeError, BadValueError

_HOST_DEVICES = (1, 3, 11)  # kDLCPU, and memory pinned by CUDA or ROCm
_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex"}
_BOOL = 6
_READ_ONLY_OR_COPIED = 3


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


class _Versioned(ctypes.Structure):
    _fields_ = (
        ("version", ctypes.c_uint32 * 2),
        ("manager", ctypes.c_void_p * 2),
        ("flags", ctypes.c_uint64),
        ("tensor", _Tensor),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def is_torch_tensor(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))


def is_opencl_array(value: object) -> bool:
    return isinstance(value, getattr(sys.modules.get("pyopencl.array"), "Array", ()))


def _elsewhere(name: str, value: Any) -> BadValueError:
    return BadValueError(
        f"{name} is on device {getattr(value, 'device', 'other than the CPU')}, whose memory "
        "OpenCL cannot use; move it to the CPU first"
    )


@functools.cache
def _dtype_named(name: object) -> DType | None:
    """`name` may also be one of PyTorch's types."""
    try:
        short = str(name).removeprefix("torch.")
        dtype = BFLOAT16 if short == "bfloat16" else np.dtype(short)
    except TypeError:
        return None
    return dtype if is_supported(dtype) else None


def from_torch(name: str, tensor: Any, *, written: bool, has_gradient: bool) -> HostArray:
    torch = sys.modules["torch"]
    if not tensor.is_cpu:
        raise _elsewhere(name, tensor)
    if torch.jit.is_tracing():
        raise BadValueError("torch.jit.trace cannot record rowcl, and would keep only this result")
    tracer = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if tracer and tracer.get_proxy_mode():
        raise BadValueError("make_fx cannot record rowcl's plain functions; use rowcl.torch")
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise BadTypeError(f"{name} is not a plain tensor, but a {type(tensor).__name__}")
    if has_gradient and tensor.requires_grad and torch.is_grad_enabled():
        raise BadValueError(
            f"{name} requires a gradient, which this call would lose; use rowcl.torch, "
            f"{name}.detach() or torch.no_grad()"
        )
    if has_gradient and torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise BadValueError(f"{name} has a tangent, which this call would lose; use rowcl.torch")
    if tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor():
        if written:
            raise BadValueError(f"{name} is written, but its values are only worked out on demand")
        tensor = tensor.detach().resolve_conj().resolve_neg().clone()
    try:
        address, shape, strides = tensor.data_ptr(), tuple(tensor.shape), tensor.stride()
        last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        needed = (tensor.storage_offset() + last + 1) * tensor.element_size()
        if tensor.numel() and (not address or tensor.untyped_storage().nbytes() < needed):
            raise RuntimeError("it has no memory, or too little")
    except RuntimeError as cause:
        raise BadTypeError(f"{name} is not a plain tensor: {cause}") from cause
    return _view(name, tensor.dtype, tensor.untyped_storage(), address, shape, strides, True)


def from_dlpack(name: str, value: Any) -> HostArray:
    if value.__dlpack_device__()[0] not in _HOST_DEVICES:
        raise _elsewhere(name, value)
    try:
        try:
            capsule = value.__dlpack__(max_version=(1, 0))
        except TypeError:
            capsule = value.__dlpack__()
    except (BufferError, RuntimeError, TypeError) as cause:
        raise BadTypeError(f"{name} cannot be shared through DLPack: {cause}") from cause
    label = _capsule_name(capsule)
    if label == b"dltensor":
        # This version of the protocol does not say whether an array may be changed.
        tensor, writable = _Tensor.from_address(_open_capsule(capsule, label)), False
    else:
        managed = _Versioned.from_address(_open_capsule(capsule, label))
        if managed.version[0] != 1:
            raise BadTypeError(f"{name} comes by DLPack {managed.version[0]}, and rowcl knows 1")
        tensor, writable = managed.tensor, not managed.flags & _READ_ONLY_OR_COPIED
    kind = "bool" if tensor.code == _BOOL else f"{_KINDS.get(tensor.code, 'other')}{tensor.bits}"
    kind += f"x{tensor.lanes}" if tensor.lanes != 1 else ""
    address, shape = tensor.data + tensor.byte_offset, tuple(tensor.shape[: tensor.ndim])
    strides = tensor.strides[: tensor.ndim] if tensor.strides else None
    return _view(name, kind, capsule, address, shape, strides, writable)


def _view(
    name: str,
    kind: object,
    owner: object,
    address: int,
    shape: tuple[int, ...],
    strides: Iterable[int] | None,
    writable: bool,
) -> HostArray:
    """The array keeps `owner`, which keeps the memory."""
    dtype = _dtype_named(kind)
    if dtype is None:
        raise BadTypeError(f"{name} has type {kind}, which rowcl does not take")
    if 0 in shape:
        return np.empty(shape, dtype)
    size, typestr = dtype.itemsize, "=u2" if dtype is BFLOAT16 else dtype.str
    interface = {"version": 3, "shape": shape, "typestr": typestr, "data": (address, not writable)}
    if strides is not None:
        interface["strides"] = tuple([size * stride for stride in strides])
    array = np.asarray(types.SimpleNamespace(__array_interface__=interface, owner=owner))
    return array.view(BFLOAT16) if dtype is BFLOAT16 else array
