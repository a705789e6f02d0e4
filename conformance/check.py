"""Gathers the evidence that can be had without a GPU. `make conformance` runs this."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import compilers
import platforms
import runtimes
import simulator
from common import Check, Failure


def attempt(name: str, check: Check) -> bool:
    start = time.monotonic()
    try:
        passed, text = True, check()
    except Failure as failure:
        passed, text = False, f"\n{failure}"
    print(
        f"{'ok    ' if passed else 'FAILED'} {name} ({time.monotonic() - start:.0f} s): {text}",
        flush=True,
    )
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="just the checks whose name holds this")
    parser.add_argument("--quick", action="store_true", help="leave out those too slow for CI")
    arguments = parser.parse_args()
    # The longest start first.
    checks = simulator.CHECKS | compilers.CHECKS | runtimes.CHECKS
    if not arguments.quick:
        for module in simulator, compilers, platforms, runtimes:
            checks = module.SLOW_CHECKS | checks
    names = [name for name in checks if arguments.only in name]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda name: attempt(name, checks[name]), names))
    return not (results and all(results))


if __name__ == "__main__":
    sys.exit(main())
