"""The fixtures of all the Python tests."""

import os
import subprocess
from pathlib import Path

import pytest

from helpers import ROOT, context


@pytest.fixture(params=["gpu", "host"])
def ctx(request):
    return context(request.param)


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Installed through DESTDIR and then moved into place, as a package is."""
    folder = tmp_path_factory.mktemp("install")
    prefix, stage = folder / "prefix", folder / "stage"
    subprocess.run(
        ["make", "install", f"PREFIX={prefix}", f"DESTDIR={stage}"], cwd=ROOT, check=True
    )
    return Path(f"{stage}{prefix}").rename(prefix)


@pytest.fixture
def shell(prefix, tmp_path):
    def run(command):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment["PKG_CONFIG_PATH"] = f"{prefix}/lib/pkgconfig"
        done = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def stream():
    """A new one of the stand-in's first card, as the current stream of the arrays with a table."""
    import cuda_arrays

    cuda_arrays.enter(0)
    cuda_arrays.WithTable.current = cuda_arrays.new_stream()
    yield cuda_arrays.WithTable.current
    cuda_arrays.cu("CtxSynchronize")
    cuda_arrays.cu("CtxPopCurrent")
