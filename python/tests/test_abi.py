"""The generated declarations are current, and leave out nothing that the library has."""

import re
import subprocess

import declarations
from helpers import ROOT
from rowcl import _abi


def test_the_generated_files_are_current():
    for path, text in declarations.generated().items():
        assert path.read_text() == text, f"{path.name} is stale: run `make header`"


def test_every_export_is_declared_but_those_for_opencl_handles():
    listing = ["nm", "-Dj", "--defined-only", ROOT / "python/rowcl/librowcl.so"]
    exported = set(subprocess.check_output(listing, text=True).split())
    for_opencl = set(re.findall(r"(rowcl_\w+)\(", (ROOT / "include/rowcl_cl.h").read_text()))
    declared = {name for name in exported if getattr(_abi.library, name).argtypes is not None}
    assert declared == exported - for_opencl
