"""`LmheadCallback` on real fine-tunes: what it catches, whether its advice works, and its cost.

python -m benchmarks.training FINE_TUNES.py [CASE...] [--cost STEPS] [--batch N]

FINE_TUNES.py is a script of LoRA runs, which is not part of this project. Its CASES each call its
`train`, which is replaced here by transformers' Trainer with the callback and one save, at the end.
Where the callback finds an error, the run is made again with each piece of the printed advice
followed. The truth comes from transformers: the script's questions are answered with `generate`.

With --cost, the first case is trained for that many steps, and the callback's share of the
process's CPU time is measured. That includes the worker that draws its batches.
"""

import argparse
import ast
import io
import os
import re
import runpy
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import (
    DataCollatorForLanguageModeling,
    DataCollatorForSeq2Seq,
    Trainer,
    TrainingArguments,
)

from benchmarks.measuring import print_headings, print_row
from lmhead_tui import LmheadCallback, LmheadError


def cpu_seconds() -> float:
    return sum(os.times()[:4])


class TimedCallback(LmheadCallback):
    def __init__(self) -> None:
        super().__init__()
        self.seconds = dict.fromkeys(("on_train_begin", "on_pre_optimizer_step", "on_save"), 0.0)
        for event in self.seconds:
            setattr(self, event, self._timed(event, getattr(self, event)))

    def _timed(self, event: str, handle: Any) -> Any:
        def timed(*arguments: Any, **given: Any) -> None:
            start = cpu_seconds()
            handle(*arguments, **given)
            self.seconds[event] += cpu_seconds() - start

        return timed


@dataclass
class Run:
    """One case's run. `advice` is what the callback printed of an earlier one."""

    advice: str = ""
    steps: int | None = None
    batch: int = 1
    said: str = ""
    was_refused: bool = False
    model: Any = None
    tokenizer: Any = None
    callback: TimedCallback = field(default_factory=TimedCallback)
    seconds: float = 0.0

    def train(self, folder: Path, model: Any, tokenizer: Any, data: Any, steps: int, **own: Any):
        """Stand in for the script's `train`, with the same settings."""
        settings = {"rate": 1e-3, "layers": 8, "max_length": None, "mask_pad": False} | own
        follow(self.advice, model, tokenizer, settings)
        rate, layers, max_length, mask_pad = map(
            settings.pop, ("rate", "layers", "max_length", "mask_pad")
        )
        depth = model.config.num_hidden_layers
        lora = LoraConfig(
            r=16, lora_alpha=32, task_type="CAUSAL_LM", target_modules="all-linear", **settings
        )
        model = get_peft_model(model, lora)
        for name, weight in model.named_parameters():
            if "lora_" in name and int(re.search(r"\.(\d+)\.", name)[1]) < depth - layers:
                weight.requires_grad_(False)
        texts = (tokenizer.apply_chat_template(chat, tokenize=False) for chat in data)
        ids = [tokenizer.encode(text, add_special_tokens=False)[:max_length] for text in texts]
        examples = [{"input_ids": one} | ({} if mask_pad else {"labels": one}) for one in ids]
        masking = DataCollatorForLanguageModeling(tokenizer, mlm=False)
        steps = self.steps or steps * (2 if "Train for longer" in self.advice else 1)
        arguments = TrainingArguments(
            str(folder),
            max_steps=steps,
            save_steps=steps,
            per_device_train_batch_size=self.batch,
            learning_rate=rate,
            lr_scheduler_type="constant",
            save_only_model=True,
            use_cpu=True,
            disable_tqdm=True,
        )
        tokenizer.pad_token = tokenizer.pad_token or "<empty_output>"
        collator = masking if mask_pad else DataCollatorForSeq2Seq(tokenizer)
        trainer = Trainer(model, arguments, collator, examples, callbacks=[self.callback])
        printed, start = io.StringIO(), cpu_seconds()
        try:
            with redirect_stderr(printed), redirect_stdout(io.StringIO()):
                trainer.train()
        except LmheadError as error:
            self.was_refused = True
            print(error, file=printed)
        self.seconds, self.said = cpu_seconds() - start, printed.getvalue()
        self.model, self.tokenizer = model.eval(), tokenizer

    @property
    def errors(self) -> list[str]:
        return re.findall(r"\berror ([a-z-]+)\n", self.said)


def follow(advice: str, model: Any, tokenizer: Any, settings: dict[str, Any]) -> None:
    """Do what the advice says, and nothing else."""
    if "Raise the maximum length" in advice:
        settings["max_length"] = None
    if "Set tokenizer.pad_token to a token that nothing else uses" in advice:
        tokenizer.pad_token = "<empty_output>"
    if stop := re.search(r"Add (\d+) to eos_token_id", advice):
        model.generation_config.eos_token_id = [model.generation_config.eos_token_id, int(stop[1])]
    if setting := re.search(r"LoraConfig\(\.\.\., .*?\)", advice):
        settings.pop("trainable_token_indices", None)
        keywords = ast.parse(setting[0], mode="eval").body.keywords
        settings |= {one.arg: ast.literal_eval(one.value) for one in keywords}
    if "mean_resizing=False" in advice:
        model.resize_token_embeddings(tokenizer.vocab_size)
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)


def made(run: Run, case: Any) -> Run:
    case.__globals__["train"] = run.train
    with TemporaryDirectory() as folder:
        case(Path(folder))
    return run


def what_it_does(run: Run, script: dict[str, Any]) -> str:
    stops = torch.tensor(run.model.generation_config.eos_token_id).flatten().tolist()
    answers = list(script["answers"](run.model, run.tokenizer, length=48))
    ends = tuple(run.tokenizer.decode(one) for one in stops)
    stopped = sum(answer.endswith(ends) for answer in answers)
    return f"{stopped} of {len(answers)} stop: {answers[0]!r}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("script")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--cost", type=int, metavar="STEPS")
    parser.add_argument("--batch", type=int, default=8, help="for --cost; the Trainer's default")
    options = parser.parse_args()
    script = runpy.run_path(options.script)
    cases = {name: script["CASES"][name] for name in options.cases or script["CASES"]}
    if options.cost:
        run = made(Run(steps=options.cost, batch=options.batch), next(iter(cases.values())))
        own = sum(run.callback.seconds.values())
        print_headings("Run, s", "Before the first step", "In the steps", "At the save", "Share")
        parts = (f"{one:.2f}" for one in run.callback.seconds.values())
        print_row(f"{run.seconds:.0f}", *parts, f"{own / (run.seconds - own):.2%}")
        return
    print_headings("Case", "Caught", "Errors", "Errors after the advice", "The final model")
    for name, case in cases.items():
        first = last = made(Run(), case)
        if first.errors:
            last = made(Run(advice=first.said), case)
        when = "before the first step" if first.was_refused else "at the save"
        left = ", ".join(last.errors) or "none" if first.errors else ""
        outcome = "refused" if last.was_refused else what_it_does(last, script)
        print_row(name, when if first.errors else "no", ", ".join(first.errors), left, outcome)


if __name__ == "__main__":
    main()
