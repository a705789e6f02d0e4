"""Reductions and gathers along the last axis of an index."""

from torch import Tensor

from rowcl._torch_scatter import run


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    return run("segment_coo", src, index, 0, out, dim_size, reduce)[0]


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return run("segment_sum_coo", src, index, 0, out, dim_size, "sum")[0]


def segment_add_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return run("segment_add_coo", src, index, 0, out, dim_size, "add")[0]


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    return run("segment_mean_coo", src, index, 0, out, dim_size, "mean")[0]


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    values, positions = run("segment_min_coo", src, index, 0, out, dim_size, "min")
    return values, positions


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    values, positions = run("segment_max_coo", src, index, 0, out, dim_size, "max")
    return values, positions


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    return run("gather_coo", src, index, 0, out, None, "")[0]
