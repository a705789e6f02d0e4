"""The standard deviation of each group."""

from torch import Tensor

from rowcl._torch_scatter import run


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """A group of one term gives 0."""
    return run("scatter_std", src, index, dim, out, dim_size, "unbiased" if unbiased else "")[0]
