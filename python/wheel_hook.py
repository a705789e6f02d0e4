"""Builds the library with Cargo and puts it in the wheel."""

import json
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CargoHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        command = "cargo build --release --locked --message-format=json-render-diagnostics"
        output = subprocess.check_output(command.split(), cwd=self.root, text=True)
        messages = map(json.loads, output.splitlines())
        built = next(
            each for each in messages if "cdylib" in each.get("target", {}).get("kind", ())
        )
        library = next(
            path
            for path in map(Path, built["filenames"])
            if path.suffix in (".so", ".dylib", ".dll")
        )
        if version == "editable":
            Path(self.root, "python/rowcl", library.name).write_bytes(library.read_bytes())
        else:
            build_data["force_include"][str(library)] = f"rowcl/{library.name}"
        # ctypes ties the wheel to a platform, but to no version of Python.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
