"""Try random programs on fresh seeds for some minutes, or until one fails."""

import argparse
import os
import random
import subprocess
import sys
import time

_TESTS = "tests/test_random_programs.py", "tests/stress/test_random_kernels.py"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to pytest.")
    parser.add_argument("minutes", type=float, help="no round starts after so many")
    options, rest = parser.parse_known_args()
    end = time.monotonic() + 60 * options.minutes
    while True:
        seed = random.randrange(1 << 30)
        print(f"RANDOM_PROGRAMS_FROM={seed}", flush=True)
        status = subprocess.call(
            [sys.executable, "-m", "pytest", "-qx", *_TESTS, *rest],
            env=os.environ | {"RANDOM_PROGRAMS_FROM": str(seed)},
        )
        if status or time.monotonic() >= end:
            return status


if __name__ == "__main__":
    sys.exit(main())
