"""The survey: jobs that are drawn from a seed, so that nobody can tune for them one at a time.

Each has a kind, a type, a width, a mean number of terms in a group, and a size. Ranges are uniform
in the logarithm. Every side allocates its result.
"""

import dataclasses
import functools
import importlib
import math
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import rowcl
from job import Bench, Job, Run

warnings.filterwarnings("ignore", "index_reduce.. is in beta")

JOBS = 160
TYPES = {"f32": torch.float32, "f64": torch.float64, "bf16": torch.bfloat16, "i64": torch.int64}
# Of the largest result. PyTorch's bf16 sums round at every term, so results are checked in f64.
TOLERANCES = {"f32": 1e-5, "f64": 1e-12, "bf16": 1e-2, "i64": 0}


@dataclasses.dataclass
class Draw:
    """The choices of one job, and its data."""

    random: np.random.Generator
    type_name: str
    width: int
    terms_per_group: int
    input_bytes: int

    @property
    def dtype(self) -> torch.dtype:
        return TYPES[self.type_name]

    @property
    def rows(self) -> int:
        return max(self.input_bytes // (self.width * self.dtype.itemsize), 2)

    @property
    def groups(self) -> int:
        return max(self.rows // self.terms_per_group, 1)

    @property
    def lowest(self) -> Any:
        return -math.inf if self.dtype.is_floating_point else torch.iinfo(self.dtype).min

    def numbers(self, *shape: int) -> torch.Tensor:
        values = torch.from_numpy(self.random.standard_normal(shape))
        return (values if self.dtype.is_floating_point else 1e6 * values).to(self.dtype)

    def matrix(self) -> torch.Tensor:
        """With one axis if it has one column."""
        return self.numbers(self.rows, self.width).squeeze(1)

    def index(self, height: int) -> torch.Tensor:
        return torch.from_numpy(self.random.integers(height, size=self.rows))

    def mask(self) -> torch.Tensor:
        return torch.from_numpy(self.random.random(self.rows) < 0.5)

    def offsets(self) -> torch.Tensor:
        cuts = np.sort(self.random.integers(self.rows + 1, size=self.groups - 1))
        return torch.from_numpy(np.r_[0, cuts, self.rows])

    def ours(self, *tensors: torch.Tensor) -> list[Any]:
        """NumPy has no bf16, so those jobs give rowcl tensors."""
        return [each if self.type_name == "bf16" else each.numpy() for each in tensors]

    def loops(self, name: str, allocate: Callable[[Any], Any], *inputs: Any) -> dict[str, Run]:
        """Numba's rivals. `allocate` takes NumPy's type, and gives one array or a tuple."""
        if self.type_name == "bf16":
            return {}
        loops = importlib.import_module("survey_loops")
        loop = getattr(loops, name + "_1d" * (self.width == 1))
        dtype = torch.empty(0, dtype=self.dtype).numpy().dtype
        arrays = [each.numpy() if torch.is_tensor(each) else dtype.type(each) for each in inputs]

        def run(version: Any) -> Any:
            out = allocate(dtype)
            if type(out) is tuple:
                version(*out, *arrays)
                return out[0]
            count = version(out, *arrays)
            return out if count is None else out[:count]

        versions = importlib.import_module("compiled").versions(loop)
        return {kind: functools.partial(run, version) for kind, version in versions.items()}


@dataclasses.dataclass
class Sides:
    ours: Run
    peers: dict[str, Run]
    exact: Run | None = None
    """The right result, if the first peer's is too far from it."""
    detail: str = ""


def between(random: np.random.Generator, least: float, most: float) -> int:
    return round(math.exp(random.uniform(math.log(least), math.log(most))))


def _wide(x: torch.Tensor) -> torch.Tensor:
    return x.double() if x.is_floating_point() else x


def _by_row(index: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return index.view(-1, *[1] * (x.dim() - 1))


def gather(draw: Draw) -> Sides:
    x, index = draw.matrix(), draw.index(draw.rows)
    shape = tuple(x.shape)
    peers: dict[str, Run] = {"index_select": lambda: x.index_select(0, index)}
    peers |= draw.loops("gather", lambda dtype: np.empty(shape, dtype), x, index)
    return Sides(functools.partial(rowcl.gather_rows, *draw.ours(x, index)), peers)


def where(draw: Draw) -> Sides:
    a, b, mask = draw.matrix(), draw.matrix(), draw.mask()
    shape, by_row = tuple(a.shape), _by_row(mask, a)
    peers: dict[str, Run] = {"torch.where": lambda: torch.where(by_row, a, b)}
    peers |= draw.loops("where", lambda dtype: np.empty(shape, dtype), mask, a, b)
    return Sides(functools.partial(rowcl.where, *draw.ours(by_row, a, b)), peers)


def compress(draw: Draw) -> Sides:
    x, mask = draw.matrix(), draw.mask()
    flags, row = mask.numpy(), tuple(x.shape[1:])
    peers: dict[str, Run] = {
        "x[mask]": lambda: x[mask],
        "index_select": lambda: x.index_select(0, mask.nonzero().view(-1)),
    }
    peers |= draw.loops(
        "compress", lambda dtype: np.empty((np.count_nonzero(flags) + 1, *row), dtype), mask, x
    )
    own_mask, own_x = draw.ours(mask, x)
    return Sides(functools.partial(rowcl.compress, own_mask, own_x, axis=0), peers)


def top_k(draw: Draw) -> Sides:
    draw.width = between(draw.random, 8, 4096)
    k = between(draw.random, 1, min(64, draw.width))
    x = draw.matrix()
    shape = draw.rows, k
    (own,) = draw.ours(x)
    peers: dict[str, Run] = {"topk": lambda: x.topk(k)[0]}
    peers |= draw.loops(
        "top_k", lambda dtype: (np.empty(shape, dtype), np.empty(shape, "i8")), x, draw.lowest
    )
    return Sides(lambda: rowcl.top_k(own, k)[0], peers, detail=f"k {k}")


def _reduced(op: str, x: torch.Tensor, ids: torch.Tensor, count: int, start: Any) -> torch.Tensor:
    out = x.new_full((count, *x.shape[1:]), start)
    spread = _by_row(ids, x).expand_as(x)
    return out.scatter_reduce_(
        0, spread, x, "amax" if op == "max" else op, include_self=op != "mean"
    )


def by_id(op: str, draw: Draw) -> Sides:
    x, count = draw.matrix(), draw.groups
    ids, shape = draw.index(count), (count, *x.shape[1:])
    start = draw.lowest if op == "max" else 0

    def added() -> torch.Tensor:
        sums = x.new_zeros(shape).index_add_(0, ids, x)
        if op == "mean":
            sums /= _by_row(torch.bincount(ids, minlength=count).clamp_(min=1), x)
        return sums

    peers: dict[str, Run] = {"scatter_reduce_": lambda: _reduced(op, x, ids, count, start)}
    if op == "max":
        peers["index_reduce_"] = lambda: x.new_full(shape, start).index_reduce_(0, ids, x, "amax")
        peers |= draw.loops("group_max", lambda dtype: np.full(shape, start, dtype), x, ids)
    else:
        peers["index_add_"] = added
        counts = [torch.empty(count, dtype=torch.int32)] * (op == "mean")
        peers |= draw.loops(f"group_{op}", lambda dtype: np.zeros(shape, dtype), x, ids, *counts)
    own_x, own_ids = draw.ours(x, ids)
    ours = functools.partial(rowcl.group_reduce, own_x, own_ids, op, count=count)
    return Sides(ours, peers, lambda: _reduced(op, _wide(x), ids, count, start))


def segments(op: str, draw: Draw) -> Sides:
    x, offsets, count = draw.matrix(), draw.offsets(), draw.groups
    ids = torch.repeat_interleave(offsets.diff())
    start, shape = draw.lowest if op == "max" else 0, (count, *x.shape[1:])
    peers: dict[str, Run] = {"scatter_reduce_": lambda: _reduced(op, x, ids, count, start)}
    if x.is_floating_point():
        peers["segment_reduce"] = lambda: torch.segment_reduce(x, op, offsets=offsets, unsafe=True)
    if x.is_floating_point() and op == "sum":
        each, table = torch.arange(len(x)), x.view(len(x), -1)
        peers["embedding_bag"] = lambda: functional.embedding_bag(
            each, table, offsets, mode="sum", include_last_offset=True
        ).view(shape)
    lowest = [start] * (op == "max")
    peers |= draw.loops(f"segment_{op}", lambda dtype: np.empty(shape, dtype), x, offsets, *lowest)
    own_x, starts, ends = draw.ours(x, offsets[:-1], offsets[1:])
    ours = functools.partial(rowcl.span_reduce, own_x, starts, ends, op)
    return Sides(ours, peers, lambda: _reduced(op, _wide(x), ids, count, start))


def bags(draw: Draw) -> Sides:
    x, offsets, index = draw.matrix(), draw.offsets(), draw.index(draw.rows)
    weights, shape = draw.numbers(draw.rows), (draw.groups, *x.shape[1:])

    def bagged(table: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        return functional.embedding_bag(
            index, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True
        ).view(shape)

    table = x.view(len(x), -1)
    peers: dict[str, Run] = {"embedding_bag": lambda: bagged(table, weights)}
    peers |= draw.loops("bags", lambda dtype: np.empty(shape, dtype), x, offsets, index, weights)
    *spans, rows, factors = draw.ours(x, offsets[:-1], offsets[1:], index, weights)
    ours = functools.partial(rowcl.span_reduce, *spans, index=rows, weights=factors)
    return Sides(ours, peers, lambda: bagged(table.double(), weights.double()))


def heads(draw: Draw) -> Sides:
    draw.width = 8 * between(draw.random, 1, 32)
    divisors = [each for each in range(2, 17) if draw.width % each == 0]
    by_feature = draw.random.random() < 0.25
    number = draw.width if by_feature else int(draw.random.choice(divisors))
    row = (number,) if number == draw.width else (number, draw.width // number)
    x, weights = draw.numbers(draw.rows, *row), draw.numbers(draw.rows, number)
    sources, targets, shape = draw.index(draw.rows), draw.index(draw.groups), (draw.groups, *row)

    def passed(x: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        messages = x.index_select(0, sources).mul_(weights.view(-1, number, *[1] * (len(row) - 1)))
        return x.new_zeros(shape).index_add_(0, targets, messages)

    own_x, own_weights, own_sources, own_targets = draw.ours(x, weights, sources, targets)
    ids, index = rowcl.Groups(own_targets, draw.groups), rowcl.Groups(own_sources, draw.rows)
    order, offsets = torch.as_tensor(ids.order), torch.as_tensor(ids.offsets)
    peers: dict[str, Run] = {"index_add_": lambda: passed(x, weights)}
    peers |= draw.loops(
        "features" if len(row) == 1 else "heads",
        lambda dtype: np.empty(shape, dtype),
        *(x, offsets, order, sources[order], weights),
    )
    ours = functools.partial(rowcl.group_reduce, own_x, ids, index=index, weights=own_weights)
    return Sides(ours, peers, lambda: passed(x.double(), weights.double()), f"{number} heads")


# With whether the kind takes integers.
KINDS: dict[str, tuple[Callable[[Draw], Sides], bool]] = {
    "gather": (gather, True),
    "where": (where, True),
    "compress": (compress, True),
    "top_k": (top_k, True),
    "group sum": (functools.partial(by_id, "sum"), True),
    "group max": (functools.partial(by_id, "max"), True),
    "group mean": (functools.partial(by_id, "mean"), False),
    "segment sum": (functools.partial(segments, "sum"), True),
    "segment max": (functools.partial(segments, "max"), True),
    "bags": (bags, False),
    "heads": (heads, False),
}


def _is_right(draw: Draw, sides: Sides) -> bool:
    """Checks Numba's results too, so that no rival wins by doing less."""
    wanted = _wide((sides.exact or next(iter(sides.peers.values())))())
    largest = float(wanted.nan_to_num(0, 0, 0).abs().max()) if wanted.numel() else 0
    loops = [run for name, run in sides.peers.items() if name.startswith("Numba")]
    return all(
        torch.allclose(
            _wide(torch.as_tensor(run())), wanted, 0, TOLERANCES[draw.type_name] * largest
        )
        for run in (sides.ours, *loops)
    )


def _width_class(width: int) -> str:
    return "one column" if width == 1 else "2 to 15 columns" if width < 16 else "16 columns or more"


def survey(bench: Bench) -> Iterator[Job]:
    for number in range(JOBS if not bench.on_device else 0):
        random = np.random.default_rng([bench.seed, number])
        kind = str(random.choice(list(KINDS)))
        make, takes_integers = KINDS[kind]
        type_name = str(random.choice(list(TYPES)[: 3 + takes_integers]))
        width = 1 if random.random() < 0.25 else between(random, 2, 512)
        size = between(random, 128 << 10, 32 << 20)
        draw = Draw(random, type_name, width, between(random, 2, 1000), size)
        sides = make(draw)
        details = [f"{draw.rows} x {draw.width}", sides.detail]
        if sides.exact:
            details.append(f"{draw.groups} groups")
        yield Job(
            ", ".join([f"survey: {kind}", type_name, *filter(None, details)]),
            sides.ours,
            sides.peers,
            functools.partial(_is_right, draw, sides),
            classes=(kind, type_name, _width_class(draw.width)),
        )
