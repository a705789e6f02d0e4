"""Pickles. One holds a version, the name of what made the object, and that call's arguments.

Stored pickles name `restore`, so it stays in this module for good.
"""

import importlib
from typing import Any

from ._errors import BadValueError

VERSION = 1


def pickled(maker: str, results: str = "numpy", **arguments: Any) -> Any:
    return restore, (VERSION, maker, results, arguments)


def restore(version: int, *contents: Any) -> Any:
    if version != VERSION:
        raise BadValueError(f"this pickle has version {version}, which needs a later rowcl")
    maker, results, arguments = contents
    made = getattr(importlib.import_module("rowcl"), maker)(**arguments)
    if results != "numpy":
        made._kind = results
    if results == "tensor":
        importlib.import_module("torch")
    return made
