from collections.abc import Mapping
from typing import Any

def set_up(
    dtype_codes: Mapping[Any, int], bad_value: type[Exception], dtype: str, descriptor: str, /
) -> None:
    """The last two name the attributes that hold an array's type and a DeviceArray's descriptor."""

def call(function: int, /, *arguments: object) -> int:
    """Calls the function at this address, and gives its status.

    None is NULL, `bytes` a pointer to them, an array its descriptor, and one list of arrays theirs.
    """
