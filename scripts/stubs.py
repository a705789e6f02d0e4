"""Writes each operation's signature in `_rowcl.pyi` from its declaration in `python/src`.

`#[operation(...)]` has the names and the defaults, and the function below it has the types. The
rest of the stub is written by hand, and `stubtest` holds it against the extension.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
STUB = ROOT / "python/rowcl/_rowcl.pyi"

# Python's type for each of the binding's. All others are arrays.
ANNOTATIONS = {
    **dict.fromkeys(["isize", "usize", "u32", "u64"], "_Int"),
    **dict.fromkeys(
        ["GatherOp", "ScatterOp", "SpanOp", "ScanOp", "Nan", "Negative", "Layout"], "str"
    ),
    **dict.fromkeys(["&Object", "Population", "Matrices"], "Any"),
    "bool": "bool",
    "f64": "SupportsFloat",
    "Size": "_Size",
}
RESULTS: dict[str, str | None] = {"usize": "int", "Pair<'py>": "tuple[_Array, _Array]"}
DECLARATION = re.compile(
    r"^impl (?P<owner>\w+) \{"
    r"|#\[operation\((?P<signature>.*?)\)\]\s+(?P<public>pub )?fn (?:r#)?(?P<name>\w+)<'py>\s*"
    r"\((?P<typed>.*?)\)\s*-> Result<(?P<result>.*?)> \{",
    re.DOTALL | re.MULTILINE,
)


def annotated(parameter: str, types: dict[str, str]) -> str:
    name, _, default = (each.strip() for each in parameter.partition("="))
    if name == "*":
        return name
    annotation = ANNOTATIONS.get(types[name].removeprefix("Option<").removesuffix(">"), "_Array")
    if default == "None" and annotation == "_Int":
        annotation += " | None"
    return f"{name}: {annotation}" + (f" = {default}" if default else "")


def operations() -> Iterator[tuple[str | None, str, str]]:
    """The class of each if it has one, its name, and its stub."""
    for path in sorted((ROOT / "python/src").glob("*.rs")):
        impl = None
        for found in DECLARATION.finditer(path.read_text()):
            if found["owner"]:
                impl = found["owner"]
                continue
            types = dict(re.findall(r"(\w+): ([^,\n]+)", found["typed"]))
            given = [each.strip() for each in found["signature"].split(",")]
            parameters = [annotated(each, types) for each in given if not each.startswith("_")]
            parameters += ["ctx: _Ctx = None"] if "*" in given else ["*", "ctx: _Ctx = None"]
            owner = None if found["public"] else impl
            name = "__new__" if found["name"] == "new" else found["name"]
            if owner:
                parameters.insert(0, "cls" if name == "__new__" else "self")
            result = (RESULTS | {"Self": owner}).get(found["result"], "_Array")
            yield owner, name, f"def {name}({', '.join(parameters)}) -> {result}: ..."


def generated() -> str:
    text = STUB.read_text()
    for owner, name, stub in operations():
        indent = "    " if owner else ""
        start = text.index(f"class {owner}:") if owner else 0
        old = re.compile(rf"^{indent}def {name}\(.*?: \.\.\.$", re.DOTALL | re.MULTILINE)
        if found := old.search(text, start):
            text = text[: found.start()] + indent + stub + text[found.end() :]
        elif owner:
            text = text.replace(f"class {owner}:\n", f"class {owner}:\n{indent}{stub}\n")
        else:
            text += f"{stub}\n"
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", str(STUB)]
    return subprocess.run(formatter, input=text, capture_output=True, text=True, check=True).stdout


if __name__ == "__main__":
    STUB.write_text(generated())
