"""What each pairing keeps of real pairs' clusters, and what a comparison costs beside an analysis.

python -m benchmarks.comparison [A B]
"""

import json
import sys
from statistics import fmean

from benchmarks.measuring import empty_folders, print_headings, print_row, run_module

K = 20
PAIRS = [
    ("HuggingFaceTB/SmolLM2-135M", "HuggingFaceTB/SmolLM2-135M-Instruct"),
    ("openai-community/gpt2", "distilbert/distilgpt2"),
    ("openai-community/gpt2", "EleutherAI/pythia-410m"),
]


def kept(vectors: list[dict], key: str) -> str:
    """Of 20 tokens, over both poles: the mean, and in brackets the worst."""
    shares = [vector[key] for vector in vectors if vector[key] is not None]
    return f"{K * fmean(shares):.1f} ({K * min(shares):g})"


def compare(a: str, b: str) -> None:
    with empty_folders() as folders:
        for name in (a, b):  # Any download happens here, and only the analyses are then cleared.
            run_module("lmhead_tui", "analyze", name)
        for analysis in folders.rglob("analysis-*"):
            analysis.unlink()
        analyses = [run_module("lmhead_tui", "analyze", name) for name in (a, b)]
        run = run_module("lmhead_tui", "compare", a, b, "--no-run", "--json")
    result = json.loads(run.output)
    vectors, drift = result["vectors"], result["drift"]
    print_row(
        f"{result['a']['label']}, {result['b']['label']}",
        "another basis" if drift is None else f"{drift:.1%}",
        kept(vectors, "index_overlap"),
        kept(vectors, "matched_overlap"),
        kept(vectors, "overlap" if result["same_basis"] else "rebuilt_overlap"),
        f"{run.seconds / sum(one.seconds for one in analyses):.2f}",
        f"{run.megabytes / max(one.megabytes for one in analyses):.2f}",
    )


if __name__ == "__main__":
    headings = ("By index", "Matched", "On A's basis, or rebuilt")
    print_headings("A, B", "Change", *headings, "Time / two analyses'", "Memory / one's")
    for pair in [sys.argv[1:3]] if sys.argv[1:] else PAIRS:
        compare(*pair)
