"""Runs Kaldi's programs with and without rowcl under them, and compares what they write."""

import argparse
import dataclasses
import os
import re
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

TOLERANCE = 1e-4
# A sum's last bit can move a ReLU's input across zero, and then a few gradients jump.
GRADIENTS_WITHIN = 0.99
NINE = {"CopyRows", "AddRows", "MulRows", "CopyToRows", "AddToRows", "CopyCols", "AddCols"}
NINE |= {"AddRowRanges", "SumColumnRanges"}


@dataclasses.dataclass
class Run:
    matrices: list[Any]
    seconds: float
    meters: list[list[str]]
    """For each method: its name, calls, seconds and library."""

    def times(self) -> str:
        return (
            f"{1e3 * sum(float(meter[2]) for meter in self.meters):8.2f} {1e3 * self.seconds:7.0f}"
        )


def read_archive(path: str) -> list[Any]:
    data, matrices, at = Path(path).read_bytes(), [], 0
    while at < len(data):
        at = data.index(b"\0BFM ", at) + 15
        rows, columns = struct.unpack("<xixi", data[at - 10 : at])
        matrices.append(np.frombuffer(data, np.float32, rows * columns, at))
        at += 4 * rows * columns
    return matrices


def write_archive(path: str, *shape: int) -> None:
    with open(path, "wb") as file:
        for number in range(8):
            file.write(
                b"utterance%d \0BFM " % number + struct.pack("<bibi", 4, shape[0], 4, shape[1])
            )
            file.write(np.random.default_rng(number).standard_normal(shape, np.float32).tobytes())


def run(command: list[str], *preloaded: Path) -> Run:
    environment = os.environ | {"LD_PRELOAD": ":".join(map(str, preloaded))}
    start = time.monotonic()
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    seconds = time.monotonic() - start
    if done.returncode:
        sys.exit(done.stderr)
    meters = [
        line.split(maxsplit=4)[1:] for line in done.stderr.splitlines() if line.startswith("meter ")
    ]
    return Run(read_archive("out.ark"), seconds, meters)


def compare(name: str, command: list[str], built: Path, outputs: int | None = None) -> set[str]:
    """Gives the methods that rowcl served. The matrices after the `outputs` are gradients."""
    meter, ours = built / "libmeter.so", built / "librowcl_kaldi.so"
    plain, served = run(command, meter), run(command, meter, ours)
    pairs = zip(plain.matrices, served.matrices, strict=True)
    gaps = [np.abs(a - b) / (np.abs(a).max() or 1) for a, b in pairs]
    gap = float(np.max([each.max() for each in gaps]))
    calls = sum(int(each[1]) for each in served.meters)
    methods = {each[0] for each in served.meters}
    print(
        f"{name:32} {calls:6} {plain.times()} {served.times()}  {f'{gap:.1e}' if gap else 'none'}",
        flush=True,
    )
    if any(each[3] != str(ours) for each in served.meters):
        sys.exit(f"rowcl did not serve every call: {served.meters}")
    agrees = all(each.max() <= TOLERANCE for each in gaps[:outputs])
    agrees &= all(np.quantile(each, GRADIENTS_WITHIN) <= TOLERANCE for each in gaps)
    if not agrees or (gap and all(each.startswith("Copy") for each in methods)):
        sys.exit("The results differ.")
    return methods


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of Kaldi's")
    parser.add_argument("built", type=Path, help="the folder of this example's")
    parser.add_argument("configs", type=Path, nargs="+")
    arguments = parser.parse_args()
    programs, built = arguments.programs.resolve(), arguments.built.resolve()
    configs = [each.resolve() for each in arguments.configs]
    print(f"{'':39} {'Kaldi, ms':>16} {'on rowcl, ms':>16}")
    print(f"{'calls':>39}", *2 * [f"{'methods':>8} {'in all':>7}"], " difference")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        alone = [
            compare(each, [f"{built}/passes", each, "out.ark"], built) for each in ("moves", "sums")
        ]
        in_networks = set()
        for config in configs:
            subprocess.run(
                [programs / "nnet3-init", config, "net.raw"], check=True, capture_output=True
            )
            widths = dict(re.findall(r"input-node name=(\w+) dim=(\d+)", config.read_text()))
            write_archive("input.ark", 500, int(widths["input"]))
            command = [f"{programs}/nnet3-compute", "--use-gpu=no", "--frames-per-chunk=150"]
            if "ivector" in widths:
                write_archive("ivector.ark", 50, int(widths["ivector"]))
                command += ["--online-ivectors=ark:ivector.ark", "--online-ivector-period=10"]
            command += ["net.raw", "ark:input.ark", "ark:out.ark"]
            in_networks |= compare(f"{config.stem}, nnet3-compute", command, built)
            command = [f"{built}/passes", "net.raw", "out.ark"]
            in_networks |= compare(f"{config.stem}, both passes", command, built, outputs=1)
    if alone[0] | alone[1] != NINE or not in_networks:
        sys.exit("Some methods never reached rowcl.")
    print(f"rowcl served all nine methods, and in the networks {', '.join(sorted(in_networks))}.")


if __name__ == "__main__":
    main()
