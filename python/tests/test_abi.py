"""The generated declarations are current, complete, and enough to use the library."""

import re
import subprocess

import numpy as np

import declarations
import rowcl
import stubs
from helpers import ROOT, python

LIBRARY = ROOT / "build/lib/librowcl.so.1"


def test_the_generated_files_are_current():
    for path, text in (declarations.generated() | {stubs.STUB: stubs.generated()}).items():
        assert path.read_text() == text, f"{path.name} is stale: run `make header`"


def test_every_export_is_declared_but_those_for_a_drivers_handles():
    exported = subprocess.check_output(["nm", "-Dj", "--defined-only", LIBRARY], text=True).split()
    headers = "".join(path.read_text() for path in ROOT.glob("include/rowcl_*.h"))
    declared = {function.name for function, _ in declarations.FUNCTIONS}
    assert declared == set(exported) - set(re.findall(r"^rowcl_status (\w+)\(", headers, re.M))


def test_ctypes_alone_runs_all_four_families():
    run = python("examples/ctypes/four_jobs.py", LD_LIBRARY_PATH=str(LIBRARY.parent), PYTHONPATH="")
    order = rowcl.permutation(4, seed=7)
    assert run.stdout.splitlines() == [
        "masks: [[0.0, 1.0], [0.0, 0.0], [4.0, 5.0], [0.0, 0.0]]",
        f"sampling: {order.tolist()}",
        f"rows: {np.arange(8.0).reshape(4, 2)[order].tolist()}",
        "spans: [[2.0, 3.0], [6.0, 7.0]]",
    ], run.stderr


def test_the_extension_does_not_pass_for_the_shared_library():
    assert "SONAME" not in subprocess.check_output(
        ["readelf", "-d", rowcl._rowcl.__file__], text=True
    )
