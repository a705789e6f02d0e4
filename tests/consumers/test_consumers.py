"""Each way to adopt rowcl, tried outside the checkout."""

import re
from pathlib import Path

import pytest

from helpers import CUDA_HEADERS, STAND_IN

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
VERSION = re.search(r'^version = "(.+)"', (ROOT / "Cargo.toml").read_text(), re.MULTILINE)[1]
STRICT = "-Wall -Wextra -pedantic -Werror"
SHARED = "$(pkg-config --cflags --libs rowcl)"


def test_c_links_the_shared_library_by_its_soname(shell, prefix):
    shell(f"cc -std=c99 {STRICT} {HERE}/consumer.c {SHARED}")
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


FINDER = """
cmake_minimum_required(VERSION 3.16)
project(finder NONE)
find_package(rowcl REQUIRED)
file(GENERATE OUTPUT found CONTENT "$<TARGET_FILE:rowcl::rowcl>
$<TARGET_LINKER_FILE:rowcl::rowcl>
$<TARGET_FILE:rowcl::static>")
"""


@pytest.mark.parametrize(
    ("uname", "system", "files"),
    [
        ("Darwin", "Darwin", ["librowcl.dylib", "librowcl.dylib", "librowcl.a"]),
        ("MINGW64_NT", "Windows", ["rowcl.dll", "rowcl.dll.lib", "rowcl.lib"]),
    ],
)
def test_cmake_finds_what_is_installed_on_other_systems(shell, tmp_path, uname, system, files):
    for name in files:
        (tmp_path / name).write_text(name)
    (tmp_path / "CMakeLists.txt").write_text(FINDER)
    settings = f"SYSTEM={uname} VERSION={VERSION} PREFIX=$PWD/to LIBDIR=$PWD/to/lib"
    shell(f"{settings} {ROOT}/packaging/install .")
    shell(f"cmake -B build -DCMAKE_SYSTEM_NAME={system} -DCMAKE_PREFIX_PATH=$PWD/to")
    assert [Path(path).read_text() for path in shell("cat build/found").splitlines()] == files


@pytest.mark.parametrize("release", sorted(path.name for path in (HERE / "frozen").iterdir()))
def test_programs_built_against_a_released_header_still_run(shell, prefix, release):
    include = f"-I{HERE}/frozen/{release}"
    shell(f"cc {include} {HERE}/consumer.c {SHARED}")
    assert shell("./a.out") == f"{release} {VERSION} 30 10\n"
    shell(f"c++ {include} {HERE}/consumer.cc {SHARED} && ./a.out")


@pytest.mark.parametrize("target", ["-m64", "-m32", "-m32 -malign-double"])
def test_structs_keep_their_layout(shell, prefix, target):
    flags = f"{target} -ffreestanding -fsyntax-only -Wpadded -Werror -I{prefix}/include"
    assert shell(f"cc {flags} {HERE}/layout.c") == ""


def test_clblast_shares_a_queue(shell, prefix):
    shell(f"cc -std=c99 {STRICT} {ROOT}/examples/clblast.c {SHARED} -lclblast -lOpenCL")
    assert shell("./a.out").endswith(": ok\n")


def test_a_cuda_program_shares_its_stream_and_memory(shell, prefix):
    cuda = f"-isystem {CUDA_HEADERS} {STAND_IN}/libcuda.so.1"
    shell(f"cc -std=c11 {STRICT} {ROOT}/examples/cuda_stream.c {SHARED} {cuda}")
    assert shell(f"LD_LIBRARY_PATH={STAND_IN} ./a.out") == "5 6\n1 2\n"


def test_make_dist_builds_the_package_that_its_tests_import(shell):
    steps = shell(f"make -C {ROOT} --dry-run --old-file={ROOT}/build/tools/venv/ready dist")
    assert "python/rowcl/_rowcl.abi3.so" in steps.partition("pytest tests/dist")[0]
