"""Kaldi's recorded commands, against Kaldi's CPU code (kaldi_peer.cc)."""

import ctypes
import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np

import kaldi_commands
from job import Bench, Job, Run
from kaldi_commands import Command

# `make bench` sets this, and shows the way to the shared library and its declarations.
PEER = os.environ.get("KALDI_PEER")
if PEER:
    import rowcl_abi as abi
    from four_jobs import check, view


def _repeated(kaldi: ctypes.CDLL, function: Any, arguments: list[Any], times: int) -> Run:
    """Each argument is an integer, or an array that is passed by its address."""
    words = [each if isinstance(each, int) else each.ctypes.data for each in arguments]
    padded = (ctypes.c_int64 * 8)(*words)
    # The run keeps the arrays alive.
    return lambda: (kaldi.repeat(function, padded, times), arguments)


def _peer(kaldi: ctypes.CDLL, command: Command, times: int) -> Run:
    def matrix(view: Any) -> Any:
        return kaldi.matrix(view.ctypes, *view.shape, view.strides[0] // 4)

    index: Any
    fields = command.fields
    if "ranges" in fields:
        index = kaldi.ranges(np.array(fields["ranges"], np.int32).ctypes, len(fields["ranges"]))
    elif "pairs" in fields:
        rows = [0 if m < 0 else command.others[m][r].ctypes.data for m, r in fields["pairs"]]
        index = np.array(rows, np.uintp)
    else:
        index = np.array(fields.get("indexes", []), np.int32)
    alpha = np.array([command.alpha], np.float32)
    arguments = [matrix(command.this), matrix(command.others[0]), index, alpha]
    return _repeated(kaldi, kaldi[command.kind], arguments, times)


def _descriptors(*views: Any) -> Any:
    return np.frombuffer(b"".join(bytes(view(each)) for each in views), np.uint8)


@functools.cache
def _context() -> ctypes.c_void_p:
    ctx = ctypes.c_void_p()
    check(abi.library.rowcl_context_create(None, ctx))
    return ctx


def _plan(command: Command) -> ctypes.c_void_p:
    index = np.array(command.fields.get("pairs") or command.fields["indexes"])
    heights, plan = [len(each) for each in command.others], ctypes.c_void_p()
    counts, zero = (ctypes.c_int64 * len(heights))(*heights), abi.NEGATIVES["zero"]
    check(
        abi.library.rowcl_row_plan_create(_context(), view(index), counts, len(heights), zero, plan)
    )
    return plan


def _from_c(kaldi: ctypes.CDLL, command: Command, times: int) -> Run:
    this, others = _descriptors(command.this), _descriptors(*command.others)
    kept: Any = None
    handle, op = _context(), abi.OPS["add" if "Add" in command.kind else "copy"]
    options = np.frombuffer(
        abi.RowOptions(ctypes.sizeof(abi.RowOptions), op, alpha=command.alpha), np.uint8
    )
    if "ranges" in command.fields:
        kept = np.array(command.fields["ranges"], np.int32).T
        packed = abi.SpanOptions(
            ctypes.sizeof(abi.SpanOptions), op, accumulate=1, alpha=command.alpha
        )
        bounds, options = map(_descriptors, kept), np.frombuffer(packed, np.uint8)
        name, arguments = "span_reduce", [others, *bounds, 0, this, 0, options]
    elif "Matrix" in command.kind:
        name, arguments = "copy_rows", [this, others, options]
    else:
        name = "row_plan_scatter" if "ToRows" in command.kind else "row_plan_gather"
        handle, arguments = _plan(command), [others, len(command.others), this, options]
    run = _repeated(kaldi, abi.library[f"rowcl_{name}"], [handle.value, *arguments], times)
    return lambda: (run(), kept)


def _job(bench: Bench, kaldi: ctypes.CDLL, record: dict[str, Any], from_c: bool) -> Job:
    ours, theirs = Command(record) if from_c else Command(record, bench.ours), Command(record)
    times = 1 + 10**6 // (ours.this.size + 10**4) if from_c else 1

    def runs(times: int) -> tuple[Run, Run]:
        run = _from_c(kaldi, ours, times) if from_c else ours.prepare(bench.ctx)
        return run, _peer(kaldi, theirs, times)

    def is_right() -> bool:
        for run in runs(1):
            run()
        return bool(ours.checksum() == theirs.checksum() == record["crc32"])

    name = f"kaldi {record['id']} {ours.kind}, {len(ours.this)} x {ours.this.shape[1]}"
    (run, peer), mean = runs(times), ("kaldi from C++", 1) if from_c else ("kaldi", 1.3)
    return Job(name, run, {"Kaldi": peer}, is_right, ours.bytes_moved(), mean=mean, calls=times)


def _jobs(bench: Bench, from_c: bool) -> Iterator[Job]:
    if not PEER:
        print("kaldi: not measured, since its peer is not built (`make bench` builds it)")
        return
    library = ctypes.CDLL(PEER)
    library.matrix.restype = library.ranges.restype = ctypes.c_void_p
    for record in kaldi_commands.load():
        if from_c or record["cmd"]["this"]["rows"] * record["cmd"]["this"]["cols"] > 1_000_000:
            yield _job(bench, library, record, from_c)


def kaldi(bench: Bench) -> Iterator[Job]:
    return _jobs(bench, from_c=False)


def kaldi_from_cpp(bench: Bench) -> Iterator[Job]:
    return _jobs(bench, from_c=True)
