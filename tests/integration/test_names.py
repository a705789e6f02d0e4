"""Runs the manual's table of names."""

import re

import numpy as np
import pytest
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

import rowcl
from helpers import ROOT, python

PAGE = (ROOT / "docs/names.md").read_text()
ARRAYS = PAGE.split("```python\n")[1].split("```")[0]
TABLE = PAGE.split("| NumPy | PyTorch | rowcl |")[1].split("\n\n")[0]
ROWS = [re.findall("`(.*?)`", line) for line in TABLE.splitlines()[2:]]
NAMES = {"torch": torch, "F": torch.nn.functional, "sliding_window_view": sliding_window_view}


def result(code, convert=np.asarray):
    """What the code gives, or else what it leaves in x."""
    scope = {}
    exec(ARRAYS, scope)
    scope |= {name: convert(scope[name]) for name in "xymrijse"} | vars(rowcl) | NAMES
    value = exec(code, scope) if re.search(r" \+?= ", code) else eval(code, scope)
    return np.asarray(scope["x"] if value is None else value)


@pytest.mark.filterwarnings("ignore:index_reduce")
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[-1])
def test_the_calls_of_a_row_give_the_same_result(row):
    *of_numpy, of_torch, ours = row
    for theirs in [*map(result, of_numpy), result(of_torch, torch.from_numpy)]:
        assert_allclose(result(ours), theirs, rtol=1e-12, strict=True)


def test_the_stubs_are_those_of_the_extension(tmp_path):
    # PyO3 lists every name there, and each is compared anyway.
    (allowed := tmp_path / "allowed").write_text("rowcl._rowcl.__all__")
    options = "--mypy-config-file", "pyproject.toml", "--allowlist", allowed
    run = python("-m", "mypy.stubtest", "rowcl._rowcl", *options)
    assert run.returncode == 0, run.stdout + run.stderr
