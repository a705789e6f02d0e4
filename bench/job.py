"""What the benchmark times, and how."""

import dataclasses
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import rowcl

Run = Callable[[], Any]


@dataclasses.dataclass
class Job:
    name: str
    ours: Run
    peers: dict[str, Run]
    check: Callable[[], object]
    """Runs rowcl afresh, and is true if its result is right."""
    bytes_moved: int = 0
    """The least that the job must read and write; 0 where arithmetic is the limit."""
    floor: float | None = None
    mean: tuple[str, float] | None = None
    """The name and the floor of a geometric mean that it counts toward."""
    classes: tuple[str, ...] = ()
    """For a job of the survey, its kind, its type and its range of widths."""
    calls: int = 1
    """How often each run does the job."""


class Bench:
    """Puts the same data where rowcl and PyTorch each want it."""

    def __init__(self, device: str | None, arrays: str | None, seed: int) -> None:
        self.seed = seed
        self.ctx = rowcl.Context(device)
        is_gpu = self.ctx.device.kind == "gpu"
        self.on_device = arrays == "device" if arrays else is_gpu
        self.cuda = is_gpu and (self.on_device or bool(device)) and torch.cuda.is_available()
        # An automatic context works on host arrays with the built-in device.
        chosen = device or any(map(os.environ.get, ("ROWCL_DEVICE", "ROWCL_PROFILE")))
        self.device = self.ctx.device if chosen or self.on_device else rowcl.devices()[-1]
        self.random = np.random.default_rng(0)
        self.rows = min(100_000, self.device.max_allocation_bytes // 16_000)

    def ours(self, array: Any) -> Any:
        return rowcl.to_device(array, ctx=self.ctx) if self.on_device else array

    def theirs(self, array: Any) -> torch.Tensor:
        return torch.from_numpy(array).to("cuda" if self.cuda else "cpu")

    def floats(self, *shape: int) -> Any:
        return self.random.random(shape, dtype=np.float32)

    def mask(self, density: float, *shape: int) -> Any:
        return self.floats(*shape) < density

    def medians(self, runs: dict[str, Run], seconds: float) -> dict[str, float]:
        """Times the runs by turns. Those far behind the first two drop out after the first turn."""
        samples: dict[str, list[float]] = {name: [] for name in runs}
        for name, run in runs.items():
            if self._time(run) > seconds:
                samples[name].append(self._time(run))
        racing, deadline, turns = list(runs), time.perf_counter() + seconds, 0
        while turns < 7 or time.perf_counter() < deadline:
            for name in racing:
                # A turn is long enough that the last one's spinning threads do not decide it.
                turn_end = time.perf_counter() + seconds / 40
                samples[name].append(self._time(runs[name]))
                while time.perf_counter() < turn_end:
                    samples[name].append(self._time(runs[name]))
            best_peer = min(min(samples[name]) for name in racing[1:] or racing)
            racing[1:] = [name for name in racing[1:] if min(samples[name]) < 2 * best_peer]
            turns += 1
        return {name: statistics.median(times) for name, times in samples.items()}

    def _time(self, run: Run) -> float:
        start = time.perf_counter()
        run()
        if self.cuda:
            torch.cuda.synchronize()
        return time.perf_counter() - start

    def copy_rate(self) -> float:
        """The best rate, in bytes read and written a second, of any library's plain copy."""
        src = self.floats(self.rows, 2000)
        dst = np.zeros_like(src)
        ours, theirs = (self.ours(dst), self.ours(src)), (self.theirs(dst), self.theirs(src))
        runs: dict[str, Run] = {"rowcl": lambda: rowcl.copy_rows(*ours, ctx=self.ctx)}
        if self.cuda or self.device.kind == "cpu":
            runs["torch"] = lambda: theirs[0].copy_(theirs[1])
        if self.device.kind == "cpu":
            runs["numpy"] = lambda: np.copyto(dst, src)
        return float(2 * src.nbytes / min(self.medians(runs, 2).values()))


def _as_numpy(array: Any) -> Any:
    if torch.is_tensor(array):
        array = array.cpu().float() if array.dtype == torch.bfloat16 else array.cpu()
    return np.asarray(array)


def same(ours: Any, theirs: Any, tolerance: float = 0) -> bool:
    ours, theirs = _as_numpy(ours), _as_numpy(theirs)
    if ours.shape != theirs.shape:
        return False
    return bool(np.abs(ours - theirs).max() <= tolerance if tolerance else (ours == theirs).all())
