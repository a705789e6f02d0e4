"""What the checks share: where things are, the kernel variants, and running a program."""

import functools
import json
import os
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[1]
TOOLS = Path(os.environ["TOOLS"])
BUILT = ROOT / "build/ctest"
DIALECT = ("GROUP=", "BUILTINS=", "NARROWEST=", "MENDS_FMA=", "CONVERTS_HALVES=")

Check = Callable[[], str]
"""Returns a line on what it saw, or raises Failure."""

Variant = tuple[str, ...]
"""The names that a build defines, such as "PROGRAM=gather" and "F32"."""


class Failure(Exception):  # noqa: N818
    pass


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Failure(problem)


def run(
    *command: object, cwd: Any = ROOT, **environment: object
) -> subprocess.CompletedProcess[str]:
    words = [str(word) for word in command]
    settings = os.environ | {name: str(value) for name, value in environment.items()}
    done = subprocess.run(
        words, cwd=cwd, env=settings, capture_output=True, text=True, errors="replace"
    )
    news = "\n".join(line for line in done.stdout.splitlines() if not line.startswith("ok "))
    require(
        done.returncode == 0,
        f"{' '.join(words)} gave {done.returncode}\n{news[-4000:]}\n{done.stderr[:4000]}",
    )
    return done


@functools.cache
def kernels() -> Path:
    """Where the build has left each program's source, and the list of variants."""
    # This is the Makefile's command, so that nothing is built again.
    command = "cargo rustc --release --locked --lib --crate-type cdylib,staticlib"
    built = run(*command.split(), "--message-format=json").stdout
    folders = (
        Path(json.loads(line).get("out_dir", ROOT), "kernels") for line in built.splitlines()
    )
    return next(folder for folder in folders if folder.exists())


def variant_of(options: str) -> Variant:
    """Leaves out what follows from the device rather than from the call."""
    names = [word[2:] for word in options.split() if word.startswith("-D")]
    return tuple(name for name in names if not name.startswith(DIALECT))


def listed(profile: str) -> list[str]:
    """For each variant, its kernels and then its options."""
    lines = (kernels() / "variants.txt").read_text().splitlines()
    return [line for line in lines if f"GPU={int(profile == 'gpu')}" in variant_of(line)]


def variants(profile: str) -> set[Variant]:
    return set(map(variant_of, listed(profile)))


def program_of(variant: Variant) -> str:
    return variant[0].removeprefix("PROGRAM=")
