"""The C suite on independent runtimes, under a sanitizer and from the bundle."""

import functools
import os
import shutil
import sys
import tempfile
import threading
from pathlib import Path

from common import BUILT, ROOT, TOOLS, Check, require, run

POCL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
SPY = {"OPENCL_DYLIB_PATH": str(BUILT / "libspy.so")}
STAND_IN = ROOT / "build/stand-in"
ON_CUDA = {"LD_LIBRARY_PATH": STAND_IN, "ROWCL_DEVICE": "cuda"}
RUNTIMES = {
    "PoCL 3": POCL,
    "PoCL 7": {"OCL_ICD_VENDORS": f"{TOOLS}/pocl7/etc/OpenCL/vendors"},
    "Intel": {"OCL_ICD_VENDORS": f"{TOOLS}/intel/etc/OpenCL/vendors"},
    "small PoCL": POCL | {"POCL_MAX_WORK_GROUP_SIZE": "64", "POCL_MEMORY_LIMIT": "1"},
}
# Compiling is nearly all of the time, and each type multiplies it.
TYPES = [] if os.environ.get("EVERY_TYPE") else ["--f32"]


def suite(*left_out: str, **settings: object) -> list[str]:
    """`make test` has the tests that concern only the built-in device."""
    done = run(BUILT / "suite", *TYPES, "--except", "built_in.c", *left_out, **settings)
    return done.stdout.splitlines()


def suite_passes(runtime: str, profile: str) -> str:
    settings = RUNTIMES[runtime] | {"ROWCL_PROFILE": profile}
    # These make many contexts, and Intel's runtime compiles afresh for each.
    suite("guest.c", "asynchronous.c", ROWCL_HOST_MEMORY="copy", **settings)
    lines = suite(ROWCL_HOST_MEMORY="auto", **settings)
    require(not lines[0].startswith("host"), f"{runtime} offers no device")
    return f"{lines[-1]} in both memory modes, on {lines[0]}"


def default_pocl_passes() -> str:
    suite_passes("PoCL 3", "cpu")
    streaming = {"ROWCL_PROFILE": "cpu", "SPY_NO_CACHE": "1"}
    suite("guest.c", "devices_are_found", **POCL, **SPY, **streaming)
    run(BUILT / "spied", ROWCL_DEVICE="Portable", **POCL, **SPY)
    return f"{suite(**POCL)[-1]} on an automatic context; also alone, streaming and spied on"


def every_type_passes_on_pocl() -> str:
    done = run(BUILT / "suite", "known_answers.c", "types.c", ROWCL_PROFILE="gpu", **POCL)
    return done.stdout.splitlines()[-1]


def small_groups_pass() -> str:
    settings = POCL | SPY | {"ROWCL_PROFILE": "gpu", "SPY_KERNEL_GROUP": "32"}
    return run(
        BUILT / "suite", "--f32", "known_answers.c", "tile_size", **settings
    ).stdout.splitlines()[-1]


MESA_ROOT = TOOLS / "mesa"
FILLING_MESA_ROOT = threading.Lock()


@functools.cache
def fill_mesa_root() -> None:
    """Runs once, since a second copy would overwrite the files under a running suite."""
    shutil.copytree(BUILT, MESA_ROOT / "suite", dirs_exist_ok=True)
    (MESA_ROOT / "proc/meminfo").write_text(Path("/proc/meminfo").read_text())
    run("cc", "-shared", "-fPIC", "conformance/as_skylake.c", "-o", MESA_ROOT / "as_skylake.so")


def mesa_passes(*arguments: str) -> str:
    with FILLING_MESA_ROOT:
        fill_mesa_root()
    settings = {
        "LD_LIBRARY_PATH": "/suite",
        "RUSTICL_ENABLE": "llvmpipe",
        "ROWCL_DEVICE": "rusticl",
        # These two shorten llvmpipe's last step, from NIR to the CPU's code, which takes nearly all
        # of the time. The steps that it shares with Mesa's GPU drivers run as usual.
        "GALLIVM_PERF": "nopt",
        "LP_NATIVE_VECTOR_WIDTH": 128,
    }
    program = "env", "LD_PRELOAD=/as_skylake.so", "/suite/suite"
    lines = run("chroot", MESA_ROOT, *program, *arguments, **settings).stdout.splitlines()
    return f"{lines[-1]} on {lines[0]}"


def sanitized_suite_passes() -> str:
    # The built-in device's kernels are instrumented. The Rust around them is not.
    flags = "-fsanitize=address -mllvm -asan-instrumentation-with-call-threshold=0"
    folder = ROOT / "target/sanitized/debug"
    run(
        *("cargo", "build", "--locked", "--target-dir", folder.parent),
        CFLAGS=f"{flags} -mllvm -asan-stack=0",
        CLANG_PATH="clang-15",
        CARGO_PROFILE_DEV_OPT_LEVEL=1,
        CARGO_PROFILE_DEV_DEBUG="false",
    )
    shutil.copy(folder / "librowcl.so", folder / "librowcl.so.1")
    for data in BUILT.glob("*.txt"):
        shutil.copy(data, folder)
    # The spy's reference counts cover the OpenCL objects, which this hides.
    others = "pocl", "LLVM", "clang", "OpenCL", "stdc++"
    (folder / "others").write_text("".join(f"leak:lib{name}\n" for name in others))
    settings = POCL | {
        "LSAN_OPTIONS": f"suppressions={folder}/others",
        "ASAN_OPTIONS": "malloc_context_size=6",
        "ROWCL_SIZES": "exact",
    }

    def build(program: str, *sources: Path) -> Path:
        options = ["-O1", "-g", "-fsanitize=address", "-ffp-contract=off", "-Iinclude", "-pthread"]
        libraries = [folder / "librowcl.so.1", f"-Wl,-rpath,{folder}", "-lm"]
        run("clang-15", *options, *sources, *libraries, "-o", folder / program)
        return folder / program

    program = build("suite", *sorted(ROOT.glob("ctest/*.c")))
    # The sanitizer has its own allocator, and its own ideas of stacks and address space.
    left_out = ["--except", "memory_stays_flat", "built_in.c", "exit_with_work"]
    # That test leaves its handles behind on purpose.
    run(program, "exit_with_work", ROWCL_PROFILE="gpu", ASAN_OPTIONS="detect_leaks=0", **POCL)
    run(program, *TYPES, *left_out, ROWCL_PROFILE="gpu", ROWCL_HOST_MEMORY="copy", **settings)
    done = run(program, *left_out, ROWCL_DEVICE="host", **settings)
    planted = build("planted", ROOT / "conformance/planted_faults.c")
    for fault, report in (("leak", "LeakSanitizer"), ("overrun", "heap-buffer-overflow")):
        found = run("sh", "-c", f"! {planted} {fault}", **settings).stderr
        require(report in found, f"a planted {fault} went unseen: {found}")
    return f"{done.stdout.splitlines()[-1]}, and a planted leak and overrun are found"


def bundle_works_without_an_icd_file() -> str:
    with tempfile.TemporaryDirectory() as folder:
        bundle = shutil.copytree(ROOT / "build/bundle", Path(folder, "bundle"))
        megabytes = sum(path.stat().st_size for path in bundle.rglob("*")) / 1e6
        require(megabytes < 40, f"the bundle has {megabytes:.0f} MB")
        driver = Path(POCL["OCL_ICD_VENDORS"]).read_text().strip()
        settings = {
            "OCL_ICD_VENDORS": driver,
            "PYTHON": TOOLS / "torch/bin/python",
            "BENCH": "where-rows-small",
            "SLOWNESS": 10,
        }
        as_a_card = settings | {"ROWCL_PROFILE": "gpu"}
        run(bundle / "check", "cpu", "--f32", "known_answers", cwd=Path(folder), **as_a_card)
        report = Path(folder, "report/report.txt").read_text()
        require("| where-rows-small" in report and report.endswith("All passed.\n"), report)
        run("sh", "-c", f"! {bundle}/check --tests-only", cwd=Path(folder), **settings)
        report = Path(folder, "report/report.txt").read_text()
        require("'gpu' matches no device" in report, report)
        settings["LD_LIBRARY_PATH"] = STAND_IN
        run(bundle / "check", "--tests-only", "cuda", "guest.c", cwd=Path(folder), **settings)
    return f"{megabytes:.1f} MB; it runs on CUDA too, and without a GPU the plain check fails"


def on_other_runtimes(profile: str) -> dict[str, Check]:
    return {
        f"{runtime}, {profile} profile": functools.partial(suite_passes, runtime, profile)
        for runtime in list(RUNTIMES)[1:]
    }


def within_gpu_budgets() -> str:
    script = ROOT / "conformance/budgets.py"
    return run(sys.executable, script, SPY_UNITS=132, **POCL, **SPY).stdout.strip()


def within_counted_budgets() -> str:
    script = ROOT / "conformance/counts.py"
    return "\n" + run(sys.executable, script, STAND_IN_UNITS=132, **ON_CUDA).stdout.strip()


def longest_sums_pass_on_cuda() -> str:
    tests = "two_to_the_25_ones", "overlapping_spans_with_modest_room"
    lines = run(BUILT / "suite", *tests, **ON_CUDA).stdout.splitlines()
    return f"{lines[-1]} on {lines[0]}"


def lanes_need_not_keep_in_step(order: int) -> str:
    left_out = "built_in.c", "races.c", "large.c", "guest.c", "known_answers.c", "halves_accumulate"
    arguments = "--brief", "--f32", "--except", *left_out
    return run(BUILT / "suite", *arguments, STAND_IN_LANES=order, **ON_CUDA).stdout.splitlines()[-1]


def keeps_what_transformers_keeps() -> str:
    return run(TOOLS / "torch/bin/python", ROOT / "conformance/language_model.py").stdout.strip()


CHECKS: dict[str, Check] = {
    "GPU budgets": within_gpu_budgets,
    "GPU counts": within_counted_budgets,
    "distilgpt2": keeps_what_transformers_keeps,
    "bundle": bundle_works_without_an_icd_file,
}
SLOW_CHECKS: dict[str, Check] = {
    # A launch takes milliseconds there, which is too long for 100,000 calls.
    "Mesa, the suite": functools.partial(
        mesa_passes, *TYPES, "--except", "built_in.c", "known_answers.c", "memory_stays_flat"
    ),
    "Mesa, answers of every type": functools.partial(
        mesa_passes, "known_answers.c", "comes_to_zero"
    ),
    "AddressSanitizer": sanitized_suite_passes,
    "PoCL 3, cpu profile": default_pocl_passes,
    "PoCL 3, answers of every type": every_type_passes_on_pocl,
    "CUDA, the longest sums": longest_sums_pass_on_cuda,
    "CUDA, lanes alone from the first": functools.partial(lanes_need_not_keep_in_step, 1),
    "CUDA, lanes alone from the last": functools.partial(lanes_need_not_keep_in_step, -1),
    "kernels that need small groups": small_groups_pass,
    # `make test` has PoCL 3's gpu profile.
    **on_other_runtimes("gpu"),
    **on_other_runtimes("cpu"),
}
