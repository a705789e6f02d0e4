"""The sorted edge lists that a model keeps between its layers and its steps.

A list is known by its values, which are compared with a copy in each use. So it is found again when
a layer has made it anew, and it is never stale, however it was written to.
"""

import collections
from typing import Any

import torch

from ._rowcl import Context, Groups
from ._torch_library import is_direct

# Both ends of the edges of a few graphs, or of the relations of one.
MOST_KEPT = 16
MOST_KEPT_IDS = 1 << 26


class SortedEdges:
    def __init__(self) -> None:
        self._kept: collections.deque[tuple[Any, Groups]] = collections.deque(maxlen=MOST_KEPT)

    def __reduce__(self) -> Any:
        return SortedEdges, ()

    def groups(self, ids: torch.Tensor, count: int) -> Any:
        """`Groups` of these ids; or the ids themselves, where their values cannot be read."""
        if not is_direct(ids) or (ids.is_cuda and torch.cuda.is_current_stream_capturing()):
            return ids
        key = len(ids), count, ids.device, Context._entered()
        for other, groups in self._kept.copy():
            if other == key and torch.equal(groups._tensor, ids):
                return groups
        groups = Groups(ids, count)
        # The newest two stay whatever their size, since they are the ends of one graph's edges.
        sizes = [len(each) for _, each in self._kept.copy()]
        if len(sizes) > 1 and sum(sizes) + len(ids) > MOST_KEPT_IDS:
            self._kept = collections.deque(list(self._kept)[:1], MOST_KEPT)
        self._kept.appendleft((key, groups))
        return groups
