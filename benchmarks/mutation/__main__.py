"""Damage real checkpoints at random, and count how many of them `diagnose` fails.

    python -m benchmarks.mutation FOLDER [--seed 0] [--count 210] [--again survivors]

FOLDER keeps the originals, each mutant's truth and its diagnoses, so a run that was stopped goes on
where it was. A mutant is rebuilt from its seed whenever it is needed.

A mutant fails if its diagnosis has an error. `unchecked` counts as passing. Unless --every-step is
given, time is saved in two ways. An error in a harmful mutant's files spares the analysis and the
run. And a base is taken only to add errors, so one of the two diagnoses often settles the other.
"""

import argparse
import gc
import json
import os
import random
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import torch
import transformers

import lmhead_tui
from benchmarks.measuring import print_headings, print_row
from benchmarks.mutation import truth
from benchmarks.mutation.edits import EDITS, HARMLESS
from benchmarks.mutation.mutant import Mutant, write_original
from lmhead_tui.audit.opening import OpenOptions, find_origin
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.examine import examine
from lmhead_tui.features.diagnose.rules.table import RULES
from lmhead_tui.progress import silent

MODELS = ("EleutherAI/pythia-70m", "distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct")
_MODES = ("alone", "against")
Record = dict[str, Any]


def build(seed: int, number: int, originals: list[Path]) -> tuple[Path, Path, Record]:
    """Return the mutant's folder, its original, and what was done to it."""
    draw, original = random.Random(f"{seed}/{number}"), originals[number % len(originals)]
    torch.manual_seed(draw.getrandbits(32))
    # One folder serves each original, so that an unchanged head's analysis is found in the cache.
    folder = original.parent.with_name("mutants") / original.name
    mutant = Mutant(folder, draw, [one for one in originals if one != original])
    mutant.link_to(original)
    is_chat = bool(mutant.template)
    area = draw.choice([one for one in EDITS if is_chat or one != "template"])
    edit = draw.choice([one for one in EDITS[area] if is_chat or "chat" not in one.__name__])
    record = {"model": original.name, "area": area, "edit": f"{edit.__name__} {edit(mutant)}"}
    return folder, original, record


def errors_of(folder: Path, base: Path | None) -> list[str]:
    """The rules that fail the model. A refusal fails it too, as it does on the command line."""
    try:
        diagnosis = lmhead_tui.diagnose(folder, against=base)
    except lmhead_tui.LmheadError as error:
        return [f"refused: {str(error)[:200]}"]
    return sorted({problem.rule for problem in diagnosis.errors})


def errors_in_files(folder: Path) -> list[str]:
    """Those errors of the same rules that no run of the model can lower."""
    with suppress(lmhead_tui.LmheadError):
        errors = examine(Case(find_origin(str(folder), OpenOptions()), None, silent)).errors
        return sorted({problem.rule for problem in errors if not RULES[problem.rule].judge})
    return []


def diagnosed(folder: Path, original: Path, is_harmful: bool, every_step: bool) -> Record:
    started = time.process_time()
    if every_step:
        alone, against = errors_of(folder, None), errors_of(folder, original)
    elif is_harmful:
        alone = errors_in_files(folder) or errors_of(folder, None)
        against = alone or errors_of(folder, original)
    else:
        against = errors_of(folder, original)
        alone = against and errors_of(folder, None)
    return {"alone": alone, "against": against, "seconds": round(time.process_time() - started, 1)}


def kind_of(record: Record) -> str:
    """Damage in which the truth saw no harm may do some elsewhere, so it is counted apart."""
    unseen = record["truth"] == truth.HARMLESS and record["area"] != HARMLESS
    return "damaged, with no harm seen" if unseen else record["truth"]


def is_wrong(record: Record) -> bool:
    failed = [bool(record[mode]) for mode in _MODES]
    return {truth.HARMFUL: not all(failed), truth.HARMLESS: any(failed)}.get(kind_of(record), False)


def print_results(records: list[Record]) -> None:
    print_headings("Mutants", "Count", "Failed alone", "Failed with --against")
    for kind in sorted(set(map(kind_of, records))):
        group = [one for one in records if kind_of(one) == kind]
        counts = [sum(bool(one[mode]) for one in group) for mode in _MODES]
        print_row(kind, len(group), *(f"{n} ({n / len(group):.1%})" for n in counts))
    print_headings("Judged wrongly", "Model", "Edit", "Truth", "Alone", "With --against")
    for one in filter(is_wrong, records):
        found = (", ".join(one[mode]) or "passed" for mode in _MODES)
        print_row(one["number"], one["model"], repr(one["edit"]), one["reason"], *found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=210)
    parser.add_argument("--models", nargs="+", default=MODELS, help="Hub ids of sound BPE models.")
    parser.add_argument("--truth-only", action="store_true", help="Diagnose nothing yet.")
    parser.add_argument("--again", choices=["survivors", "all"], help="Repeat these diagnoses.")
    parser.add_argument("--every-step", action="store_true", help="End no diagnosis early.")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    home = arguments.folder.resolve()
    os.environ |= {f"LMHEAD_{one}_DIR": str(home / one.lower()) for one in ("CACHE", "DATA")}
    originals = [write_original(one, home / "sound" / Path(one).name) for one in arguments.models]
    (results := home / f"seed-{arguments.seed}").mkdir(exist_ok=True)
    gc.freeze()  # Or each collection walks through all of torch and transformers.
    sound, records = cache(truth.observe), []
    for number in range(arguments.count):
        if not (path := results / f"{number}.json").exists():
            folder, original, record = build(arguments.seed, number, originals)
            verdict, reason = truth.judge(truth.observe(folder), sound(original))
            path.write_text(json.dumps(record | {"truth": verdict, "reason": reason}))
        records.append(json.loads(path.read_text()) | {"number": number})
    if arguments.truth_only:
        return
    # Those that the goals are about come first.
    decided = truth.HARMFUL, truth.HARMLESS
    for record in sorted(records, key=lambda one: kind_of(one) not in decided):
        again = arguments.again
        if "alone" not in record or again == "all" or (again and is_wrong(record)):
            folder, original, _ = build(arguments.seed, record["number"], originals)
            is_harmful = record["truth"] == truth.HARMFUL
            record |= diagnosed(folder, original, is_harmful, arguments.every_step)
            (results / f"{record['number']}.json").write_text(json.dumps(record))
    print_results(records)


if __name__ == "__main__":
    main()
