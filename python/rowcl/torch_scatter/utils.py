"""How an index lines up with its source."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` in the shape of `other`. One axis lies along `dim`, and more are the leading ones."""
    before = dim % other.dim() if src.dim() == 1 else 0
    after = other.dim() - before - src.dim()
    return src.reshape([1] * before + list(src.shape) + [1] * after).expand(other.shape)
