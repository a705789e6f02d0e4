"""Holds `rowcl.torch_scatter` to the package whose names it has. Run it by `make torch-scatter`.

That package needs an older PyTorch than rowcl does, so one Python records its results, and another
compares them.
"""

import importlib
import inspect
import itertools
import sys
from collections.abc import Iterator
from typing import Any

import torch

RANDOM = torch.Generator().manual_seed(0)


def cases(name: str, takes: Any) -> Iterator[tuple[torch.Tensor, torch.Tensor, dict[str, Any]]]:
    """A source, an index and the other arguments."""
    is_float = name.split("_")[-1] in ("std", "logsumexp", "softmax")
    reductions = ["sum", "mean", "min", "max"] if "reduce" in takes else [None]
    for dtype, dim, rank, reduce, room in itertools.product(
        [torch.float64, torch.int64][: 2 - is_float],
        range(3),
        range(1, 4),
        reductions,
        ("", "dim_size", "out"),
    ):
        if (room and room not in takes) or (1 < rank <= dim if "dim" in takes else rank != dim + 1):
            continue
        src = (torch.randperm(60, generator=RANDOM) - 30).reshape(3, 5, 4).to(dtype)
        # Its product has no gradient for a term that is zero.
        src += src == 0 if name == "scatter_mul" else 0
        src, length = (src / 7 if dtype.is_floating_point else src), src.shape[dim]
        shape = [length] if rank == 1 else list(src.shape[:rank])
        count = 9 if name.startswith("gather") else 6
        if name.endswith("csr"):
            shape[-1], highest = (
                (length + 1, count) if name.startswith("gather") else (count + 1, length)
            )
            index = torch.randint(highest + 1, shape, generator=RANDOM).sort().values
            index[..., 0], index[..., -1] = 0, highest
        else:
            shape[-1], highest = (count, length) if name.startswith("gather") else (shape[-1], 4)
            index = torch.randint(highest, shape, generator=RANDOM)
            index = index.sort().values if name.endswith("coo") else index
        rest: dict[str, Any] = {
            "dim": dim,
            "reduce": reduce,
            "dim_size": count if room == "dim_size" else None,
        }
        if room == "out":
            start = 0 if name == "scatter_std" else 2.5 if dtype.is_floating_point else 31
            rest["out"] = src.new_full((*src.shape[:dim], count, *src.shape[dim + 1 :]), start)
        yield src, index, {key: value for key, value in rest.items() if key in takes}


def run(function: Any, src: torch.Tensor, index: torch.Tensor, rest: dict[str, Any]) -> list[Any]:
    src = src.clone().requires_grad_(src.is_floating_point() and "out" not in rest)
    before = rest.get("out")
    rest = {key: value.clone() if key == "out" else value for key, value in rest.items()}
    result = function(src, index, **rest)
    results = [*result] if isinstance(result, tuple) else [result]
    gradients = torch.autograd.grad(results[0].sin().sum(), src) if src.requires_grad else ()
    if function.__name__.endswith(("min_coo", "max_coo")) and "out" in rest:
        # Where `out` wins, its index is left over from another segment.
        results[1] = results[1].masked_fill(results[0] == before, -1)
    if function.__name__.endswith("logsumexp") and "out" in rest:
        # It gives 0 for an empty group, and loses what `out` held.
        results[0] = results[0].masked_fill(results[0] == before, 0)
    if function.__name__.endswith(("std", "logsumexp")):
        # It leaves a step on the way in `out`.
        rest.pop("out", None)
    # Its std has no gradient for a group of one term, which is 0 here.
    return [*results, *(each.nan_to_num() for each in gradients), rest.get("out")]


def defaults(function: Any) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters
    return {name: repr(each.default) for name, each in parameters.items()}


def record(path: str) -> None:
    package, answers = importlib.import_module("torch_scatter"), {}
    for name in sorted(set(package.__all__) - {"torch_scatter", "__version__"}):
        function = getattr(package, name)
        takes = defaults(function)
        answers[name] = takes, [(case, run(function, *case)) for case in cases(name, takes)]
    torch.save(answers, path)


def compare(path: str) -> bool:
    module, failures, count = importlib.import_module("rowcl.torch_scatter"), [], 0
    for name, (takes, answers) in torch.load(path).items():
        function = getattr(module, name)
        failures += [f"{name}: its signature"] * ([*defaults(function).items()] != [*takes.items()])
        for case, wanted in answers:
            count += 1
            try:
                torch.testing.assert_close(run(function, *case), wanted, rtol=1e-5, atol=1e-5)
            except AssertionError as difference:
                settings = {key: "..." if key == "out" else each for key, each in case[2].items()}
                failures.append(
                    f"{name}, {case[0].dtype}, {case[1].shape}, {settings}: {difference}"
                )
    print(*failures, f"{len(failures)} of {count} cases differ", sep="\n")
    return bool(failures) or not count


if __name__ == "__main__":
    sys.exit({"record": record, "compare": compare}[sys.argv[1]](sys.argv[2]))
