"""Reductions and gathers by the offsets of segments."""

from torch import Tensor

from rowcl._torch_scatter import run


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    return run("segment_csr", src, indptr, 0, out, None, reduce)[0]


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return run("segment_sum_csr", src, indptr, 0, out, None, "sum")[0]


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return run("segment_add_csr", src, indptr, 0, out, None, "add")[0]


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    return run("segment_mean_csr", src, indptr, 0, out, None, "mean")[0]


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    values, positions = run("segment_min_csr", src, indptr, 0, out, None, "min")
    return values, positions


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    values, positions = run("segment_max_csr", src, indptr, 0, out, None, "max")
    return values, positions


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Rows that no segment has are 0, or stay as they are in `out`."""
    return run("gather_csr", src, indptr, 0, out, None, "")[0]
