"""Reductions and scans as formulas that PyTorch can differentiate, for derivatives past the first.

Each span or group is written out as a run of its terms. Sums, means and variances then need only
gathers and scatters, which have every order. Any other op is a scan by doubling: in step k, each
term is joined to the one 2^k before it. Time and memory follow the total length of the runs.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._torch_rows import gather_rows, scatter_rows

Formula = Callable[[Any, Tensor, Tensor | None], Tensor]
"""Takes an operator's arguments, and what is to stand for their `x` and their `factors`."""


@dataclasses.dataclass
class Runs:
    ids: Tensor
    """The run of each term. They ascend."""
    rows: Tensor
    """The row of x that each term is."""
    places: Tensor
    """The row of the factors that each term has."""
    count: int
    ctx: int

    def only(self, kept: Tensor) -> "Runs":
        return Runs(self.ids[kept], self.rows[kept], self.places[kept], self.count, self.ctx)

    def take(self, table: Tensor, index: Tensor) -> Tensor:
        return gather_rows(table, index, 1, "error", 0, self.ctx)

    def put(self, count: int, index: Tensor, terms: Tensor, op: str = "add") -> Tensor:
        start = terms.new_full((count, *terms.shape[1:]), -math.inf if op == "max" else 0)
        return scatter_rows(start, index, terms, op, 1, "error", 0, self.ctx)

    def total(self, terms: Tensor, op: str = "add") -> Tensor:
        return self.put(self.count, self.ids, terms, op)

    def spread(self, totals: Tensor) -> Tensor:
        return self.take(totals, self.ids)

    def follows(self, distance: int, like: Tensor) -> Tensor:
        """Whether each term's run has one that far before it."""
        is_same = self.ids == self.ids.roll(distance)
        is_same = is_same & (torch.arange(len(self.ids), device=like.device) >= distance)
        return is_same.reshape(-1, *[1] * (like.ndim - 1))


def runs_of_spans(v: Any, starts: Tensor, ends: Tensor, index: Tensor | None = None) -> Runs:
    """The rows are those of x with its batch flattened."""
    device, batch, height = v.x.device, v.x.shape[: v.axis], v.x.shape[v.axis]
    spans = starts.shape[-1]
    starts, ends = (
        each.to(device).long().expand(*batch, spans).flatten() for each in (starts, ends)
    )
    lengths = (ends - starts).clamp(min=0)
    ids = torch.repeat_interleave(lengths)
    positions = torch.arange(len(ids), device=device) + (starts + lengths - lengths.cumsum(0))[ids]
    rows = positions if index is None else index.to(device).long()[positions]
    sequences = ids // max(spans, 1)
    places = sequences * (height if index is None else len(index)) + positions
    runs = Runs(ids, sequences * height + rows, places, len(starts), v.ctx)
    padding = getattr(v, "bags", None)
    return runs.only((rows >= 0) & (rows != (-1 if padding is None else padding)))


def runs_of_groups(v: Any, count: int, index: Tensor | None = None) -> Runs:
    ids, places = v.ids.to(v.x.device).long().flatten().sort(stable=True)
    rows = places if index is None else index.to(ids.device).long().flatten()[places]
    return Runs(ids, rows, places, count, v.ctx).only((ids >= 0) & (rows >= 0))


def _log_add_exp(a: Tensor, b: Tensor) -> Tensor:
    top = torch.maximum(a, b).detach()
    has_mass = top != -math.inf
    top = torch.where(has_mass, top, 0)
    mass = torch.where(has_mass, (a - top).exp() + (b - top).exp(), 1)
    return torch.where(has_mass, top + mass.log(), -math.inf)


# Each joins an earlier result to a later one.
_JOINS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sum": torch.add,
    "prod": torch.mul,
    "logsumexp": _log_add_exp,
    "max": lambda a, b: torch.where((b > a) | (b.isnan() & ~a.isnan()), b, a),
    "min": lambda a, b: torch.where((b < a) | (b.isnan() & ~a.isnan()), b, a),
    "first": lambda a, _: a,
    "last": lambda _, b: b,
}


def _terms(v: Any, runs: Runs, x: Tensor) -> tuple[Tensor, Tensor]:
    """The terms with 0 for those that are skipped, and which are not."""
    terms = runs.take(x.to(torch.promote_types(x.dtype, torch.float32)), runs.rows)
    present = ~terms.isnan() if v.nan == "skip" else torch.ones_like(terms, dtype=torch.bool)
    return torch.where(present, terms, 0), present


def _scanned(runs: Runs, op: str, terms: Tensor, present: Tensor) -> Tensor:
    distance = 1
    while (reaches := runs.follows(distance, terms)).any():
        has_earlier = reaches & present.roll(distance, 0)
        # Another run's NaN would spoil the derivative of a join, even of one that is not used.
        earlier = torch.where(has_earlier, terms.roll(distance, 0), 0)
        joined = torch.where(present, _JOINS[op](earlier, terms), earlier)
        terms = torch.where(has_earlier, joined, terms)
        present = present | has_earlier
        distance *= 2
    return terms


def _softmax_weights(runs: Runs, scores: Tensor) -> Tensor:
    top = runs.spread(runs.total(scores.detach(), "max"))
    return (scores - torch.where(top == -math.inf, 0, top)).exp()


def reduction(v: Any, runs: Runs, x: Tensor, factors: Tensor | None) -> Tensor:
    """A row for each run. The factors have the rank of x. What an empty run gives is a constant."""
    terms, present = _terms(v, runs, x)
    counts = runs.total(present.long())
    weights = present.to(terms.real.dtype)
    if factors is not None:
        factors = runs.take(
            factors.to(torch.promote_types(factors.dtype, weights.dtype)), runs.places
        )
        weights = weights * (_softmax_weights(runs, factors) if v.scored else factors)
    if v.op == "sum":
        result = runs.total(terms * weights)
    elif v.op in _JOINS:
        is_last = ~runs.follows(1, runs.ids).roll(-1)
        scanned = _scanned(runs, v.op, terms, present)
        result = runs.put(runs.count, runs.ids[is_last], scanned[is_last])
    else:
        has_weight = runs.total((weights != 0).long()) > 0
        result = runs.total(terms * weights) / torch.where(has_weight, runs.total(weights), 1)
        result = torch.where(has_weight, result, 0)
    if v.op in ("var", "std"):
        squares = runs.total((weights * (terms - runs.spread(result))).square())
        freedom = torch.where(counts > v.ddof, (counts - v.ddof).to(squares.dtype), math.nan)
        result = squares / torch.where(counts < max(v.min_count, 1), 1, freedom)
    if v.op == "std":
        result = torch.where(result == 0, 0, torch.where(result == 0, 1, result).sqrt())
    return torch.where(counts < max(v.min_count, 1), 0, result)


def scan(v: Any, runs: Runs, x: Tensor) -> Tensor:
    """It has the shape of x. What a row with no terms gets is a constant."""
    if v.reverse:
        runs = runs.only(torch.arange(len(runs.ids) - 1, -1, -1, device=x.device))
    scanned = _scanned(runs, v.op, *_terms(v, runs, x))
    if v.exclusive:
        scanned = torch.where(runs.follows(1, scanned), scanned.roll(1, 0), 0)
    return runs.put(len(x), runs.rows, scanned)


def derivatives_of_gradient(
    formula: Formula, v: Any, of: str, change: Tensor, needs: list[str]
) -> dict[str, Tensor]:
    """The backward pass of a formula's gradient for `of`, "x" or "factors"."""

    def gradient(chosen: dict[str, Tensor]) -> Any:
        values = {"x": v.x, "factors": getattr(v, "factors", None), "grad": v.grad} | chosen

        def forward(value: Tensor) -> Tensor:
            both = values | {of: value}
            return formula(v, both["x"], both["factors"]).reshape(v.grad.shape).to(v.grad.dtype)

        return torch.func.vjp(forward, values[of])[1](values["grad"])[0]

    _, backward = torch.func.vjp(gradient, {name: getattr(v, name) for name in needs})[:2]
    return backward(change)[0]  # type: ignore[no-any-return]
