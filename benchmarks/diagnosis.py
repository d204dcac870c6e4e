"""What `diagnose` finds, and what it costs: python -m benchmarks.diagnosis --help

--cold MODEL times a whole `lmhead diagnose` process with an empty cache, against a process that
loads the model in transformers and generates 100 tokens. The goal is at most three times.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measuring import empty_folders, generated_model, print_headings, print_row
from lmhead_tui import diagnose
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.run import problems_of

_MODEL_FILES = ("config.json", "adapter_config.json", "*.gguf", "*.tiktoken")
_GENERATE = """
import sys
from transformers import AutoModelForCausalLM, AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
model = AutoModelForCausalLM.from_pretrained(sys.argv[1])
prompt = tokenizer("Once upon a time", return_tensors="pt")
model.generate(**prompt, min_new_tokens=100, max_new_tokens=100, do_sample=False)
"""


def _labels(diagnosis: Diagnosis) -> list[str]:
    return sorted(f"{problem.severity} {problem.rule}" for problem in diagnosis.problems)


def print_cases(folder: Path) -> None:
    """Every checkpoint below the folder. One named after/ is diagnosed against before/."""
    files = [file for pattern in _MODEL_FILES for file in folder.rglob(pattern)]
    print_headings("Case", "Problems")
    for path in sorted(file.parent if file.suffix == ".json" else file for file in files):
        base = str(path.with_name("before")) if path.name == "after" else None
        found = _labels(diagnose(path, against=base))
        print_row(path.relative_to(folder), ", ".join(found) or "none")


def print_models(names: list[str]) -> None:
    print_headings("Model", "Problems")
    for name in names:
        print_row(name, ", ".join(_labels(diagnose(name))) or "none")


def print_cost(models: dict[str, str]) -> None:
    """With an empty cache, and with torch already loaded, which only makes the share larger."""
    import lmhead_tui.analysis.run  # noqa: F401

    print_headings("Model", "Analysis", "Diagnosis", "Share")
    for label, name in models.items():
        with empty_folders():
            started = time.perf_counter()
            model = open_model(name, OpenOptions())
            _ = model.sensitivity  # The summary of an analysis needs it too.
            analysis = time.perf_counter() - started
            problems_of(model)
            added = time.perf_counter() - started - analysis
        print_row(label, f"{analysis:.2f} s", f"{added:.2f} s", f"{added / analysis:.1%}")


def print_cold(name: str) -> None:
    """Each is a new process, so imports count on both sides."""
    print_headings("Process", "Wall time", "CPU time", "Wall ratio", "CPU ratio")
    with empty_folders():
        command = [sys.executable, "-m", "lmhead_tui", "diagnose", name]
        generate = _timed([sys.executable, "-c", _GENERATE, name])
        timed = {"Load and generate": generate, "Cold": _timed(command), "Cached": _timed(command)}
    for label, (wall, cpu) in timed.items():
        ratios = f"{wall / generate[0]:.2f}", f"{cpu / generate[1]:.2f}"
        print_row(label, f"{wall:.1f} s", f"{cpu:.1f} s", *ratios)


def _timed(command: list[str]) -> tuple[float, float]:
    before = os.times()
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    return after.elapsed - before.elapsed, sum(after[2:4]) - sum(before[2:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    models = {"nargs": "+", "default": [], "metavar": "MODEL"}
    parser.add_argument("--cases", type=Path, help="A folder of broken checkpoints.")
    parser.add_argument("--sound", **models, help="Models that should give no error.")
    parser.add_argument("--cold", metavar="MODEL", help="A model to time the whole command on.")
    parser.add_argument("--time", **models, help="Models on which to time the rules of `analyze`.")
    parser.add_argument("--time-shape", nargs=2, type=int, help="Or a generated one: ROWS WIDTH.")
    arguments = parser.parse_args()
    with empty_folders(("DATA", "CONFIG")):
        if arguments.cases:
            print_cases(arguments.cases)
        if arguments.sound:
            print_models(arguments.sound)
        if arguments.cold:
            print_cold(arguments.cold)
        if arguments.time:
            print_cost({name: name for name in arguments.time})
        if arguments.time_shape:
            with generated_model(*arguments.time_shape) as folder:
                print_cost({"{:,} x {:,}".format(*arguments.time_shape): str(folder)})


if __name__ == "__main__":
    main()
