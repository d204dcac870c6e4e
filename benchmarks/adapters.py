"""Whether `diagnose` finds the same problems in each adapter as in its merged model.

    python -m benchmarks.adapters FOLDER [NAME...]

FOLDER holds one folder for each run, with an `adapter`, the model that PEFT `merged` from it, and
perhaps its `data.jsonl`. The exit code is 1 if any pair differs.
"""

import sys
from pathlib import Path

import lmhead_tui
from lmhead_tui.audit.opening import OpenOptions, find_origin


def outcome(model: Path) -> tuple[str, list[tuple[str, str, tuple[int, ...]]]]:
    found = lmhead_tui.diagnose(model, data=sorted(model.parent.glob("data.jsonl")), run=True)
    problems = [(one.rule, one.severity.value, one.ids) for one in found.problems]
    return found.status.value, problems


def head_difference(run: Path) -> float:
    """The largest difference between a value of the adapter's head and of the merged one."""
    heads = (
        find_origin(str(run / part), OpenOptions()).head().rows for part in ("adapter", "merged")
    )
    ours, pefts = (rows.read(0, rows.shape[0]).float() for rows in heads)
    return float((ours - pefts).abs().max())


def main(folder: str, *names: str) -> None:
    runs = [Path(folder, name) for name in names]
    runs = runs or sorted(one.parent for one in Path(folder).glob("*/adapter"))
    same = 0
    for run in runs:
        adapter, merged = outcome(run / "adapter"), outcome(run / "merged")
        same += adapter == merged
        print(f"{run.name}: the heads differ by at most {head_difference(run):.1e}")
        print(f"  adapter {adapter}\n  merged  {merged}", flush=True)
    print(f"{same} of {len(runs)} adapters have the problems of their merged model")
    sys.exit(same < len(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
