"""The C suite, with its digests, on independent runtimes, under a sanitizer and from the bundle."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

from common import BUILT, ROOT, TOOLS, Check, Failure, require, run

POCL = {"OCL_ICD_VENDORS": "/etc/OpenCL/vendors/pocl.icd"}
# `make test` covers the system's PoCL as it is.
RUNTIMES = {
    "PoCL 7": {"OCL_ICD_VENDORS": f"{TOOLS}/pocl7/etc/OpenCL/vendors"},
    "Intel": {"OCL_ICD_VENDORS": f"{TOOLS}/intel/etc/OpenCL/vendors"},
    "small PoCL": POCL | {"POCL_MAX_WORK_GROUP_SIZE": "64", "POCL_MEMORY_LIMIT": "1"},
}
# Compiling is nearly all of the time, and each type multiplies it.
TYPES = [] if os.environ.get("EVERY_TYPE") else ["--f32"]


def suite_passes(runtime: str, profile: str) -> str:
    settings = RUNTIMES[runtime] | {"ROWCL_PROFILE": profile}
    # These make many contexts, and Intel's runtime compiles afresh for each.
    run(
        BUILT / "suite",
        *TYPES,
        "--except",
        "guest.c",
        "asynchronous.c",
        ROWCL_HOST_MEMORY="copy",
        **settings,
    )
    done = run(BUILT / "suite", *TYPES, ROWCL_HOST_MEMORY="auto", **settings)
    lines = done.stdout.splitlines()
    return f"{lines[-1]} in both memory modes, on {lines[0]}"


def sanitized_suite_passes() -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for data in BUILT.glob("*.txt"):
            shutil.copy(data, folder)
        # The spy's reference counts cover the OpenCL objects, which this hides.
        (folder / "others").write_text(
            "leak:libpocl\nleak:libLLVM\nleak:libclang\nleak:libOpenCL\n"
        )
        settings = POCL | {
            "LSAN_OPTIONS": f"suppressions={folder}/others",
            "ASAN_OPTIONS": "malloc_context_size=6",
        }

        def build(program: str, *sources: Path) -> Path:
            flags = [
                "-O1",
                "-g",
                "-fsanitize=address",
                "-ffp-contract=off",
                "-Iinclude",
                f"-Wl,-rpath,{BUILT}",
            ]
            run(
                "cc",
                *flags,
                *sources,
                BUILT / "librowcl.so.1",
                "-lm",
                "-pthread",
                "-o",
                folder / program,
            )
            return folder / program

        suite = build("suite", *sorted(ROOT.glob("ctest/*.c")))
        # The sanitizer's quarantine makes memory grow.
        arguments = [*TYPES, "--except", "memory_stays_flat"]
        for profile, memory in (("gpu", "copy"), ("cpu", "auto")):
            done = run(
                suite, *arguments, ROWCL_PROFILE=profile, ROWCL_HOST_MEMORY=memory, **settings
            )
        try:
            run(build("leak", ROOT / "conformance/planted_leak.c"), **settings)
        except Failure as failure:
            require("LeakSanitizer" in str(failure), str(failure))
            return f"{done.stdout.splitlines()[-1]}, and a planted leak is found"
    raise Failure("a planted leak went unseen")


def bundle_works_without_an_icd_file() -> str:
    with tempfile.TemporaryDirectory() as folder:
        bundle = shutil.copytree(ROOT / "build/bundle", Path(folder, "bundle"))
        megabytes = sum(path.stat().st_size for path in bundle.rglob("*")) / 1e6
        require(megabytes < 30, f"the bundle has {megabytes:.0f} MB")
        driver = Path(POCL["OCL_ICD_VENDORS"]).read_text().strip()
        settings = {
            "OCL_ICD_VENDORS": driver,
            "PYTHON": TOOLS / "venv/bin/python",
            "BENCH": "where-rows-small --no-floors",
        }
        run(bundle / "check", "cpu", "--f32", "digest", cwd=Path(folder), **settings)
        report = Path(folder, "report/report.txt").read_text()
        require("| where-rows-small" in report and report.endswith("All passed.\n"), report)
    return f"{megabytes:.1f} MB"


CHECKS: dict[str, Check] = {
    f"{runtime}, {profile} profile": functools.partial(suite_passes, runtime, profile)
    for runtime in RUNTIMES
    for profile in ("gpu", "cpu")
} | {"AddressSanitizer": sanitized_suite_passes, "bundle": bundle_works_without_an_icd_file}
