"""Holds the binding's DLPack structs and constants against `dlpack.h`, of which PyTorch has a copy.

One program is written from each side's declarations. Both print the same facts.
"""

import re
import subprocess
import sys
from pathlib import Path

from helpers import ROOT

SOURCE = ROOT / "python/src/dlpack.rs"


def output(tmp_path, name, program, *compiler):
    (tmp_path / name).write_text(program)
    subprocess.run([*compiler, name, "-o", "facts"], cwd=tmp_path, check=True)
    return subprocess.check_output([tmp_path / "facts"], text=True).splitlines()


def test_the_declarations_are_those_of_the_header(tmp_path):
    rust = SOURCE.read_text()
    constants = re.findall(r"^pub const (\w+):", rust, re.M)
    structs = re.findall(r"^pub struct (\w+) \{(.*?)^\}", rust, re.M | re.S)
    assert (len(constants), len(structs)) == (rust.count("pub const"), rust.count("pub struct"))
    facts = [(name, name) for name in constants]
    for struct, body in structs:
        facts.append((f"size_of::<{struct}>()", f"sizeof({struct})"))
        for field in re.findall(r"^    pub (\w+):", body, re.M):
            facts.append((f"offset_of!({struct}, {field})", f"offsetof({struct}, {field})"))
            facts.append(
                (f"field_size(|s: &{struct}| &s.{field})", f"sizeof({struct}::{field})"),
            )

    lines = "".join(f'println!("{c} {{}}", {rust});\n' for rust, c in facts)
    in_rust = f"""#![allow(dead_code)]
        #[path = "{SOURCE}"] mod dlpack;
        use {{dlpack::*, std::mem::offset_of}};
        fn field_size<S, F>(_: fn(&S) -> &F) -> usize {{ size_of::<F>() }}
        fn main() {{ {lines} }}"""
    lines = "".join(f'printf("{c} %zu\\n", (size_t)({c}));\n' for _, c in facts)
    header = Path(sys.prefix, "include/ATen/dlpack.h")
    in_cpp = f'#include "{header}"\n#include <stdio.h>\nint main() {{ {lines} }}'
    ours = output(tmp_path, "ours.rs", in_rust, "rustc", "--edition=2024")
    assert ours == output(tmp_path, "theirs.cc", in_cpp, "c++")
    assert len(ours) > 80
