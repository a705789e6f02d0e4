"""`python -m rowcl`, the examples, and the samples in the manual."""

import subprocess

import pytest

import rowcl
from helpers import ROOT, python, samples, without_opencl


def test_the_self_test_passes_with_no_opencl(tmp_path):
    run = python("-m", "rowcl", **without_opencl(tmp_path))
    assert (run.returncode, "0: host" in run.stdout, ": ok" in run.stdout) == (0, True, True)


def test_a_driver_that_computes_wrongly_fails_the_self_test():
    spoiled = {"SPY_OLD": "PHILOX_ROUNDS 10", "SPY_NEW": "PHILOX_ROUNDS 9", "ROWCL_PROFILE": "gpu"}
    run = python("-m", "rowcl", OPENCL_DYLIB_PATH=str(ROOT / "build/ctest/libspy.so"), **spoiled)
    assert (run.returncode, "Traceback" in run.stderr) == (1, False)
    assert f"{rowcl.devices()[0].name} gives wrong f32 results for choice on" in run.stderr


def test_all_four_families_run_without_loading_opencl():
    program = """
import rowcl
rowcl.where([1], 1, 2), rowcl.gather_rows([1], [0]), rowcl.choice(9, 1), rowcl.all_spans([1], 1)
print("OpenCL" in open("/proc/self/maps").read())
"""
    assert python("-c", program).stdout == "False\n"


def test_a_plan_that_the_host_has_no_memory_for_raises():
    program = """
import resource, numpy, rowcl
index = numpy.arange(10**7)
rowcl.RowPlan(index[:9], 9)
pages = int(open("/proc/self/statm").read().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + 2 * 10**8, -1))
try:
    rowcl.RowPlan(index, len(index))
except MemoryError as error:
    print(isinstance(error, rowcl.Error))
"""
    assert python("-c", program).stdout == "True\n"


@pytest.mark.parametrize("code", samples("python"))
def test_python_samples_run_with_no_opencl(code, tmp_path):
    run = python("-c", code, **without_opencl(tmp_path))
    assert run.returncode == 0, run.stderr


def assert_builds_and_runs(compiler, code, tmp_path):
    folder, program = ROOT / "build/ctest", tmp_path / "sample"
    flags = f"-Wall -Wextra -pedantic -Werror -I{ROOT}/include -Wl,-rpath,{folder} -o {program}"
    command = [*compiler.split(), *flags.split(), "-", "-xnone", folder / "librowcl.so.1"]
    subprocess.run(command, input=code, text=True, check=True)
    assert subprocess.run(program, env=without_opencl(tmp_path)).returncode == 0


@pytest.mark.parametrize("code", samples("c"))
def test_c_samples_run_with_no_opencl(code, tmp_path):
    assert_builds_and_runs("cc -std=c99 -xc", code, tmp_path)


@pytest.mark.parametrize("code", samples("cpp"))
def test_cpp_samples_run_with_no_opencl(code, tmp_path):
    assert_builds_and_runs("c++ -std=c++11 -xc++", code, tmp_path)
