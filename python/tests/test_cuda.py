"""CUDA, on the stand-in for its driver."""

import re
import subprocess

import pytest

from helpers import CUDA_HEADERS, ROOT, STAND_IN, python

# Each type stands for its size, and for whether the callee may write through it.
SAME_SHAPE = """
#include <cuda.h>
#include <cstddef>
#include <type_traits>
template <class T> constexpr int shape() {
  using To = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T> && !std::is_class_v<To> && !std::is_void_v<To>)
    return 100 + sizeof(To);
  else
    return sizeof(T);
}
template <int...> struct Shapes {};
template <class... Each> Shapes<shape<Each>()...> shapes(CUresult (*)(Each...));
"""
SIZES = {"i32": 4, "u32": 4, "u64": 8, "usize": 8, "Handle": 8, "c_char": 1}


def shape(rust):
    if not rust.startswith("*"):
        return SIZES[rust]
    target = rust.split(" ", 1)[1]
    return 8 if target in ("c_void", "Rectangle") else 100 + SIZES.get(target, 8)


def test_the_declarations_are_those_of_nvidias_header():
    rust = (ROOT / "src/backend/cuda/api.rs").read_text()
    constants = re.findall(r"^pub const (CU\w+): \w+ = (\d+);", rust, re.M)
    functions = re.findall(r"^    (cu\w+)\((.*)\);", rust, re.M)
    assert (len(constants), len(functions)) == (rust.count("pub const"), 35)
    facts = [f"(size_t){name} == {value}" for name, value in constants]
    for name, parameters in functions:
        wanted = ", ".join(str(shape(each)) for each in parameters.split(", ") if each)
        facts.append(f"std::is_same_v<decltype(shapes({name})), Shapes<{wanted}>>")
        # The header renames a function that has a later version.
        facts.append(f'!__builtin_strcmp(NAME({name.removesuffix("_v2")}), "{name}")')
    side = ["XInBytes", "Y", "MemoryType", "Host", "Device", "Array", "Pitch"]
    fields = [end + field for end in ("src", "dst") for field in side] + ["WidthInBytes", "Height"]
    facts += [f"offsetof(CUDA_MEMCPY2D, {field}) == {8 * i}" for i, field in enumerate(fields)]
    checks = "".join(f'  if (!({fact})) return __builtin_puts(R"({fact} )");\n' for fact in facts)
    macros = "#define TEXT(x) #x\n#define NAME(x) TEXT(x)\n"
    program = f"{SAME_SHAPE}{macros}int main() {{\n{checks}}}"
    made = STAND_IN / "declarations"
    command = ["c++", "-std=c++17", f"-isystem{CUDA_HEADERS}", "-xc++", "-", "-o", made]
    subprocess.run(command, input=program, text=True, check=True)
    subprocess.run([made], check=True)


@pytest.mark.parametrize("name", ["clients", "costs", "graphs"])
def test_on_the_stand_in(name):
    """The loader reads its path only as a process starts."""
    tests = ROOT / f"python/tests/cuda_{name}.py"
    run = python("-m", "pytest", "-p", "no:cacheprovider", tests, LD_LIBRARY_PATH=str(STAND_IN))
    assert run.returncode == 0, run.stdout[-8000:] + run.stderr
