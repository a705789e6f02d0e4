"""Pickles. One holds a version, the name of what made the object, and that call's arguments.

In version 1 an array among them is NumPy's. From version 2 on, one of numbers is a dict of its
type, shape and bytes, so that `torch.load` needs to trust nothing but `restore`.

Stored pickles name `restore`, so it stays in this module for good.
"""

import importlib
import sys
from typing import Any

import numpy as np

from ._errors import BadValueError
from ._foreign import BFLOAT16

VERSION = 2
_MAKERS = "Groups", "RowPlan", "Sampler", "to_device"


def _packed(value: Any) -> Any:
    if not isinstance(value, np.ndarray) or not (
        value.dtype.kind in "biufc" or value.dtype == BFLOAT16
    ):
        return value
    name = "bfloat16" if value.dtype == BFLOAT16 else value.dtype.str
    return {"dtype": name, "shape": value.shape, "bytes": value.tobytes()}


def _unpacked(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    dtype = BFLOAT16 if value["dtype"] == "bfloat16" else np.dtype(value["dtype"])
    return np.frombuffer(value["bytes"], dtype).reshape(value["shape"])


def pickled(maker: str, results: str = "numpy", **arguments: Any) -> Any:
    packed = {name: _packed(value) for name, value in arguments.items()}
    return restore, (VERSION, maker, results, packed)


def restore(version: int, *contents: Any) -> Any:
    if version not in (1, VERSION):
        raise BadValueError(f"this pickle has version {version}, which needs a later rowcl")
    maker, results, packed = contents
    if maker not in _MAKERS:
        raise BadValueError(f"this pickle asks for {maker!r}, which makes none of rowcl's objects")
    arguments = {name: _unpacked(value) for name, value in packed.items()}
    made = getattr(importlib.import_module("rowcl"), maker)(**arguments)
    if results != "numpy":
        made._kind = results
    if results == "tensor":
        importlib.import_module("torch")
    return made


def allow_in_checkpoints() -> None:
    """Lets `torch.load` call `restore`, if PyTorch has been imported."""
    if serialization := sys.modules.get("torch.serialization"):
        serialization.add_safe_globals([restore])
