"""The logarithm of the sum of the exponentials of each group."""

from torch import Tensor

from rowcl._torch_scatter import run


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """`eps` is not needed, and not used."""
    return run("scatter_logsumexp", src, index, dim, out, dim_size, "")[0]
