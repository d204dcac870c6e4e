"""The logit geometry of real models on a folder of texts, and what the statistics cost.

python -m benchmarks.logit_geometry TEXT_FOLDER [MODEL...] [--contexts N] [--stride N]
"""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.measuring import empty_folders
from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.cli.commands.logits import print_study
from lmhead_tui.features.logits import text_reader as reading
from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import study_logits
from lmhead_tui.inference.network import Network
from lmhead_tui.progress import silent
from lmhead_tui.reading.texts import check_texts


def run(name: str, files: list[Path], protocol: SamplingPlan, random_init: bool) -> None:
    """All that is neither loading nor a forward pass counts as statistics."""
    seconds: dict[str, float] = Counter()

    def timed(part: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            started = time.process_time()
            result = function(*arguments, **options)
            seconds[part] += time.process_time() - started
            return result

        return call

    model, texts = open_model(name, OpenOptions(device="cpu")), check_texts(files, silent)
    model.origin.head(), model.origin.tokenizer()
    with (
        empty_folders(["CACHE"]),
        patch.object(reading, "open_local_runner", timed("loading", reading.open_local_runner)),
        patch.object(Network, "logits", timed("forward", Network.logits)),
        patch.object(reading.UsageMeter, "add", timed("usage", reading.UsageMeter.add)),
        patch.object(reading.UsageMeter, "usage", timed("usage", reading.UsageMeter.usage)),
    ):
        study = timed("all", study_logits)(model, texts, protocol, random_init=random_init)
        print_study(study, reveal=False)
    forward = seconds["forward"]
    statistics = seconds["all"] - seconds["loading"] - forward
    print(
        f"\nCPU time: forward passes {forward:.1f} s, statistics {statistics:.1f} s, of which the "
        f"use of vectors and tokens {seconds['usage']:.1f} s. Ratio {statistics / forward:.2f}.\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds .txt files")
    parser.add_argument("models", nargs="*", default=["openai-community/gpt2"])
    parser.add_argument("--contexts", type=int, default=2048)
    parser.add_argument("--stride", type=int)
    parser.add_argument("--random-init", action="store_true")
    arguments = parser.parse_args()
    if not (files := sorted(arguments.folder.glob("*.txt"))):
        parser.error(f"{arguments.folder} holds no .txt file")
    protocol = SamplingPlan(arguments.contexts, stride=arguments.stride)
    for name in arguments.models:
        run(name, files, protocol, arguments.random_init)


if __name__ == "__main__":
    main()
