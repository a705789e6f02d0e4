"""`python -m rowcl` lists the devices and checks the default one."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import rowcl

# Where a GPU shows up on Linux, and what gives it OpenCL.
_GPU_VENDORS = {
    "0x10de": ("NVIDIA", "NVIDIA's driver, with its /etc/OpenCL/vendors/nvidia.icd"),
    "0x1002": ("Advanced Micro Devices", "ROCm's OpenCL runtime (rocm-opencl-icd)"),
    "0x8086": ("Intel", "Intel's compute runtime (intel-opencl-icd)"),
}


def _missing_gpus(devices: list[rowcl.Device]) -> Iterator[str]:
    cards = Path("/sys/class/drm").glob("card*/device/vendor")
    for number in sorted({card.read_text().strip() for card in cards} & set(_GPU_VENDORS)):
        vendor, remedy = _GPU_VENDORS[number]
        if not any(each.kind == "gpu" and vendor in each.vendor for each in devices):
            yield f"There is a GPU from {vendor} that OpenCL does not list. Install {remedy}."


def _self_check(ctx: rowcl.Context) -> Iterator[tuple[str, bool]]:
    x = np.arange(60_000, dtype=np.float32).reshape(200, 300) % 97
    rows, index = x[:, :1] % 2 == 0, np.arange(200) // 2
    yield "masks", np.array_equal(rowcl.where(rows, x, -x, ctx=ctx), np.where(rows, x, -x))
    added = rowcl.scatter_rows(np.zeros_like(x[:100]), index, x, op="add", ctx=ctx)
    yield "rows", np.array_equal(added, x[::2] + x[1::2])
    yield (
        "sampling",
        rowcl.permutation(1000, seed=1, count=4, ctx=ctx).tolist() == [525, 76, 539, 717],
    )
    yield "spans", np.array_equal(rowcl.all_spans(x, 2, min_width=2, ctx=ctx), x[:-1] + x[1:])


def main() -> int:
    print(f"rowcl {rowcl.__version__}")
    devices = []
    try:
        devices = rowcl.devices()
        for device in devices:
            memory = f"{device.memory_bytes / 2**30:.1f} GiB"
            print(f"{device.index}: {device.name} ({device.kind}, {memory}, {device.platform})")
        ctx = rowcl.Context()
        print(f"Checking device {ctx.device.index}, the default (ROWCL_DEVICE chooses another):")
        results = dict(_self_check(ctx))
    except rowcl.Error as error:
        print(error, *_missing_gpus(devices), sep="\n", file=sys.stderr)
        return 1
    for family, passed in results.items():
        print(f"  {family}: {'ok' if passed else 'WRONG'}")
    if not any(device.kind == "gpu" for device in devices):
        print("No GPU is listed: one appears once its vendor's OpenCL driver is installed.")
    for hint in _missing_gpus(devices):
        print(hint)
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
