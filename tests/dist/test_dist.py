"""What `make dist` has left in dist/, used with no Rust or Clang on the path."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from helpers import ROOT, STAND_IN

DIST, CONSUMERS, TOOLS = ROOT / "dist", ROOT / "tests/consumers", os.environ["TOOLS"]
# Its C library is glibc 2.28 itself.
EMULATOR = f"qemu-aarch64 -L {TOOLS}/arm_python/aarch64-conda-linux-gnu/sysroot"
PROGRAMS = "as cc c++ cmake ld make pkg-config sh aarch64-linux-gnu-gcc qemu-aarch64"
FOUR_FAMILIES = """
import rowcl
print(rowcl.where([1, 0], 1, 2), rowcl.gather_rows([5, 6], [1]), rowcl.all_spans([1, 2], 2),
      sorted(rowcl.permutation(3).tolist()))
"""
RESULTS = "[1 2] [6] [1 2 3] [0, 1, 2]\n"


@pytest.fixture
def bare(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in PROGRAMS.split():
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["PATH"] = str(tmp_path / "bin")
    (tmp_path / "four.py").write_text(FOUR_FAMILIES)
    return functools.partial(
        subprocess.check_output, shell=True, cwd=tmp_path, env=environment, text=True
    )


def only(folder, pattern):
    (found,) = folder.glob(pattern)
    return found


def newest_glibc(library):
    symbols = subprocess.check_output(["readelf", "--wide", "--dyn-syms", library], text=True)
    return max(map(int, re.findall(r"@GLIBC_2\.(\d+)", symbols)))


def unpacked(processor, folder):
    with tarfile.open(only(DIST, f"*-linux-{processor}.tar.gz")) as archive:
        archive.extractall(folder)
    return only(folder, "rowcl-*")


def assert_known_answers(run):
    for device in "ROWCL_DEVICE=host", f"LD_LIBRARY_PATH={STAND_IN} ROWCL_DEVICE=cuda":
        assert "answers: ok" in run(f"{device} fresh/bin/python -I -m rowcl")


def test_the_x86_wheel_has_the_built_in_device_and_the_ptx(bare):
    bare(f"{sys.executable} -m venv fresh")
    bare(f"fresh/bin/pip install --only-binary :all: {only(DIST, '*manylinux_2_28_x86_64.whl')}")
    assert bare("fresh/bin/python four.py") == RESULTS
    assert_known_answers(bare)


def test_the_arm_wheel_runs_on_the_oldest_glibc(bare, tmp_path):
    zipfile.ZipFile(only(DIST, "*manylinux_2_28_aarch64.whl")).extractall(tmp_path)
    python = f"{EMULATOR} {TOOLS}/arm_python/bin/python"
    assert bare(f"{python} four.py") == RESULTS
    assert "answers: ok" in bare(f"{python} -m rowcl")


@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_packages_need_no_newer_glibc_and_hold_their_licences(processor, tmp_path):
    tree = unpacked(processor, tmp_path)
    zipfile.ZipFile(only(DIST, f"*{processor}.whl")).extractall(tmp_path / "wheel")
    for folder, library in (tree, "lib/librowcl.so.1"), (tmp_path / "wheel", "rowcl/*.so"):
        assert newest_glibc(only(folder, library)) <= 28
        assert "Apache License" in only(folder, "**/LICENSE").read_text()
        assert "libloading" in only(folder, "**/THIRD-PARTY.txt").read_text()


@pytest.mark.parametrize(
    ("processor", "compiler", "starter"),
    [
        ("x86_64", "cc", ""),
        ("aarch64", "aarch64-linux-gnu-gcc", "qemu-aarch64 -L /usr/aarch64-linux-gnu"),
    ],
)
def test_c_links_an_archive_wherever_it_is_unpacked(bare, tmp_path, processor, compiler, starter):
    tree = unpacked(processor, tmp_path)
    flags = bare(f"PKG_CONFIG_PATH={tree}/lib/pkgconfig pkg-config --static --cflags --libs rowcl")
    for library in f"-lrowcl -Wl,-rpath,{tree}/lib", "-l:librowcl.a":
        bare(f"{compiler} {CONSUMERS}/consumer.c {flags.replace('-lrowcl', library)}")
        assert bare(f"{starter} ./a.out").endswith(" 30 10\n")


def test_cmake_finds_an_archive_whose_library_has_the_ptx(bare, tmp_path):
    tree = unpacked("x86_64", tmp_path)
    bare(f"cmake -S {CONSUMERS} -B . -DCMAKE_PREFIX_PATH={tree} && cmake --build .")
    bare(f"./shared && ./static && LD_LIBRARY_PATH={STAND_IN} ROWCL_DEVICE=cuda ./shared")


def test_pip_builds_from_the_source_distribution_a_folder_or_a_git_url(tmp_path):
    run = functools.partial(subprocess.check_output, shell=True, cwd=tmp_path, text=True)
    quickly = "CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off"
    quickly += f" ROWCL_OBJECT_CACHE={ROOT}/target/objects CARGO_TARGET_DIR={ROOT}/target/wheels"
    pip = "env -u PYTHONPATH fresh/bin/pip"
    run(f"{sys.executable} -m venv fresh")
    for source in only(DIST, "rowcl-*.[0-9].tar.gz"), ROOT, f"git+file://{ROOT}":
        run(f"{quickly} {pip} install {source}")
        assert run("fresh/bin/python -I", input=FOUR_FAMILIES) == RESULTS
        # Its Clang is much newer than the system's. The stand-in refuses a call or a stack.
        assert_known_answers(run)
        assert list(tmp_path.glob("fresh/lib/*/site-packages/rowcl/py.typed"))
        assert re.findall(r"^\w+", run(f"{pip} freeze"), re.MULTILINE) == ["numpy", "rowcl"]
        run(f"{pip} uninstall --yes rowcl")
