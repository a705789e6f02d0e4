"""Other processors and systems, with conda-forge's Rust, which has their standard libraries."""

import functools
import os
import shutil

from common import ROOT, TOOLS, Check, require, run

ARM = "aarch64-unknown-linux-gnu"
FOLDER = ROOT / "target/cross"
EMULATOR = "qemu-aarch64"
# It aborts on a new thread in the child of a process with threads, ignores RLIMIT_AS, and has
# its own tables counted as the program's resident memory.
BEYOND_THE_EMULATOR = "forked_in_the_middle", "a_lack_of_host_memory", "at_most_256_mb"


def cargo(command: str, target: str, **settings: object) -> None:
    done = run(
        *("cargo", command, "--release", "--locked", "--target", target, "--target-dir", FOLDER),
        PATH=f"{TOOLS}/cross/bin:{os.environ['PATH']}",
        CLANG_PATH="clang-15",
        **settings,
    )
    require("warning" not in done.stderr, done.stderr[-4000:])


def suite_passes_on_arm() -> str:
    compiler, folder = "aarch64-linux-gnu-gcc", FOLDER / ARM / "release"
    cargo("build", ARM, CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=compiler)
    library = shutil.copy(folder / "librowcl.so", folder / "librowcl.so.1")
    for data in ROOT.glob("ctest/*.txt"):
        shutil.copy(data, folder)
    options = ["-O2", "-ffp-contract=off", "-Iinclude", "-pthread", "-Wl,-rpath,$ORIGIN"]
    run(compiler, *options, *sorted(ROOT.glob("ctest/*.c")), library, "-lm", "-o", folder / "suite")
    settings = {"QEMU_LD_PREFIX": "/usr/aarch64-linux-gnu", "SUITE_EMULATOR": EMULATOR}
    done = run(EMULATOR, folder / "suite", "--except", *BEYOND_THE_EMULATOR, **settings)
    lines = done.stdout.splitlines()
    return f"{lines[-1]} on {lines[0]}"


def compiles(target: str, archiver: str, kind: str) -> str:
    # The kernels include no header, so they need no SDK.
    cargo("check", target, AR=archiver, SDKROOT=FOLDER)
    archive = max(
        (FOLDER / target).glob("release/build/*/out/librowcl_kernels.a"), key=os.path.getmtime
    )
    listing = run("llvm-objdump-15", "--section-headers", archive).stdout
    objects = listing.count(f"file format {kind}")
    require(objects, f"{archive} has no object in the format {kind}")
    return f"cargo check passes, with {objects} kernel objects"


def oldest_pytorch_passes() -> str:
    tests = [f"tests/integration/test_{name}.py" for name in ("operators", "graphs", "torch")]
    return run(TOOLS / "oldest/bin/python", "-m", "pytest", "-q", *tests).stdout.splitlines()[-1]


SLOW_CHECKS: dict[str, Check] = {
    "PyTorch 2.10 on Python 3.10": oldest_pytorch_passes,
    "Arm": suite_passes_on_arm,
    "macOS": functools.partial(compiles, "aarch64-apple-darwin", "llvm-ar-15", "mach-o arm64"),
    "Windows": functools.partial(compiles, "x86_64-pc-windows-msvc", "llvm-lib-15", "coff-x86-64"),
}
