"""`python -m rowcl`, the examples, and the samples in the manual."""

import re
import subprocess

import pytest

import rowcl
from conftest import ROOT, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def samples(language):
    found = [
        pytest.param(code, id=f"{page.name}-{number}")
        for page in PAGES
        for number, code in enumerate(
            re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
        )
    ]
    assert found
    return found


def test_the_self_check_passes():
    run = python("-m", "rowcl")
    assert (run.returncode, run.stdout.count(": ok")) == (0, 4)
    assert rowcl.devices()[0].name in run.stdout


def test_without_opencl_the_package_imports_and_says_what_to_install(tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    (tmp_path / "libOpenCL.so").touch()
    run = python("-m", "rowcl", LD_LIBRARY_PATH=str(tmp_path))
    assert (run.returncode, "Traceback" in run.stderr) == (1, False)
    assert "pocl-opencl-icd" in run.stderr


def test_pytorch_is_imported_only_on_request():
    run = python("-c", "import rowcl, sys; rowcl.permutation(99); print('torch' in sys.modules)")
    assert run.stdout == "False\n"


def test_the_span_classifier_trains_alike_both_ways():
    run = python("examples/span_classifier.py", "--steps", 3)
    assert (run.returncode, "The losses agree" in run.stdout) == (0, True), run.stderr


def test_two_ranks_share_one_shuffle():
    launcher = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    run = python(*launcher, "examples/sharded_shuffle.py", GLOO_SOCKET_IFNAME="lo")
    assert (run.returncode, "2 ranks" in run.stdout) == (0, True), run.stderr


@pytest.mark.parametrize("code", samples("python"))
def test_python_samples_run(code):
    exec(code, {})


@pytest.mark.parametrize("code", samples("c"))
def test_c_samples_run(code, tmp_path):
    folder, program = ROOT / "build/ctest", tmp_path / "sample"
    flags = [
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-pedantic",
        "-Werror",
        f"-I{ROOT}/include",
        f"-Wl,-rpath,{folder}",
    ]
    subprocess.run(
        ["cc", *flags, "-o", program, "-xc", "-", "-xnone", folder / "librowcl.so.1"],
        input=code,
        text=True,
        check=True,
    )
    assert subprocess.run(program).returncode == 0
