"""What the binding needs of PyTorch. It imports this when it meets its first tensor."""

import contextlib
import ctypes
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch
import torch.utils._python_dispatch

from ._errors import BadTypeError, BadValueError, OutOfMemoryError
from ._foreign import DType, torch_name_of
from ._pickles import allow_in_checkpoints
from ._torch_storages import large_empty

if not hasattr(torch.Tensor, "__dlpack_c_exchange_api__"):
    raise BadTypeError(f"tensors need PyTorch 2.10 or later, and this is {torch.__version__}")

allow_in_checkpoints()

TENSOR, PARAMETER = torch.Tensor, torch.nn.Parameter
EXCHANGE = torch.Tensor.__dlpack_c_exchange_api__
TYPE_NAMES = {
    each: str(each).removeprefix("torch.")
    for each in vars(torch).values()
    if type(each) is torch.dtype
}
MODES, FORWARD = vars(torch.utils._python_dispatch), vars(torch.autograd.forward_ad)
is_tracing = torch._C._is_tracing
is_transforming = torch._C._are_functorch_transforms_active
is_grad_enabled = torch.is_grad_enabled
increment_version = torch.autograd.graph.increment_version

_FILE = {"darwin": "libtorch_cpu.dylib", "win32": "torch_cpu.dll"}.get(
    sys.platform, "libtorch_cpu.so"
)
_LIBRARY = ctypes.CDLL(str(Path(torch.__file__).with_name("lib") / _FILE))


def address_of(function: str) -> int | None:
    return ctypes.cast(_LIBRARY[function], ctypes.c_void_p).value


@contextlib.contextmanager
def _untraced() -> Iterator[None]:
    """Within it tensors are real, whatever is tracing."""
    without_modes = torch.utils._python_dispatch._disable_current_modes()
    with without_modes, torch._C._DisableFuncTorch():
        yield


def stand_in(dtype: torch.dtype) -> DType:
    """A NumPy record for a type that rowcl can only move."""
    return np.dtype([(str(dtype), f"V{dtype.itemsize}")])


def as_stand_in(values: Any, name: str) -> npt.NDArray[Any]:
    """Python's numbers, in the type of that name."""
    dtype = getattr(torch, name.removeprefix("torch."))
    with _untraced():
        tensor = torch.tensor(values, device="cpu").to(dtype)
        array = tensor.reshape(-1).view(torch.uint8).numpy()
    return array.view(stand_in(dtype)).reshape(tensor.shape)


def empty(
    shape: tuple[int, ...], kind: str | DType, card: int | None, is_large: bool = False
) -> torch.Tensor | None:
    """`kind` is a type's name or its stand-in. NumPy's other types have no tensor."""
    name = kind if isinstance(kind, str) else torch_name_of(kind)
    if name is None:
        return None
    dtype = getattr(torch, name.removeprefix("torch."))
    device = torch.device("cpu") if card is None else torch.device("cuda", card)
    try:
        with _untraced():
            if is_large and card is None:
                return large_empty(shape, dtype)
            return torch.empty(shape, dtype=dtype, device=device)
    except RuntimeError as cause:
        raise OutOfMemoryError(
            f"there is no memory for a result of shape {shape}, {name}: {cause}"
        ) from cause


def standing_for(groups: Any) -> torch.Tensor:
    """A real tensor of its ids, whatever is tracing. If it is on a card, so is the tensor."""
    with torch.inference_mode(False), _untraced():
        ids = groups._ids
        if isinstance(ids, np.ndarray):
            tensor = torch.from_numpy(ids)
        else:
            tensor = ids if torch.is_tensor(ids) else torch.from_dlpack(ids)  # type: ignore[attr-defined]
    vars(tensor)["_groups"] = groups
    return tensor


def expect_no_derivative(name: str, tensor: torch.Tensor) -> None:
    """For a tensor that stands where only plain numbers can."""
    if (tensor.requires_grad and is_grad_enabled()) or (
        torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None  # type: ignore[no-untyped-call]
    ):
        raise BadValueError(
            f"{name} has a tensor with a gradient or a tangent, which would be lost. Detach it, or "
            "apply it with PyTorch's own operations; for a list, pass torch.stack of it"
        )


def as_plain(name: str, tensor: torch.Tensor, is_written: bool, has_gradient: bool) -> torch.Tensor:
    """For a tensor that the binding has doubts of. Refuses it, or gives its values."""
    if not (tensor.is_cpu or (tensor.is_cuda and torch.version.cuda)):
        raise BadValueError(f"{name} is on device {tensor.device}; move it to the CPU first")
    if is_tracing():
        raise BadValueError("torch.jit.trace cannot record rowcl, and would keep only this result")
    tracer = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if tracer and tracer.get_proxy_mode():
        raise BadValueError("make_fx cannot record rowcl's plain functions; use rowcl.torch")
    # PyG's indexes add only cached facts to their values.
    geometric = sys.modules.get("torch_geometric")
    if geometric and isinstance(tensor, geometric.Index | geometric.EdgeIndex) and not is_written:
        tensor = tensor.as_tensor()
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise BadTypeError(f"{name} is not a plain tensor, but a {type(tensor).__name__}")
    if has_gradient and tensor.requires_grad and is_grad_enabled():
        raise BadValueError(
            f"{name} requires a gradient, which this call would lose; use rowcl.torch, "
            f"{name}.detach() or torch.no_grad()"
        )
    if has_gradient and FORWARD["unpack_dual"](tensor).tangent is not None:
        raise BadValueError(f"{name} has a tangent, which this call would lose; use rowcl.torch")
    if not (tensor.is_conj() or tensor.is_neg() or tensor._is_zerotensor()):
        return tensor
    if is_written:
        raise BadValueError(f"{name} is written, but its values are only worked out on demand")
    return tensor.detach().resolve_conj().resolve_neg().clone()
