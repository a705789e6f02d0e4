"""Builds the library with Cargo and the helper with setuptools, and puts both in the wheel."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

import setuptools
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# The buffer protocol is part of the stable ABI from this version on.
IS_STABLE = sys.version_info >= (3, 11)


def clang_in(folder: Path) -> Path:
    """A program that runs the Clang inside PyPI's ziglang."""
    opening, rest, name = (
        ("@", "%*", "clang.bat") if os.name == "nt" else ("#!/bin/sh\nexec ", '"$@"', "clang")
    )
    script = folder / name
    script.write_text(f'{opening}"{sys.executable}" -m ziglang clang {rest}\n')
    script.chmod(0o755)
    return script


def build_library(root: Path, folder: Path) -> Path:
    command = "cargo build --release --locked --message-format=json-render-diagnostics"
    environment = {"CLANG_PATH": str(clang_in(folder)), **os.environ}
    output = subprocess.check_output(command.split(), cwd=root, env=environment, text=True)
    messages = map(json.loads, output.splitlines())
    built = next(each for each in messages if "cdylib" in each.get("target", {}).get("kind", ()))
    paths = map(Path, built["filenames"])
    return next(path for path in paths if path.suffix in (".so", ".dylib", ".dll"))


def build_helper(root: Path, folder: Path) -> Path:
    helper = setuptools.Extension(
        "_native",
        [str(root / "python/rowcl/_native.c")],
        include_dirs=[str(root / "include")],
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if IS_STABLE else [],
        py_limited_api=IS_STABLE,
        # auditwheel refuses an extension that names no C library, though this one calls none.
        extra_link_args=["-Wl,--no-as-needed"] if sys.platform == "linux" else [],
    )
    command: Any = setuptools.Distribution({"ext_modules": [helper]}).get_command_obj("build_ext")
    command.build_lib = command.build_temp = str(folder)
    command.ensure_finalized()
    command.run()
    return Path(command.get_ext_fullpath("_native"))


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        folder = root / "build/wheel"
        folder.mkdir(parents=True, exist_ok=True)
        for built in (build_library(root, folder), build_helper(root, folder)):
            if version == "editable":
                (root / "python/rowcl" / built.name).write_bytes(built.read_bytes())
            else:
                build_data["force_include"][str(built)] = f"rowcl/{built.name}"
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        python = "cp311-abi3" if IS_STABLE else "cp310-cp310"
        build_data.update(pure_python=False, tag=f"{python}-{platform}")
