"""Large results on the CPU, in storages that earlier results have finished with.

The system would hand out fresh pages for each result, and their faults cost as much as the work. So
the latest large storages are kept. One is used again when nothing else refers to it, and it is
still as PyTorch's allocator made it.
"""

import collections
import contextlib
import math
import sys

import torch

MOST_KEPT_BYTES = 256 << 20

# A thread takes a storage out while it looks at it, so that no two can claim the same one.
_kept: collections.deque[torch.UntypedStorage] = collections.deque()


def _references(holder: list[torch.UntypedStorage]) -> tuple[int, int]:
    """Those of tensors, and those of Python, to the one storage in `holder`."""
    return torch._C._storage_Use_Count(holder[0]._cdata), sys.getrefcount(holder[0])


def _new_storage(size: int) -> torch.UntypedStorage:
    return torch.empty(size, dtype=torch.uint8, device="cpu").untyped_storage()


_UNUSED = _references([_new_storage(1)])


def _take_unused(size: int) -> torch.UntypedStorage | None:
    with contextlib.suppress(IndexError):
        for _ in range(len(_kept)):
            holder = [_kept.popleft()]
            if holder[0].nbytes() != size or _references(holder) != _UNUSED:
                _kept.append(holder[0])
            elif holder[0].resizable() and not holder[0].is_shared():
                return holder[0]
    return None


def large_empty(shape: tuple[int, ...], dtype: torch.dtype) -> torch.Tensor:
    size = math.prod(shape) * dtype.itemsize
    if size > MOST_KEPT_BYTES:
        return torch.empty(shape, dtype=dtype, device="cpu")
    if (storage := _take_unused(size)) is None:
        storage = _new_storage(size)
    tensor = torch.empty(0, dtype=dtype, device="cpu").set_(storage).resize_(shape)
    _kept.append(storage)
    with contextlib.suppress(IndexError):
        while sum(each.nbytes() for each in _kept.copy()) > MOST_KEPT_BYTES:
            _kept.popleft()
    return tensor


def forget() -> None:
    _kept.clear()
