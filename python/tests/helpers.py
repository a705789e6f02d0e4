"""What the Python tests share, besides fixtures."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import rowcl

ROOT = Path(__file__).parents[2]
STAND_IN = ROOT / "build/stand-in"
CUDA_HEADERS = Path(os.environ["TOOLS"], "nvidia/nvidia/cuda_runtime/include")


def unaligned(x):
    copy = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


def in_a_record(x):
    records = np.zeros(x.shape, [("flag", "u1"), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


# Those that C cannot point at.
FORMS = {
    "byte-swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "unaligned": unaligned,
    "record": in_a_record,
}


@functools.cache
def context(kind, asynchronous=False):
    """The built-in device, or the default OpenCL one under the gpu profile."""
    setting = {"ROWCL_DEVICE": "host"} if kind == "host" else {"ROWCL_PROFILE": kind}
    with mock.patch.dict(os.environ, setting):
        return rowcl.Context(asynchronous=asynchronous)


def python(*arguments, **environment):
    """Runs another interpreter in the checkout."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **environment}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, text=True, capture_output=True)


def without_opencl(folder):
    """The environment in which empty files hide the loader."""
    (folder / "libOpenCL.so.1").touch()
    (folder / "libOpenCL.so").touch()
    return {"LD_LIBRARY_PATH": str(folder)}


# Samples that import these run with the integration tests, which have them.
LARGE_IMPORTS = re.compile("^import (torch|pandas|polars|jax)", re.MULTILINE)


def samples(language, with_large_imports=False):
    """The manual's. Those in Python get the two imports that its pages take for granted."""
    start = "import numpy as np\nimport rowcl\n" if language == "python" else ""
    found = [
        pytest.param(start + code, id=f"{page.name}-{number}")
        for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
        for number, block in enumerate(page.read_text().split(f"\n```{language}\n")[1:])
        if bool(LARGE_IMPORTS.search(code := block.partition("```")[0])) == with_large_imports
    ]
    assert found
    return found
