"""The ctypes declarations say what the header says."""

import ctypes
import re

from conftest import ROOT
from rowcl import _abi

HEADER = re.sub(r"//.*", "", (ROOT / "include/rowcl.h").read_text())
STRUCTS = {
    name: getattr(_abi, name.title().replace("_", ""))
    for name in re.findall(r"struct rowcl_(\w+) \{", HEADER)
}
SCALARS = {
    "char": ctypes.c_char,
    "double": ctypes.c_double,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "rowcl_status": ctypes.c_int32,
    "size_t": ctypes.c_size_t,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
}


def ctype(declaration):
    base = re.sub(r"\b(const|struct)\b", "", declaration).split()[0]
    # Handles and `void` have no type of their own.
    result = SCALARS.get(base) or STRUCTS.get(base.removeprefix("rowcl_"))
    for _ in range(declaration.count("*")):
        special = {None: ctypes.c_void_p, ctypes.c_char: ctypes.c_char_p}
        result = special.get(result) or ctypes.POINTER(result)
    for count in re.findall(r"\[(\w+)\]", declaration):
        result *= _abi.MAX_RANK if count == "ROWCL_MAX_RANK" else int(count)
    return result


def test_signatures_match():
    for name, declared in _abi.SIGNATURES.items():
        result, parameters = re.search(
            rf"^(.*)\browcl_{name}\(([^)]*)\);", HEADER, re.MULTILINE
        ).groups()
        parts = [result] + [each for each in parameters.split(",") if each != "void"]
        assert tuple(map(ctype, parts)) == declared, name


def test_structs_match():
    assert len(STRUCTS) == 7
    for name, struct in STRUCTS.items():
        fields = re.search(rf"struct rowcl_{name} \{{([^}}]*);", HEADER)[1].split(";")
        assert (
            tuple((re.search(r"(\w+)(\[.*)?$", each)[1], ctype(each)) for each in fields)
            == struct._fields_
        )


def test_constants_match():
    def short(dtype):
        return re.sub(r"(?<=^u)int|(?<=^i)nt|(?<=f)loat|(?<=c)omplex", "", dtype)

    groups = {
        "ERROR_": _abi.ERRORS,
        "OP_": _abi.OPS,
        "NEGATIVE_": _abi.NEGATIVES,
        "LAYOUT_": _abi.LAYOUTS,
        "DEVICE_": _abi.DEVICE_KINDS,
    }
    ours = {
        prefix + name.upper(): value
        for prefix, group in groups.items()
        for name, value in group.items()
    }
    ours |= {short(name).upper(): value for name, value in _abi.DTYPES.items()}
    defined = re.findall(r"#define ROWCL_(?!VERSION|OK)(\w+) (\d+)", HEADER)
    assert {**ours, "MAX_RANK": _abi.MAX_RANK} == {name: int(value) for name, value in defined}
