"""maturin, with the Clang inside PyPI's ziglang for the built-in device."""

import os
import sys
from pathlib import Path

from maturin import *  # noqa: F403


def _clang() -> Path:
    windows = ("clang.bat", "@", "%*")
    name, opening, rest = windows if os.name == "nt" else ("clang", "#!/bin/sh\nexec ", '"$@"')
    script = Path("build/wheel", name).absolute()
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f'{opening}"{sys.executable}" -m ziglang clang {rest}\n')
    script.chmod(0o755)
    return script


os.environ.setdefault("CLANG_PATH", str(_clang()))
