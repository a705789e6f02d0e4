"""Oclgrind: races, bounds, uninitialised values and bytes moved. It exits 0 whatever it finds."""

import functools
import itertools
import re
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import BUILT, ROOT, Check, listed, require, run, variant_of, variants

OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    # Optimising and inlining both make instructions that its interpreter lacks.
    "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable -Dalways_inline=unused",
    "OCLGRIND_NUM_THREADS": "1",
}
WATCHFUL = OCLGRIND | {
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_UNINITIALIZED": "1",
    "OCLGRIND_CHECK_API": "1",
    "OCLGRIND_MAX_ERRORS": "5",
    "ROWCL_SIZES": "exact",
    # Small groups make small inputs span several.
    "OCLGRIND_MAX_WGSIZE": "32",
    "SPY_OCLGRIND": "1",
    "OPENCL_DYLIB_PATH": str(BUILT / "libspy.so"),
}
# Too large to simulate; and Oclgrind aborts if two threads launch.
LEFT_OUT = (
    "known_answers.c",
    "large.c",
    "guest.c",
    "races.c",
    "built_in.c",
    "sizes_past_the_device",
    "halves_accumulate",
)
# Each process simulates on one core, so each of these parts runs beside the other tests.
APART = (
    ("choosing.c", "sampling.c", "groups.c", "scans.c"),
    ("pooling.c", "spans.c", "order.c", "long_runs.c"),
)
# A CPU launches scan_counts only with dozens of threads, and the others never.
ONLY_ON_GPUS = {
    "mark_last",
    "sort_entries",
    "pick_logits",
    "greedy_tokens",
    "draw_from_picks",
    "draw_alone",
    "scan_counts",
    "reduce_without_nodes",
}
ONLY_ON_CPUS = {"rank_by_id", "scan_columns"}
# Only the built-in device runs this program, and AddressSanitizer checks it there.
NEVER_ON_OPENCL = "PROGRAM=shared_weights"


def _kernels_in(lines: Iterable[str]) -> set[tuple[str, ...]]:
    """Each with its program."""
    return {
        (variant_of(line)[0], kernel) for line in lines for kernel in line.split(" -")[0].split()
    }


def every_kernel_is_clean(profile: str) -> str:
    with tempfile.NamedTemporaryFile("r") as log, ThreadPoolExecutor() as pool:
        settings = WATCHFUL | {"ROWCL_PROFILE": profile, "SPY_LOG": log.name}
        # Some of a CPU's kernels run only where threads share a job.
        settings |= {"OCLGRIND_COMPUTE_UNITS": "2"} if profile == "cpu" else {}
        parts = [
            pool.submit(run, BUILT / "suite", "--brief", *tests, **settings)
            for tests in (*APART, ("--except", *itertools.chain(*APART), *LEFT_OUT))
        ]
        reports = "".join(part.result().stderr for part in parts)
        launches = set(log)
    require(not reports, reports[:4000])
    builds, entries = variants(profile), _kernels_in(listed(profile))
    of_the_other = ONLY_ON_CPUS if profile == "gpu" else ONLY_ON_GPUS
    entries = {each for each in entries if each[1] not in of_the_other}
    unmatched = builds ^ set(map(variant_of, launches)) | entries ^ _kernels_in(launches)
    unmatched = {each for each in unmatched if each[0] != NEVER_ON_OPENCL}
    require(not unmatched, "no test launched:\n" + "\n".join(map(" ".join, sorted(unmatched))))
    return f"{len(entries)} kernels, and {len(builds)} variants"


def a_planted_race_is_found() -> str:
    edit = {"SPY_OLD": "barrier(CLK_LOCAL_MEM_FENCE)", "SPY_NEW": ""}
    edit["OCLGRIND_UNINITIALIZED"] = "0"
    command = f"{BUILT}/suite --brief --f32 flatnonzero || true"
    done = run("sh", "-c", command, ROWCL_PROFILE="gpu", **WATCHFUL | edit)
    require("data race" in done.stderr, "a missing barrier went unseen")
    return "a missing barrier is reported"


def traffic_is_near_the_least(family: str, group: int) -> str:
    settings = OCLGRIND | {
        "OCLGRIND_INST_COUNTS": "1",
        "ROWCL_PROFILE": "gpu",
        "OCLGRIND_MAX_WGSIZE": str(group),
    }
    output = run(sys.executable, Path(ROOT, "conformance/traffic.py"), family, **settings).stdout
    lines, holds = [], True
    jobs = re.findall(r"(.*?)^job (\S+) (\d+) (\S+)$", output, re.DOTALL | re.MULTILINE)
    for counts, name, least, most in jobs:
        moved = re.findall(r"(?:load|store) global \(([\d,]+) bytes\)", counts)
        ratio = sum(int(each.replace(",", "")) for each in moved) / int(least)
        lines.append(f"{name} {ratio:.3f}x")
        holds &= 1 <= ratio <= float(most)
    require(lines and holds, ", ".join(lines))
    return ", ".join(lines)


CHECKS: dict[str, Check] = {
    "Oclgrind, gpu profile": functools.partial(every_kernel_is_clean, "gpu"),
    "Oclgrind, planted race": a_planted_race_is_found,
    # With small groups a small job has as many waves as a large one on a card.
    "Oclgrind, traffic of moves": functools.partial(traffic_is_near_the_least, "moving", 16),
}
SLOW_CHECKS: dict[str, Check] = {
    "Oclgrind, cpu profile": functools.partial(every_kernel_is_clean, "cpu"),
    "Oclgrind, traffic of sampling": functools.partial(traffic_is_near_the_least, "sampling", 256),
}
