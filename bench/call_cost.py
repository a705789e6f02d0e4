"""The instructions and allocations of one warm call from C, as Valgrind counts them."""

import re
import subprocess
import sys

MOST_INSTRUCTIONS, CALLS = 4000, 1000


def for_each_call(program: str, pattern: str, *tool: str) -> float:
    def total(calls: int) -> int:
        command = ["valgrind", *tool, program, str(calls)]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        return int(re.findall(pattern, report)[0].replace(",", ""))

    return (total(2 * CALLS) - total(CALLS)) / CALLS


def main() -> None:
    callgrind = "--tool=callgrind", "--callgrind-out-file=/dev/null"
    instructions = for_each_call(sys.argv[1], r"Collected : (\d+)", *callgrind)
    allocations = for_each_call(sys.argv[1], r"([\d,]+) allocs")
    print(
        f"A gather of two rows from C: {instructions:.0f} instructions "
        f"(at most {MOST_INSTRUCTIONS}), {allocations:g} allocations (none)."
    )
    if "--floors" in sys.argv and (instructions > MOST_INSTRUCTIONS or allocations > 0):
        sys.exit(1)


if __name__ == "__main__":
    main()
