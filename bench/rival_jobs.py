"""Thirteen jobs against Numba and `jax.jit`. Every side allocates its result."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rowcl
from job import Bench, Job, Run, same

# The floor of the geometric mean, and the shape of the data.
SIZES = {
    "16 KB": (0.6, 64, 64),
    "256 KB": (0.95, 512, 128),
    "4 MB": (1.1, 4096, 256),
    "128 MB": (1.2, 65536, 512),
}
# Their rivals may add in any order, or use a weak generator.
LOWER_FLOORS = {"1-D segments": 0.5, "scalar scatter": 0.6, "choice": 0.3}


def _loops(name: str, allocate: Callable[[], Any], *inputs: Any) -> dict[str, Run]:
    compiled = importlib.import_module("compiled")

    def run(loop: Any) -> Any:
        out = allocate()
        count = loop(out, *inputs)
        return out if count is None else out[:count]

    return {
        kind: functools.partial(run, loop)
        for kind, loop in compiled.versions(getattr(compiled, name)).items()
    }


def _jitted(function: Callable[..., Any], *inputs: Any) -> dict[str, Run]:
    jax = importlib.import_module("jax")
    compiled, placed = jax.jit(function), [jax.numpy.asarray(each) for each in inputs]
    return {"jax.jit": lambda: jax.block_until_ready(compiled(*placed))}


def _empty(*shape: int, dtype: str = "f4") -> Callable[[], Any]:
    return lambda: np.empty(shape, dtype)


def _job(name: str, ours: Run, peers: dict[str, Run], tolerance: float = 0) -> Job:
    return Job(
        name, ours, peers, lambda: all(same(ours(), peer(), tolerance) for peer in peers.values())
    )


def _edges(bench: Bench, length: int, each: int) -> tuple[Any, Any]:
    """Also gives the segment of each term."""
    edges = np.r_[0, np.sort(bench.random.integers(length, size=length // each - 1)), length]
    return edges, np.repeat(np.arange(len(edges) - 1), np.diff(edges))


def _moves(bench: Bench, a: Any) -> Iterator[Job]:
    jnp, (rows, width), flat = importlib.import_module("jax.numpy"), a.shape, a.reshape(-1)
    b, by_row, mask = bench.floats(rows, width), bench.mask(0.5, rows, 1), bench.mask(0.5, a.size)
    peers = _loops("where_rows", _empty(rows, width), by_row[:, 0].copy(), a, b) | _jitted(
        jnp.where, by_row, a, b
    )
    yield _job("where by row", lambda: rowcl.where(by_row, a, b), peers)
    sides = mask, flat, b.reshape(-1)
    yield _job(
        "where by element",
        lambda: rowcl.where(*sides),
        _loops("where_elements", _empty(a.size), *sides) | _jitted(jnp.where, *sides),
    )
    peers = _loops("select", lambda: np.empty(np.count_nonzero(mask) + 1, "f4"), flat, mask)
    yield _job(
        "masked_select",
        lambda: rowcl.masked_select(flat, mask),
        peers | {"compress": lambda: np.compress(mask, flat)},
    )
    index = bench.random.integers(rows, size=rows)
    peers = _loops("gather", _empty(rows, width), a, index) | _jitted(lambda x, i: x[i], a, index)
    yield _job(
        "gather", lambda: rowcl.gather_rows(a, index), peers | {"take": lambda: a.take(index, 0)}
    )
    for name, loop, x in (
        ("scatter-add", "scatter_rows", a),
        ("scalar scatter", "scatter_scalars", flat),
    ):
        yield _scatter(name, loop, x, bench.random.integers(len(x) // 4, size=len(x)))


def _scatter(name: str, loop: str, x: Any, index: Any) -> Job:
    jnp, shape = importlib.import_module("jax.numpy"), (len(x) // 4, *x.shape[1:])
    peers = _loops(loop, lambda: np.zeros(shape, "f4"), index, x) | _jitted(
        lambda i, x: jnp.zeros(shape).at[i].add(x), index, x
    )
    return _job(
        name, lambda: rowcl.scatter_rows(np.zeros(shape, "f4"), index, x, op="add"), peers, 1e-4
    )


def _segments(bench: Bench, name: str, x: Any, each: int, index: Any = None) -> Job:
    jax, (edges, ids) = importlib.import_module("jax"), _edges(bench, len(x), each)
    starts, ends, count = edges[:-1], edges[1:], len(edges) - 1
    lists = [edges] if index is None else [index, edges]
    loop = {"1-D segments": "segments_1d"}.get(name, name)

    def summed(x: Any, ids: Any, *index: Any) -> Any:
        return jax.ops.segment_sum(x[index], ids, count, indices_are_sorted=True)

    peers = _loops(loop, _empty(count, *x.shape[1:]), x, *lists) | _jitted(
        summed, x, ids, *lists[:-1]
    )
    return _job(name, lambda: rowcl.span_reduce(x, starts, ends, index=index), peers, 0.01)


def _spans(bench: Bench, a: Any) -> Iterator[Job]:
    jnp, table, x = importlib.import_module("jax.numpy"), a.reshape(-1, 64), a[: len(a) // 8 + 4]
    yield _segments(bench, "segments", a, 20)
    yield _segments(bench, "1-D segments", a.reshape(-1), 100)
    yield _segments(bench, "bags", table, 10, bench.random.integers(len(table), size=len(table)))

    def widening(x: Any) -> Any:
        parts = [x]
        for width in range(1, 8):
            parts.append(parts[-1][:-1] + x[width:])
        return jnp.concatenate(parts)

    peers = _loops("all_spans", _empty(8 * len(x) - 28, x.shape[1]), x) | _jitted(widening, x)
    yield _job("all spans", lambda: rowcl.all_spans(x, 8), peers, 1e-5)


def _draws(a: Any) -> Iterator[Job]:
    jax, compiled, n, size = (
        importlib.import_module("jax"),
        importlib.import_module("compiled"),
        a.size,
        a.size // 10,
    )
    key, p, lists = jax.random.key(0), np.sort(a.reshape(-1)), a.reshape(-1, 1024)

    def drawing(name: str, ours: Run, peers: dict[str, Run], mean: float) -> Job:
        return Job(
            name,
            ours,
            peers,
            lambda: all(abs(np.mean(run() / n) - mean) < 0.06 for run in (ours, *peers.values())),
        )

    peers = _loops("choice", _empty(size, dtype="i8"), n) | _jitted(
        lambda key: jax.random.randint(key, (size,), 0, n), key
    )
    yield drawing("choice", lambda: rowcl.choice(n, size, seed=1), peers, 1 / 2)
    peers = _loops("weighted_choice", _empty(size, dtype="i8"), p, np.empty(n)) | _jitted(
        lambda key, p: jax.random.choice(key, n, (size,), p=p), key, p
    )
    yield drawing("weighted choice", lambda: rowcl.choice(n, size, p=p, seed=1), peers, 2 / 3)

    def top(loop: Any) -> Any:
        values = np.empty((len(lists), 8), "f4")
        loop(values, np.empty(values.shape, "i8"), lists)
        return values

    both = _jitted(lambda x: jax.lax.top_k(x, 8), lists)["jax.jit"]
    peers = {
        kind: functools.partial(top, loop)
        for kind, loop in compiled.versions(compiled.top_8).items()
    }
    yield _job("top 8", lambda: rowcl.top_k(lists, 8)[0], peers | {"jax.jit": lambda: both()[0]})


def rivals(bench: Bench) -> Iterator[Job]:
    for size, (floor, rows, width) in SIZES.items() if not bench.on_device else ():
        a = bench.floats(rows, width)
        for family in _moves(bench, a), _spans(bench, a), _draws(a):
            for job in family:
                job.floor = None if size == "16 KB" else LOWER_FLOORS.get(job.name, 0.85)
                job.name, job.mean = (
                    f"rival: {job.name}, {rows} x {width}",
                    (f"compiled rivals, {size}", floor),
                )
                yield job
