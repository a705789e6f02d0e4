"""Kaldi's recorded commands, against Kaldi's CPU code (kaldi_peer.cc)."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import c_float, c_void_p
from typing import Any

import numpy as np

import kaldi_commands
from job import Bench, Job, Run

# `make bench` sets this, and preloads the newer libstdc++ that Kaldi needs.
PEER = os.environ.get("KALDI_PEER")
FLOOR = 1.3


def _peer(kaldi: ctypes.CDLL, command: kaldi_commands.Command) -> Run:
    def matrix(view: Any) -> c_void_p:
        return c_void_p(kaldi.matrix(view.ctypes, *view.shape, view.strides[0] // 4))

    this, src, alpha = matrix(command.this), matrix(command.others[0]), c_float(command.alpha)
    if "ranges" in command.fields:
        pairs = np.array(command.fields["ranges"], np.int32)
        ranges = c_void_p(kaldi.ranges(pairs.ctypes, len(pairs)))
        return lambda: kaldi.add_row_ranges(this, src, ranges)
    if "indexes" in command.fields:
        indexes = np.array(command.fields["indexes"], np.int32).ctypes
        function = {"kAddRows": kaldi.add_rows, "kCopyRows": kaldi.copy_rows}[command.kind]
        return lambda: function(this, src, indexes, alpha)
    addresses = [
        0 if m < 0 else command.others[m][r].ctypes.data for m, r in command.fields["pairs"]
    ]
    rows = np.array(addresses, np.uintp).ctypes
    return {
        "kAddToRowsMulti": lambda: kaldi.add_to_pointers(this, rows, alpha),
        "kCopyRowsMulti": lambda: kaldi.copy_from_pointers(this, rows),
    }[command.kind]


def _job(bench: Bench, kaldi: ctypes.CDLL, record: dict[str, Any]) -> Job:
    ours, theirs = kaldi_commands.Command(record, bench.ours), kaldi_commands.Command(record)
    run, peer = ours.prepare(bench.ctx), _peer(kaldi, theirs)

    def check() -> bool:
        run(), peer()
        return bool(ours.checksum() == theirs.checksum() == record["crc32"])

    name = f"kaldi {record['id']} {ours.kind}"
    return Job(name, run, {"Kaldi": peer}, check, ours.bytes_moved())


def kaldi(bench: Bench) -> Iterator[Job]:
    if not PEER:
        print("kaldi: not measured, since its peer is not built (`make bench` builds it)")
        return
    library = ctypes.CDLL(PEER)
    library.matrix.restype = library.ranges.restype = c_void_p
    for record in kaldi_commands.load():
        if record["cmd"]["this"]["rows"] * record["cmd"]["this"]["cols"] > 1_000_000:
            yield _job(bench, library, record)
