"""The ways in: a checkpoint by its name, or a head in memory."""

import os

from lmhead_tui.api.arguments import File, Files, Words, paths, words
from lmhead_tui.api.audit import Audit
from lmhead_tui.api.calls import public
from lmhead_tui.api.progress import notebook_progress
from lmhead_tui.audit.opening import Settings, find_origin, model_from, open_model
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.run import find_base
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.features.repair.run import repair_named
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress
from lmhead_tui.signoff import status


@public
def open_audit(
    model: File,
    *,
    device: str = "auto",
    tensor: str | None = None,
    tokenizer: File | None = None,
    base: File | None = None,
    fold_norm: bool = False,
    trust_remote_code: bool = False,
    refresh: bool = False,
    lexicon: Files = (),
    reveal: bool = False,
    progress: Progress = notebook_progress,
) -> Audit:
    """Analyses a Hub id, id@revision, folder, weights file or tokenizer, unless it is cached."""
    read = ReadOptions(tensor, _name(tokenizer), fold_norm, trust_remote_code, _name(base))
    settings = Settings(device, read, refresh, paths(lexicon))
    return Audit(open_model(os.fspath(model), settings, progress), reveal, progress)


@public
def audit_tensor(
    head: object,
    tokenizer: object,
    *,
    name: str = "tensor",
    device: str = "auto",
    lexicon: Files = (),
    reveal: bool = False,
    progress: Progress = notebook_progress,
) -> Audit:
    """Analyses a (tokens, width) tensor or array, with a transformers or tokenizers tokenizer."""
    from lmhead_tui.analysis.in_memory import head_origin

    settings = Settings(device, lexicons=paths(lexicon))
    origin = head_origin(name, head, tokenizer)
    return Audit(model_from(origin, settings, progress), reveal, progress)


@public
def diagnose(
    model: File,
    *,
    against: File | None = None,
    ignore: Words = (),
    run: bool | None = None,
    endpoint: str | None = None,
    device: str = "auto",
    tensor: str | None = None,
    tokenizer: File | None = None,
    trust_remote_code: bool = False,
    refresh: bool = False,
    reveal: bool = False,
    progress: Progress = notebook_progress,
) -> Diagnosis:
    """What is wrong with a checkpoint, even one that `open_audit` refuses for holding NaN."""
    read = ReadOptions(tensor, _name(tokenizer), trust_remote_code=trust_remote_code)
    settings = Settings(device, read, refresh)
    return status.diagnose(
        find_origin(os.fspath(model), settings, progress),
        settings,
        find_base(_name(against), settings),
        ignore=words(ignore),
        policy=RunPolicy(run, endpoint),
        reveal=reveal,
        progress=progress,
    )


@public
def repair(
    model: File,
    output: File | None = None,
    *,
    against: File | None = None,
    run: bool | None = None,
    device: str = "auto",
    progress: Progress = notebook_progress,
) -> Repair:
    """Repair any checkpoint, even one too broken to open. `Audit.repair` has more options."""
    request = Request(run=run, output=_name(output), against=_name(against))
    return repair_named(os.fspath(model), Settings(device), request, progress)


def _name(file: File | None) -> str | None:
    return None if file is None else os.fspath(file)
