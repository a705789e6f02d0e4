"""Holds `rowcl.torch_scatter` to the package whose names it has. Run it by `make torch-scatter`."""

import inspect
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import torch
import torch_scatter

import rowcl.torch_scatter

RANDOM = torch.Generator().manual_seed(0)


def cases(name: str) -> Iterator[tuple[torch.Tensor, torch.Tensor, dict[str, Any]]]:
    """A source, an index and the other arguments."""
    takes = inspect.signature(getattr(torch_scatter, name)).parameters
    is_float = name.split("_")[-1] in ("std", "logsumexp", "softmax")
    reductions = ["sum", "mean", "min", "max"] if "reduce" in takes else [None]
    for dtype, dim, rank, reduce, room in itertools.product(
        [torch.float64, torch.int64][: 2 - is_float], range(3), range(1, 4), reductions, ("", "dim_size", "out")
    ):
        if (room and room not in takes) or (1 < rank <= dim if "dim" in takes else rank != dim + 1):
            continue
        src = (torch.randperm(60, generator=RANDOM) - 30).reshape(3, 5, 4).to(dtype)
        src, length = (src / 7 if dtype.is_floating_point else src), src.shape[dim]
        shape = [length] if rank == 1 else list(src.shape[:rank])
        count = 9 if name.startswith("gather") else 6
        if name.endswith("csr"):
            shape[-1], highest = (length + 1, count) if name.startswith("gather") else (count + 1, length)
            index = torch.randint(highest + 1, shape, generator=RANDOM).sort().values
            index[..., 0], index[..., -1] = 0, highest
        else:
            shape[-1], highest = (count, length) if name.startswith("gather") else (shape[-1], 4)
            index = torch.randint(highest, shape, generator=RANDOM)
            index = index.sort().values if name.endswith("coo") else index
        rest: dict[str, Any] = {"dim": dim, "reduce": reduce, "dim_size": count if room == "dim_size" else None}
        if room == "out":
            start = 0 if name == "scatter_std" else 2.5 if dtype.is_floating_point else 31
            rest["out"] = src.new_full((*src.shape[:dim], count, *src.shape[dim + 1 :]), start)
        yield src, index, {key: value for key, value in rest.items() if key in takes}


def run(function: Any, src: torch.Tensor, index: torch.Tensor, rest: dict[str, Any]) -> list[Any]:
    src = src.clone().requires_grad_(src.is_floating_point() and "out" not in rest)
    rest = {key: value.clone() if key == "out" else value for key, value in rest.items()}
    result = function(src, index, **rest)
    results = [*result] if isinstance(result, tuple) else [result]
    gradients = torch.autograd.grad(results[0].sin().sum(), src) if src.requires_grad else ()
    # Its std has no gradient for a group of one term, which is 0 here.
    return [*results, *(each.nan_to_num() for each in gradients), rest.get("out")]


def main() -> int:
    names, failures, count = set(torch_scatter.__all__) - {"torch_scatter", "__version__"}, [], 0
    for name in sorted(names):
        ours, theirs = getattr(rowcl.torch_scatter, name), getattr(torch_scatter, name)
        defaults = [[(each.name, each.default) for each in inspect.signature(function).parameters.values()] for function in (ours, theirs)]
        failures += [f"{name}: its signature"] * (defaults[0] != defaults[1])
        for case in cases(name):
            count += 1
            try:
                torch.testing.assert_close(run(ours, *case), run(theirs, *case), rtol=1e-5, atol=1e-5)
            except AssertionError as difference:
                failures.append(f"{name}, {case[0].dtype}, {tuple(case[1].shape)}, {[*case[2]]}: {difference}")
    print(*failures, f"{len(failures)} of {count} cases differ", sep="\n")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
