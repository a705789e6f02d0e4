"""Budgets of instructions and registers, read from what Clang makes for NVIDIA and AMD."""

import re

DENSE = {"dense_copy", "dense_gather", "dense_where", "dense_where_rows"}
IN_FLIGHT = 4
MOST_INSTRUCTIONS, MOST_REGISTERS = 120, 48
MOST_FOR_A_SPAN = 40

WIDE = r"\.global(?:\.nc)?\.(?:v4\.\w32|v2\.\w64)"


def _program(defines: list[str]) -> str:
    """Nothing for a variant that has no budget: all but those for vectors of 4-byte elements."""
    program = defines[0].removeprefix("-DPROGRAM=")
    is_wide = program in DENSE or "-DLANES=1" not in defines
    return program if is_wide and {"-DF32", "-DU32"} & {*defines} else ""


def _instructions(ptx: str) -> int:
    # A parameter is an operand on the card, and takes no instruction.
    return len(re.findall(r"^\t(?!ld\.param)[a-z@].*;$", ptx, re.MULTILINE))


def _loops(ptx: str) -> list[str]:
    """From each label to each later branch to it."""
    return [
        ptx[label.end() : label.end() + branch.end()]
        for label in re.finditer(r"^(\S+):", ptx, re.MULTILINE)
        for branch in re.finditer(rf"\s{re.escape(label[1])};", ptx[label.end() :])
    ]


def of_ptx(defines: list[str], ptx: str, report: str) -> list[str]:
    program, excesses = _program(defines), []
    if program in DENSE:
        most = max(map(_instructions, ptx.split(".entry ")[1:]))
        registers = max(map(int, re.findall(r"Used (\d+) registers", report)))
        if not (0 < most <= MOST_INSTRUCTIONS and registers <= MOST_REGISTERS):
            excesses.append(f"{most} instructions and {registers} registers")
    if program == "all_spans":
        steady = [loop for loop in _loops(ptx) if len(re.findall(f"st{WIDE}", loop)) == IN_FLIGHT]
        each = min(map(_instructions, steady), default=10**6) / IN_FLIGHT
        if each > MOST_FOR_A_SPAN:
            excesses.append(f"{each} instructions a store")
    if program == "all_spans_grad":
        stretches = re.split(r"bar\.sync|\.entry ", ptx)
        if max(len(re.findall(f"ld{WIDE}", each)) for each in stretches) < IN_FLIGHT:
            excesses.append(f"fewer than {IN_FLIGHT} loads a barrier")
    return excesses


def of_amd(defines: list[str], assembly: str) -> list[str]:
    if _program(defines) not in DENSE:
        return []
    excesses = []
    for kernel in assembly.split("-- Begin function ")[1:]:
        loads = [load.start() for load in re.finditer("global_load_dwordx4", kernel)]
        if len(loads) < IN_FLIGHT or "vmcnt(0)" in kernel[loads[0] : loads[-1]]:
            excesses.append(f"{kernel.split()[0]} waits between its loads")
    if (registers := max(map(int, re.findall(r"NumVgprs: (\d+)", assembly)))) > MOST_REGISTERS:
        excesses.append(f"{registers} registers")
    return excesses
