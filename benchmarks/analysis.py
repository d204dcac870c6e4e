"""The time and peak memory of an analysis, beside the paper's lines, on generated heads.

python -m benchmarks.analysis [SHAPE...] [--device DEVICE] [--untied] [--alone] [--repeats N]
                              [--avx2] [--cpu-time]

A SHAPE is ROWSxWIDTH, or qwen, gemma, gpt-oss, gpt2 or gpt2x10.
"""

import argparse
import compileall
import json
import os
from pathlib import Path
from typing import Any

import lmhead_tui
from benchmarks.measuring import (
    CPU_TIME,
    Measured,
    empty_folders,
    generated_model,
    print_headings,
    print_row,
    run_module,
)

SHAPES = {
    "qwen": "151936x1536",
    "gemma": "256000x2304",
    "gpt-oss": "201088x2880",
    "gpt2": "50257x768",
    "gpt2x10": "502570x768",
}
AVX2 = {
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "OPENBLAS_CORETYPE": "Haswell",
}
ONE_THREAD = {"OMP_NUM_THREADS": "1", "RAYON_NUM_THREADS": "1", CPU_TIME: "1"}


def parse_shape(shape: str) -> tuple[int, int]:
    rows, width = SHAPES.get(shape, shape).split("x")
    return int(rows), int(width)


def figures(run: Measured) -> dict[str, Any]:
    return json.loads(run.output)


def run_way(way: str, folder: Path, device: str) -> Measured:
    if way != "analyze":
        return run_module("benchmarks.svd_stage", way, folder, device)
    with empty_folders():
        return run_module("lmhead_tui", "analyze", folder, "--device", device, "--json")


def process_cells(run: Measured) -> tuple[str, str]:
    return f"{run.seconds:.1f} s", f"{run.megabytes:,.0f} MB"


def compare(
    rows: int, width: int, device: str, untied: bool = False, alone: bool = False, repeats: int = 1
) -> None:
    """The ways take turns, and each one's quickest run counts: other work only ever adds time."""
    ways = [*["paper", "lowrank"] * (not alone), "streamed", "analyze", "products"]
    compileall.compile_dir(Path(lmhead_tui.__file__).parent, quiet=2)  # As an install does.
    with generated_model(rows, width, untied) as folder:
        rounds = [{way: run_way(way, folder, device) for way in ways} for _ in range(repeats)]
    rivals = {way: min((runs[way] for runs in rounds), key=lambda run: run.seconds) for way in ways}
    ours, whole = rivals.pop("streamed"), rivals.pop("analyze")
    machine = figures(rivals.pop("products"))

    print(f"\n{rows:,} x {width:,}, bf16, {'untied' if untied else 'tied'}, on {machine['name']}")
    on_card = device != "cpu"
    print_headings("Way", "SVD stage", "Whole process", "Peak memory", *["On the card"] * on_card)
    names = {"paper": "The paper's lines", "lowrank": "`svd_lowrank` (no full curve, no WPS)"}
    for name, run in [*((names[way], run) for way, run in rivals.items()), ("The engine", ours)]:
        found = figures(run)
        if "failure" in found:
            print_row(name, found["failure"], "", "", *[""] * on_card)
            continue
        card = [f"{found['card_bytes'] / 1e6:,.0f} MB"] if on_card else []
        print_row(name, f"{found['seconds']:.2f} s", *process_cells(run), *card)
    print_row("`lmhead analyze`, cold", "", *process_cells(whole), *[""] * on_card)

    seconds = figures(ours)["seconds"]
    rate = 3 * rows * width**2 / seconds / 1e9
    print(f"\nThe stage takes {seconds / rows * 1e6:.1f} µs a row. Its 3Vd² operations run at")
    print(f"{rate:.0f} GFLOP/s, {rate / machine['rate']:.0%} of the best float32 product's rate")
    print(f"and {rate / machine['torch_rate']:.0%} of the best that torch reaches.")
    if (paper := rivals.get("paper")) and "failure" not in figures(paper):
        pairs = zip(figures(ours)["values"], figures(paper)["values"], strict=True)
        print(f"The stage is {figures(paper)['seconds'] / seconds:.2f} times as fast, and the")
        print(f"process {paper.seconds / whole.seconds:.2f} times, in", end=" ")
        print(f"{whole.megabytes / paper.megabytes:.0%} of the memory.")
        print(f"Singular values differ by at most {max(abs(a / b - 1) for a, b in pairs):.0e}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=["qwen"], metavar="SHAPE")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--untied", action="store_true", help="with an input embedding to read")
    parser.add_argument("--alone", action="store_true", help="without the paper's lines")
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--avx2", action="store_true", help="with every library held to AVX2")
    parser.add_argument("--cpu-time", action="store_true", help="on one thread, on a busy machine")
    given = parser.parse_args()
    os.environ |= (AVX2 if given.avx2 else {}) | (ONE_THREAD if given.cpu_time else {})
    for shape in given.shapes:
        compare(*parse_shape(shape), given.device, given.untied, given.alone, given.repeats)


if __name__ == "__main__":
    main()
