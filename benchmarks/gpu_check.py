"""Run the CUDA tests on a card, then time the analysis and the sampling there.

python -m benchmarks.gpu_check [DEVICE [SHAPE...]]

It needs no network. With DEVICE cpu, the tests use the fake card and the timing uses the CPU.
"""

import argparse
import os
import subprocess
import sys
import time

from benchmarks import analysis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", nargs="?", default="cuda", help="cuda, cuda:N or cpu")
    parser.add_argument("shapes", nargs="*", default=["qwen"], metavar="SHAPE")
    given, started = parser.parse_args(), time.perf_counter()
    os.environ["HF_HUB_OFFLINE"] = "1"

    card = [] if given.device == "cpu" else ["--card", given.device]
    tests = subprocess.run([sys.executable, "-m", "pytest", "-q", "tests/cuda", *card], check=False)
    if tests.returncode not in (0, 1):  # They did not run. After a failure, timings still help.
        sys.exit(tests.returncode)

    where = given.device if card else "the fake card"
    print(f"\nFor docs/figures.md, from `make gpu-check DEVICE={given.device}`:\n")
    print(f"The CUDA tests {'FAILED' if tests.returncode else 'passed'} on {where}.", flush=True)
    for shape in given.shapes:
        analysis.compare(*analysis.parse_shape(shape), given.device)
    sampling = ["-m", "benchmarks.mixture", "rate", "--device", given.device, "--batches", "64"]
    sampled = subprocess.run([sys.executable, *sampling], check=False)
    print(f"\nThe whole check took {time.perf_counter() - started:.0f} s.")
    sys.exit(tests.returncode or sampled.returncode)


if __name__ == "__main__":
    main()
