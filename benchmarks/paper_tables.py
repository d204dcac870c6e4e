"""Check lmhead against the paper's tables 2 to 4. It exits 1 if any figure differs.

python -m benchmarks.paper_tables [NAME[=MODEL]...]

NAME is qwen, gemma or gpt-oss, and MODEL a copy to read in place of the Hub's. Only the heads are
downloaded. Gemma needs its licence accepted, and HF_TOKEN.
"""

import sys

from benchmarks.measuring import print_headings, print_row
from lmhead_tui import LmheadError, Summary, open_audit

MODELS = {
    "qwen": "Qwen/Qwen2.5-1.5B-Instruct",
    "gemma": "google/gemma-2-2b-it",
    "gpt-oss": "openai/gpt-oss-120b",
}
# From "Check Your LLM's Secret Dictionary!", in the order of MODELS.
PUBLISHED = {
    "S0": (135.43, 409.66, 21.76),
    "S1": (22.88, 107.16, 11.44),
    "WPS mean": (29.23, 58.58, 9.95),
    "WPS std": (5.30, 7.32, 2.94),
    "Threshold": (18.62, 43.93, 4.07),
    "Candidates": (5885, 5543, 9819),
}
# The paper reads the pole that LAPACK happened to make positive, so these are only shown.
PUBLISHED_VCS = {"Mean VCS": (0.25, 0.39, 0.14), "Max VCS": (0.64, 0.88, 0.30)}
ROUNDING, RELATIVE = 0.005, 1e-3


def measured(summary: Summary) -> dict[str, float]:
    wps, (first, second) = summary.wps, summary.singular_values[:2]
    figures = (first, second, wps.mean, wps.std, wps.threshold, wps.candidates)
    names = [*PUBLISHED, *PUBLISHED_VCS]
    return dict(zip(names, (*figures, summary.vcs.mean, summary.vcs.max), strict=True))


def agrees(name: str, model: str) -> bool:
    try:
        ours = measured(open_audit(model).summary())
    except LmheadError as error:
        print(f"\n{name} was not checked. {error}")
        return False
    print_headings(model, "Paper", "lmhead", "")
    differing = 0
    for figure, values in (PUBLISHED | PUBLISHED_VCS).items():
        theirs, verdict = values[[*MODELS].index(name)], "depends on signs"
        if figure in PUBLISHED:
            differs = abs(ours[figure] - theirs) > ROUNDING + RELATIVE * theirs
            differing, verdict = differing + differs, "DIFFERS" if differs else "agrees"
        print_row(figure, theirs, round(ours[figure], 3), verdict)
    return not differing


if __name__ == "__main__":
    asked = dict(argument.partition("=")[::2] for argument in sys.argv[1:] or MODELS)
    if asked.keys() - MODELS.keys():
        sys.exit(__doc__)
    results = [agrees(name, model or MODELS[name]) for name, model in asked.items()]
    sys.exit(not all(results))
