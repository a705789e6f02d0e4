"""`python -m rowcl` lists the devices and runs the self-test on the default ones."""

import sys
from collections.abc import Iterator
from pathlib import Path

import rowcl

# Where a GPU shows up on Linux, and what gives it OpenCL.
_GPU_VENDORS = {
    "0x10de": ("NVIDIA", "NVIDIA's driver"),
    "0x1002": ("Advanced Micro Devices", "ROCm's OpenCL runtime (rocm-opencl-icd)"),
    "0x8086": ("Intel", "Intel's compute runtime (intel-opencl-icd)"),
}


def _missing_gpus(devices: list[rowcl.Device]) -> Iterator[str]:
    cards = Path("/sys/class/drm").glob("card*/device/vendor")
    for number in sorted({card.read_text().strip() for card in cards} & set(_GPU_VENDORS)):
        vendor, remedy = _GPU_VENDORS[number]
        if not any(each.kind == "gpu" and vendor in each.vendor for each in devices):
            yield f"There is a GPU from {vendor} that no driver lists. Install {remedy}."


def main() -> int:
    print(f"rowcl {rowcl.__version__}")
    devices = []
    try:
        devices = rowcl.devices()
        for device in devices:
            memory = f"{device.memory_bytes / 2**30:.1f} GiB"
            print(f"{device.index}: {device.name} ({device.kind}, {memory}, {device.platform})")
        ctx = rowcl.Context()
        print(f"Testing device {ctx.device.index}, the default (ROWCL_DEVICE chooses another).")
        print("A driver may take a minute to build the kernels.", flush=True)
        ctx.self_test()
    except rowcl.Error as error:
        print(error, *_missing_gpus(devices), sep="\n", file=sys.stderr)
        return 1
    print("Every operation gives its known answers: ok")
    if not any(device.kind == "gpu" for device in devices):
        print("No GPU is listed: one appears once its vendor's driver is installed.")
    for hint in _missing_gpus(devices):
        print(hint)
    return 0


if __name__ == "__main__":
    sys.exit(main())
