"""Jobs that the survey leaves out, against Numba and `jax.jit`. Each allocates its result."""

import functools
import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import rowcl
from job import Bench, Job, Run, same

SHAPES = {"256 KB": (512, 128), "4 MB": (4096, 256), "128 MB": (65536, 512)}
FLOOR = 0.85
# Its rivals use a weak generator.
LOWER_FLOORS = {"choice": 0.3}


def _loops(name: str, allocate: Callable[[], Any], *inputs: Any) -> dict[str, Run]:
    compiled = importlib.import_module("compiled")

    def run(loop: Any) -> Any:
        out = allocate()
        loop(out, *inputs)
        return out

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


def _all_spans(a: Any) -> Iterator[Job]:
    jnp, x = importlib.import_module("jax.numpy"), a[: len(a) // 8 + 4]

    def widening(x: Any) -> Any:
        parts = [x]
        for width in range(1, 8):
            parts.append(parts[-1][:-1] + x[width:])
        return jnp.concatenate(parts)

    peers = _loops("all_spans", _empty(8 * len(x) - 28, x.shape[1]), x) | _jitted(widening, x)
    yield _job("all spans", lambda: rowcl.all_spans(x, 8), peers, 1e-5)


def _draws(a: Any) -> Iterator[Job]:
    jax, n, size = importlib.import_module("jax"), a.size, a.size // 10
    key, p = jax.random.key(0), np.sort(a.reshape(-1))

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


def rivals(bench: Bench) -> Iterator[Job]:
    for size, shape in SHAPES.items() if not bench.on_device else ():
        a = bench.floats(*shape)
        for job in *_all_spans(a), *_draws(a):
            job.floor = LOWER_FLOORS.get(job.name, FLOOR)
            job.name = f"rival: {job.name}, {size}"
            yield job
