"""The ways to adopt rowcl that need Go, or a Clang from PyPI."""

import os
import re
import shutil

from helpers import ROOT, without_opencl


def test_go_vendors_the_static_library(shell, prefix, tmp_path):
    shutil.copytree(ROOT / "examples/go", tmp_path, dirs_exist_ok=True)
    shell(f"mkdir rowcl && cp {prefix}/lib/librowcl.a {prefix}/include/rowcl.h rowcl")
    go = f"CGO_ENABLED=1 CC=cc {os.environ['TOOLS']}/go/bin/go"
    rows, error = shell(f"{go} vet && {go} run .").splitlines()
    assert rows == "[5 6 1 2] <nil>"
    assert "index[1]" in error


def test_every_python_route_gives_a_working_package(shell, tmp_path):
    python = f"{os.environ['TOOLS']}/venv/bin/python"
    hidden = f"LD_LIBRARY_PATH={without_opencl(tmp_path)['LD_LIBRARY_PATH']}"
    # An unoptimised build in one folder keeps the five builds short.
    cargo = f"CARGO_TARGET_DIR={ROOT}/target/wheels CARGO_PROFILE_RELEASE_OPT_LEVEL=0"
    cargo += f" CARGO_PROFILE_RELEASE_LTO=off ROWCL_OBJECT_CACHE={ROOT}/target/objects"
    shell(f"{cargo} {python} -m build --outdir . {ROOT}")
    shell(f"{python} -m venv fresh")
    for source in ["*.whl", "*.tar.gz", ROOT, f"git+file://{ROOT}"]:
        shell(f"{cargo} fresh/bin/pip install {source}")
        assert "answers: ok" in shell(f"{hidden} fresh/bin/python -m rowcl")
        assert list(tmp_path.glob("fresh/lib/*/site-packages/rowcl/py.typed"))
        assert re.findall(r"^\w+", shell("fresh/bin/pip freeze"), re.MULTILINE) == [
            "numpy",
            "rowcl",
        ]
        shell("fresh/bin/pip uninstall --yes rowcl")
