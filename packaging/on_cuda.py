"""On a real card, rowcl gives the CPU's bits for the arrays and streams of other libraries."""

import functools
import importlib
import importlib.util
import os
import sys
import traceback
from collections.abc import Callable, Iterator

import numpy as np
import torch

import rowcl
import rowcl.torch as rt

Job = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

X = torch.randn(3000, 64)
INDEX = torch.randint(50, (3000,))

JOBS: dict[str, Job] = {
    "where": lambda x, index: rt.where(x > 0, x, 2),
    "masked_select": lambda x, index: rt.masked_select(x, x > 0),
    "gather_rows": lambda x, index: rt.gather_rows(x, index),
    "scatter_rows": lambda x, index: rt.scatter_rows(x[:50], index, x, op="add"),
    "top_k": lambda x, index: rt.top_k(x, 5)[0],
    "span_reduce": lambda x, index: rt.span_reduce(x, index, index + 40, "logsumexp"),
    "all_spans": lambda x, index: rt.all_spans(x, 4, "max"),
    "group_reduce": lambda x, index: rt.group_reduce(x, index, "std", count=50),
    "Groups": lambda x, index: rt.group_reduce(x, rowcl.Groups(index), index=rowcl.Groups(index)),
}


def both_passes(job: Job, x: torch.Tensor, index: torch.Tensor) -> list[torch.Tensor]:
    x = x.detach().requires_grad_()
    result = job(x, index)
    return [each.cpu() for each in (result, *torch.autograd.grad(result, x, result.detach()))]


def behind_other_work(x: torch.Tensor) -> torch.Tensor:
    """A copy on the card that is still to be made, so that a call on another stream misses it."""
    there = x.cuda()
    torch.cuda._sleep(10**7)  # type: ignore[no-untyped-call]
    return there.clone()


def on_every_stream(job: Job) -> bool:
    streams = [torch.cuda.default_stream(), *(torch.cuda.Stream() for _ in range(2))]  # type: ignore[no-untyped-call]
    wanted = both_passes(job, X, INDEX)
    for stream in streams:
        with torch.cuda.stream(stream):
            there = INDEX.cuda()
            got = both_passes(job, behind_other_work(X), there)
        if not all(map(torch.equal, got, wanted)):
            return False
    return True


def compiled(mode: str) -> bool:
    """`reduce-overhead` captures a graph on a later call."""
    job = JOBS["gather_rows"]
    fast = torch.compile(lambda x, index: job(x + 1, index) * 2, mode=mode, fullgraph=True)
    wanted = job(X + 1, INDEX) * 2
    return all(torch.equal(fast(X.cuda(), INDEX.cuda()).cpu(), wanted) for _ in range(4))


def replayed(job: Job) -> bool:
    """Both passes in one graph, on other inputs than were captured."""
    x, index = X.cuda().requires_grad_(), INDEX.cuda()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = job(x, index)
        results = result, *torch.autograd.grad(result, x, result.detach())
    for shift in 1, 2, 3:
        others = X.roll(shift, 0), INDEX.roll(7 * shift)
        x.detach().copy_(others[0])
        index.copy_(others[1])
        graph.replay()
        got = [each.cpu() for each in results]
        if not all(map(torch.equal, got, both_passes(job, *others))):
            return False
    return True


def with_pytorchs_scratch() -> bool:
    x, index = X.cuda(), INDEX.cuda()
    dst = torch.zeros_like(x)
    torch.cuda.reset_peak_memory_stats()
    rowcl.scatter_rows(dst, index, x, op="add")
    return torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()


def with_record_stream() -> bool:
    """A result that a side stream has yet to read is not handed out again."""
    result = rowcl.gather_rows(X.cuda(), INDEX.cuda())
    side = torch.cuda.Stream()  # type: ignore[no-untyped-call]
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        torch.cuda._sleep(10**8)  # type: ignore[no-untyped-call]
        copy = result.clone()
    result.record_stream(side)
    del result
    torch.zeros_like(copy)
    side.synchronize()
    return torch.equal(copy.cpu(), X[INDEX])


def with_cupy() -> bool:
    cupy = importlib.import_module("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        result = rowcl.gather_rows(cupy.asarray(X.numpy()) + 1, cupy.asarray(INDEX.numpy()))
        return np.array_equal(cupy.asarray(result).get(), (X + 1)[INDEX])


def with_jax() -> bool:
    """Its array is still being computed when rowcl gets it."""
    jax = importlib.import_module("jax")
    count_up = jax.jit(lambda x: jax.lax.fori_loop(0, 5000, lambda _, x: x + 1, x))
    result = rowcl.gather_rows(count_up(jax.numpy.zeros((3000, 64))), INDEX.numpy())
    return bool((jax.numpy.from_dlpack(result) == 5000).all())


def checks() -> Iterator[tuple[str, Callable[[], bool]]]:
    for name, job in JOBS.items():
        yield name, functools.partial(on_every_stream, job)
    for name in JOBS.keys() - {"masked_select", "Groups"}:
        yield f"{name} in a graph", functools.partial(replayed, JOBS[name])
    yield "scratch", with_pytorchs_scratch
    tokens = rowcl.sample_logits(X, seed=1)
    yield "sample_logits", lambda: torch.equal(rowcl.sample_logits(X.cuda(), seed=1).cpu(), tokens)
    yield "DeviceArray", lambda: torch.equal(torch.from_dlpack(rowcl.to_device(X.cuda())).cpu(), X)  # type: ignore[attr-defined]
    yield "record_stream", with_record_stream
    for name, needed, check in (
        ("CuPy", "cupy", with_cupy),
        ("JAX", "jax", with_jax),
        ("torch.compile", "triton", lambda: compiled("default")),
        ("reduce-overhead", "triton", lambda: compiled("reduce-overhead")),
    ):
        if importlib.util.find_spec(needed):
            yield name, check
        else:
            print(f"{name}: not tried, since {needed} is not installed")


def main() -> None:
    # Otherwise JAX takes most of the card's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    print(torch.cuda.get_device_name())
    wrong = []
    for name, check in checks():
        # One run on a card should show every fault, so an error does not end it.
        try:
            is_right = check()
        except Exception:
            traceback.print_exc()
            is_right = False
        print(f"{name}: {'right' if is_right else 'WRONG'}", flush=True)
        wrong += [] if is_right else [name]
    sys.exit(f"Wrong: {', '.join(wrong)}" if wrong else 0)


if __name__ == "__main__":
    main()
