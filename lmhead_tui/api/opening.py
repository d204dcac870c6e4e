"""The ways in: a checkpoint by its name, or a model or a head in memory."""

import os
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.api.arguments import File, Files, Words, paths, words
from lmhead_tui.api.audit import Audit
from lmhead_tui.api.calls import public
from lmhead_tui.api.progress import notebook_progress
from lmhead_tui.audit.opening import OpenOptions, find_origin, model_from, open_model
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.examine_data import read_data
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
    """Open a model, and analyse it unless its analysis is cached.

    `model` is a Hub id, id@revision, folder, adapter, weights file or tokenizer file. `tensor`
    names the tensor to read as the head, `tokenizer` another source for the tokenizer, and `base`
    an adapter's base model if that has moved. `fold_norm` multiplies the head by the final norm's
    gain. `trust_remote_code` lets the model's own code run, and `refresh` looks on the Hub for a
    newer commit. `lexicon` adds word lists, and `reveal` shows sensitive tokens' text. `progress`
    is called with the stage, the steps done and their total.
    """
    read = ReadOptions(tensor, _name(tokenizer), fold_norm, trust_remote_code, _name(base))
    settings = OpenOptions(device, read, refresh, paths(lexicon))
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
    """Analyse a (tokens, width) tensor or array, with a transformers or tokenizers tokenizer.

    `name` labels it in results. The other arguments are those of `open_audit`.
    """
    from lmhead_tui.analysis.in_memory import head_origin

    settings = OpenOptions(device, lexicons=paths(lexicon))
    origin = head_origin(name, head, tokenizer)
    return Audit(model_from(origin, settings, progress), reveal, progress)


@public
def diagnose(
    model: object,
    *,
    against: File | None = None,
    data: Files = (),
    max_length: int | None = None,
    ignore: Words = (),
    run: bool | None = None,
    endpoint: str | None = None,
    device: str = "auto",
    tensor: str | None = None,
    tokenizer: object = None,
    base: File | None = None,
    trust_remote_code: bool = False,
    refresh: bool = False,
    reveal: bool = False,
    progress: Progress = notebook_progress,
) -> Diagnosis:
    """Say what is wrong with a checkpoint, or with a transformers or PEFT model in memory.

    A model in memory needs its `tokenizer`. It is left as it was, and so is the random state.
    `data` names training data to check against the model, cut at `max_length` tokens.
    The other arguments are those of `Audit.diagnose` and `open_audit`.
    """
    read = ReadOptions(tensor, trust_remote_code=trust_remote_code, base=_name(base))
    settings = OpenOptions(device, read, refresh)
    given = read_data(paths(data), max_length, progress)
    with _origin_of(model, tokenizer, settings, progress) as origin:
        return status.diagnose(
            origin,
            settings,
            find_base(_name(against), settings),
            ignore=words(ignore),
            policy=RunPolicy(run, endpoint),
            data=given,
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
    base: File | None = None,
    progress: Progress = notebook_progress,
) -> Repair:
    """Repair any checkpoint, even one too broken to open. `Audit.repair` has more options."""
    request = Request(run=run, output=_name(output), against=_name(against))
    settings = OpenOptions(device, ReadOptions(base=_name(base)))
    return repair_named(os.fspath(model), settings, request, progress)


def _origin_of(
    model: object, tokenizer: object, settings: OpenOptions, progress: Progress
) -> AbstractContextManager[Origin]:
    is_named = isinstance(tokenizer, str | os.PathLike)
    read = replace(settings.read, tokenizer=str(tokenizer) if is_named else None)
    if not isinstance(model, str | os.PathLike):
        from lmhead_tui.analysis.in_memory import model_origin

        return model_origin(model, tokenizer, read)
    if tokenizer is not None and not is_named:
        raise LmheadError(
            "A saved model takes its tokenizer by path or Hub id. To check a tokenizer in "
            "memory, give the model in memory too."
        )
    return nullcontext(find_origin(os.fspath(model), replace(settings, read=read), progress))


def _name(file: File | None) -> str | None:
    return None if file is None else os.fspath(file)
