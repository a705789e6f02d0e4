"""Each way to adopt rowcl, tried outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
VERSION = re.search(r'^version = "(.+)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
STRICT = "-Wall -Wextra -pedantic -Werror"


@pytest.fixture(scope="module")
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


def shared(prefix):
    return f"$(pkg-config --cflags --libs rowcl) -Wl,-rpath,{prefix}/lib"


def test_c_links_the_shared_library_by_its_soname(shell, prefix):
    shell(f"cc -std=c99 {STRICT} {HERE}/consumer.c {shared(prefix)}")
    assert shell("./a.out") == f"{VERSION} {VERSION} 30 10\n"
    assert "[librowcl.so.1]" in shell("readelf -d a.out")


def test_c_links_the_static_library(shell):
    flags = "$(pkg-config --static --cflags --libs rowcl | sed s/-lrowcl/-l:librowcl.a/)"
    shell(f"cc -std=c99 {STRICT} {HERE}/consumer.c {flags}")
    assert shell("./a.out") == f"{VERSION} {VERSION} 30 10\n"
    assert "librowcl" not in shell("readelf -d a.out")


def test_the_libraries_export_the_functions_of_the_headers_and_nothing_else(shell, prefix):
    headers = "".join(path.read_text() for path in prefix.glob("include/*.h"))
    declared = set(
        re.findall(r"^(?:rowcl_status |void |const char \*)(rowcl_\w+)\(", headers, re.MULTILINE)
    )
    assert set(shell(f"nm -Dj --defined-only {prefix}/lib/librowcl.so").split()) == declared
    assert set(shell(f"nm -gj --defined-only {prefix}/lib/librowcl.a").split()) == declared
    assert "OpenCL" not in shell(f"readelf -d {prefix}/lib/librowcl.so")


def test_cpp_links_through_cmake(shell, prefix):
    shell(f"cmake -S {HERE} -B . -DCMAKE_PREFIX_PATH={prefix} && cmake --build .")
    shell("./shared && ./static")
    assert "librowcl" not in shell("readelf -d static")


@pytest.mark.parametrize("release", sorted(path.name for path in (HERE / "frozen").iterdir()))
def test_programs_built_against_a_released_header_still_run(shell, prefix, release):
    include = f"-I{HERE}/frozen/{release}"
    shell(f"cc {include} {HERE}/consumer.c {shared(prefix)}")
    assert shell("./a.out") == f"{release} {VERSION} 30 10\n"
    shell(f"c++ {include} {HERE}/consumer.cc {shared(prefix)} && ./a.out")


@pytest.mark.parametrize("target", ["-m64", "-m32", "-m32 -malign-double"])
def test_structs_keep_their_layout(shell, prefix, target):
    flags = f"{target} -ffreestanding -fsyntax-only -Wpadded -Werror -I{prefix}/include"
    assert shell(f"cc {flags} {HERE}/layout.c") == ""


def test_clblast_shares_a_queue(shell, prefix):
    shell(f"cc -std=c99 {STRICT} {ROOT}/examples/clblast.c {shared(prefix)} -lclblast -lOpenCL")
    assert shell("./a.out").endswith(": ok\n")


def test_go_vendors_the_static_library(shell, prefix, tmp_path):
    shutil.copytree(ROOT / "examples/go", tmp_path, dirs_exist_ok=True)
    shell(f"mkdir rowcl && cp {prefix}/lib/librowcl.a {prefix}/include/rowcl.h rowcl")
    go = f"CGO_ENABLED=1 CC=cc {os.environ['TOOLS']}/go/bin/go"
    rows, error = shell(f"{go} vet && {go} run .").splitlines()
    assert rows == "[5 6 1 2] <nil>"
    assert "index[1]" in error


def test_every_python_route_gives_a_working_package(shell, tmp_path):
    # An unoptimised build in one folder keeps the five builds short.
    cargo = f"CARGO_TARGET_DIR={ROOT}/target/wheels CARGO_PROFILE_RELEASE_OPT_LEVEL=0"
    cargo += " CARGO_PROFILE_RELEASE_LTO=off"
    shell(f"{cargo} {sys.executable} -m build --no-isolation --outdir . {ROOT}")
    shell(f"{sys.executable} -m venv fresh")
    for source in ["*.whl", "*.tar.gz", ROOT, f"git+file://{ROOT}"]:
        shell(f"{cargo} fresh/bin/pip install {source}")
        assert shell("fresh/bin/python -m rowcl").count(": ok") == 4
        assert list(tmp_path.glob("fresh/lib/*/site-packages/rowcl/py.typed"))
        assert re.findall(r"^\w+", shell("fresh/bin/pip freeze"), re.MULTILINE) == [
            "numpy",
            "rowcl",
        ]
        shell("fresh/bin/pip uninstall --yes rowcl")
