"""Every variant of the gpu profile, through the compilers for NVIDIA, AMD and Intel GPUs."""

import dataclasses
import functools
import lzma
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import tightness
from common import TOOLS, Check, Variant, kernels, program_of, require, run, variants

CLANG = ["clang-15", "-xcl", "-cl-std=CL1.2", "-Xclang", "-finclude-default-header"]
PTXAS = TOOLS / "nvidia/nvidia/cuda_nvcc/bin/ptxas"
MOVING = {"copy", "where_rows", "where_elements", "compact_rows", "gather", "scatter_copy", "plan"}
MOVING |= {"scatter_reduce", "span_reduce", "all_spans", "all_spans_grad"}


@dataclasses.dataclass
class Code:
    scratch_bytes: int
    """Of memory that stands in for registers, in the worst kernel."""
    is_wide: bool
    """It both loads and stores 128 bits at a time."""
    excesses: list[str] = dataclasses.field(default_factory=list)


def largest(pattern: str, text: str) -> int:
    return max(map(int, re.findall(pattern, text)))


def libclc(name: str) -> list[str]:
    return ["-O3", "-Xclang", "-mlink-builtin-bitcode", "-Xclang", f"/usr/lib/clc/{name}.bc"]


def nvidia(source: Path, defines: list[str], folder: Path) -> Code:
    target = ["-target", "nvptx64-nvidia-nvcl", "-march=sm_80", *libclc("nvptx64--nvidiacl")]
    run(*CLANG, *target, *defines, "-S", source, "-o", folder / "k.ptx")
    report = run(PTXAS, "-arch=sm_90", "-v", "k.ptx", cwd=folder).stderr
    ptx = (folder / "k.ptx").read_text()
    wide = [
        re.search(rf"{access}\.global(\.nc)?\.(v4\.\w32|v2\.\w64)", ptx) for access in ("ld", "st")
    ]
    return Code(
        largest(r"(\d+) bytes (?:stack frame|spill)", report),
        all(wide),
        tightness.of_ptx(defines, ptx, report),
    )


def amd(source: Path, defines: list[str], folder: Path) -> Code:
    target = [
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx90a",
        "-nogpulib",
        *libclc("amdgcn--amdhsa"),
    ]
    assembly = run(*CLANG, *target, *defines, "-S", source, "-o-").stdout
    wide = [f"global_{access}_dwordx4" in assembly for access in ("load", "store")]
    return Code(
        largest(r"ScratchSize: (\d+)", assembly), all(wide), tightness.of_amd(defines, assembly)
    )


def intel(source: Path, defines: list[str], folder: Path) -> Code:
    # DG2 has no f64 arithmetic, and rowcl would not ask it for any.
    device, smallest_sub_group = ("pvc", 16) if "-DF64" in defines else ("dg2", 8)
    options = " ".join(["-cl-std=CL1.2", f"-DNARROWEST={smallest_sub_group}", *defines])
    command = ["ocloc", "compile", "-file", source, "-device", device, "-options", options]
    report = run(*command, cwd=folder, IGC_ShaderDumpEnable=1, IGC_DumpToCurrentDir=1).stdout
    listing = "".join(path.read_text() for path in folder.glob("*asm"))
    require(listing, "ocloc left no listing")
    # A kernel that spills is compiled again with its arrays in private memory, and no warning.
    scratch = [32 * int(registers) for registers in re.findall(r"spilled around (\d+)", report)]
    scratch += map(int, re.findall(r"private memory size (\d+)", listing))
    wide = [
        re.search(rf"{dg2}\w*\.(RGBA|4\.4|8\.2)|lsc_{pvc}\.ugm .*:d(32x4|64x2)\b", listing)
        for dg2, pvc in (("gather", "load"), ("scatter", "store"))
    ]
    return Code(max(scratch, default=0), all(wide))


def defines_of(variant: Variant) -> list[str]:
    return [f"-D{name}" for name in (*variant, "GROUP=256", "BUILTINS=0")]


def source_of(variant: Variant) -> Path:
    return kernels() / f"{program_of(variant)}.cl"


def moves_vectors(variant: Variant) -> bool:
    return program_of(variant) in MOVING and "LANES=1" not in variant


def moves_f32(variant: Variant) -> bool:
    """Every variant that has a budget in tightness.py is among these."""
    is_dense = program_of(variant) in tightness.DENSE
    return variant[1] in ("F32", "U32") and (is_dense or moves_vectors(variant))


def compiles_well(compiler: Callable[[Path, list[str], Path], Code], takes_moves: bool) -> str:
    """Takes the variants that move f32, or else all others."""
    chosen = [each for each in sorted(variants("gpu")) if moves_f32(each) == takes_moves]
    problems, wide = [], 0
    for variant in chosen:
        with tempfile.TemporaryDirectory() as folder:
            code = compiler(source_of(variant), defines_of(variant), Path(folder))
        problems += [f"{each}: {' '.join(variant)}" for each in code.excesses]
        if code.scratch_bytes:
            problems.append(f"{code.scratch_bytes} bytes of scratch: {' '.join(variant)}")
        if moves_vectors(variant):
            wide += 1
            if not code.is_wide:
                problems.append(f"no 128-bit accesses: {' '.join(variant)}")
    require(not problems, "\n".join(problems))
    require(chosen, "there are no such variants")
    return f"{len(chosen)} variants without scratch, {wide} of them moving 128 bits at a time"


def ptxas_report(module: str, architecture: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "k.ptx").write_bytes(lzma.decompress(Path(module).read_bytes()))
        return run(PTXAS, f"-arch={architecture}", "-v", "k.ptx", cwd=folder).stderr


def ptxas_accepts(architecture: str, step: int) -> str:
    """The modules that the library holds, or every so many."""
    modules = (kernels() / "modules.txt").read_text().splitlines()
    require(len(modules) == len(variants("gpu")), f"there are {len(modules)} modules")
    for module in modules[::step]:
        report = ptxas_report(module, architecture)
        require(not largest(r"(\d+) bytes (?:stack frame|spill)", report), f"{module}: {report}")
    return f"{len(modules[::step])} modules, none with scratch"


def half_the_warps_fit() -> str:
    """An sm_90 has registers for 32 of its 64 warps if each thread takes at most 64.

    The variants of aligned_runs from 6 on are for halves, which take a few more.
    """
    counts = {}
    for module in (kernels() / "modules.txt").read_text().splitlines():
        if re.search(r"-(aligned_runs_[0-5]|column_staged_\d)\.", module):
            report = ptxas_report(module, "sm_90")
            for name, count in re.findall(
                r"entry function '(reduce_\w+)'.*?Used (\d+)", report, re.DOTALL
            ):
                counts[name, Path(module).stem] = int(count)
    over = {kernel: count for kernel, count in counts.items() if count > 64}
    require(counts and not over, f"too many registers: {over}")
    return f"{len(counts)} kernels take at most {max(counts.values())} registers"


def needs_no_extension() -> str:
    plain = [each for profile in ("gpu", "cpu") for each in variants(profile) if "F64" not in each]
    for variant in plain:
        run(
            *CLANG,
            "-target",
            "spir",
            "-Xclang",
            "-cl-ext=-all",
            "-Werror",
            "-fsyntax-only",
            *defines_of(variant),
            source_of(variant),
        )
    return f"{len(plain)} variants have no stray double"


CHECKS: dict[str, Check] = {
    "compiler for NVIDIA, moves of f32": functools.partial(compiles_well, nvidia, True),
    "compiler for AMD, moves of f32": functools.partial(compiles_well, amd, True),
    "ptxas for sm_75, some modules": functools.partial(ptxas_accepts, "sm_75", 7),
    "ptxas for sm_90, registers of reductions": half_the_warps_fit,
    "compiler without extensions": needs_no_extension,
}
SLOW_CHECKS: dict[str, Check] = {
    "ptxas for sm_90": functools.partial(ptxas_accepts, "sm_90", 1),
    "compiler for Intel, other variants": functools.partial(compiles_well, intel, False),
    "compiler for Intel, moves of f32": functools.partial(compiles_well, intel, True),
    "compiler for NVIDIA, other variants": functools.partial(compiles_well, nvidia, False),
    "compiler for AMD, other variants": functools.partial(compiles_well, amd, False),
}
