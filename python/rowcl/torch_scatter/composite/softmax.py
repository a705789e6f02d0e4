"""The softmax within each group."""

from torch import Tensor

from rowcl._torch_scatter import run


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    return run("scatter_softmax", src, index, dim, None, dim_size, "")[0]


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """`eps` is not needed, and not used."""
    return run("scatter_log_softmax", src, index, dim, None, dim_size, "")[0]
