import functools
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import rowcl

ROOT = Path(__file__).parents[2]


@functools.cache
def context(profile, asynchronous=False):
    with mock.patch.dict(os.environ, ROWCL_PROFILE=profile):
        return rowcl.Context(asynchronous=asynchronous)


@pytest.fixture(params=["gpu", "cpu"])
def ctx(request):
    return context(request.param)


def python(*arguments, **environment):
    """Runs another interpreter in the checkout."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python"), **environment}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=environment, text=True, capture_output=True)
