"""The torch_scatter package, with its modules, signatures and conventions, on rowcl.

Every function can be scripted. To stand in for that package, put this one in `sys.modules` under
its name. The modules here are then imported a second time, so their imports are absolute.
"""

import sys
import types

from rowcl.torch_scatter.composite.logsumexp import scatter_logsumexp
from rowcl.torch_scatter.composite.softmax import scatter_log_softmax, scatter_softmax
from rowcl.torch_scatter.composite.std import scatter_std
from rowcl.torch_scatter.scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_sum,
)
from rowcl.torch_scatter.segment_coo import (
    gather_coo,
    segment_add_coo,
    segment_coo,
    segment_max_coo,
    segment_mean_coo,
    segment_min_coo,
    segment_sum_coo,
)
from rowcl.torch_scatter.segment_csr import (
    gather_csr,
    segment_add_csr,
    segment_csr,
    segment_max_csr,
    segment_mean_csr,
    segment_min_csr,
    segment_sum_csr,
)
from rowcl.torch_scatter.utils import broadcast

# That of the package which this stands in for.
__version__ = "2.1.2"

__all__ = [
    "broadcast",
    "gather_coo",
    "gather_csr",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_coo",
    "segment_csr",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_sum_coo",
    "segment_sum_csr",
]


class _Package(types.ModuleType):
    def __setattr__(self, name: str, value: object) -> None:
        # Three functions have their module's name, and importing that again must not replace them.
        if not (name in __all__ and isinstance(value, types.ModuleType)):
            super().__setattr__(name, value)


sys.modules[__name__].__class__ = _Package
