"""A file of the weights or the config is missing or damaged, or tensors were never filled in."""

import json
import re
from collections.abc import Iterator

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.chat.settings import CONFIG
from lmhead_tui.checkpoint.formats.shards import Shards, find_shards
from lmhead_tui.checkpoint.formats.table import format_by_name, is_weights
from lmhead_tui.checkpoint.roles import head_names, is_embedding, is_look_alike
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.stored_weights import (
    first_few,
    has_layers,
    is_for_transformers,
    name_list,
    scans,
    weight_folders,
)
from lmhead_tui.wording import counted

NAME = "weights-incomplete"
_LOADED_NAMES = ("model.safetensors", "pytorch_model.bin")
_NORM = re.compile(r"(norm\w*|ln_\w+)\.weight$", re.I)
_INTERRUPTED = "A download, a copy or a save was interrupted, or left files out."


def check(case: Case) -> Iterator[Problem]:
    if case.origin.source.locations:
        for source in weight_folders(case):
            if problems := list(_in_files(case, source)):
                yield from problems
                return
    yield from _zeros(case)


def _in_files(case: Case, source: Source) -> Iterator[Problem]:
    try:
        shards = find_shards(source, case.progress)
    except LmheadError as error:
        yield _no_set_of_weights(case, source, error)
        return
    if not all(map(source.is_here, shards.files)):
        case.need_thorough()  # Each header takes a request.
    from lmhead_tui.checkpoint.completeness import take_inventory

    inventory = take_inventory(source, shards, case.progress)
    if inventory.faults:
        message = "The weights are not all there, so the model will not load."
        yield _error(message, "Download, copy or save these files again.", inventory.faults)
    elif shards.format != "gguf" and not source.chosen and has_layers(inventory.files_of):
        yield from _unloadable(case, source, shards, inventory.files_of)


def _no_set_of_weights(case: Case, source: Source, error: LmheadError) -> Problem:
    """Weights that lie elsewhere, in another format or in several sets are not at fault."""
    remedy = "Download, copy or save the model again."
    for index in (name for name in source.names if name.endswith(names.INDEX_SUFFIX)):
        try:
            source.json(index, case.progress)
        except LmheadError as damage:
            fault = str(damage).replace(source.describe(""), "")
            return _error("The index of the shards cannot be read.", remedy, [fault])
    below = source.names_below()
    elsewhere = any(is_weights(name) or format_by_name(name) for name in below)
    here = [name for name in source.names if format_by_name(name) not in (None, "pickle")]
    if elsewhere or here or any(map(is_weights, source.names)):
        raise error
    if not is_for_transformers(source, case.progress):
        raise error
    return _error("The folder has a model's config, and none of its weights.", remedy)


def _unloadable(
    case: Case, source: Source, shards: Shards, files_of: dict[str, str]
) -> Iterator[Problem]:
    """The weights are whole. A loader must also find them, and a config beside them."""
    whole = names.unsharded(shards.files[0])
    if whole.startswith("adapter_model") or "params.json" in source.names:
        return  # An adapter has its base's config, and Meta's and Mistral's format has its own.
    if not (config := source.json(CONFIG, case.progress)):
        state = "empty" if CONFIG in source.names else "missing"
        message = f"{CONFIG} is {state}, so no loader knows the architecture."
        yield _error(message, "Copy it from the training run, or from the model's base.")
    elif config.get("transformers_weights") or not is_for_transformers(source, case.progress):
        return
    elif whole not in _LOADED_NAMES and not shards.index_file:
        message = f"transformers looks for {_LOADED_NAMES[0]}, and not for {quote_text(whole)}."
        yield _error(message, "Rename the file, or save the model with save_pretrained.", cause="")
    elif whole not in shards.files and not shards.index_file:
        index = whole + names.INDEX_SUFFIX
        text = json.dumps({"metadata": {}, "weight_map": files_of}, indent=2)
        edits = FileEdits("write-index", "The index now lists every shard.", texts={index: text})
        yield _error(
            f"No {index} lists the shards, so transformers will not find them.",
            "Copy it from where the shards came from.",
            fix=edits.as_fix("writes it."),
        )


def _zeros(case: Case) -> Iterator[Problem]:
    """A head of zeros is left to its own rule, and a LoRA or a bias may well be zero."""
    zero = [name for name in scans(case)[0].zero if name.endswith("weight") and "lora_" not in name]
    zero = [name for name in zero if not head_names([name])]
    ends = [name for name in zero if not is_look_alike(name) and not has_layers([name])]
    if vital := [name for name in ends if is_embedding(name) or _NORM.search(name)]:
        severity, shown = Severity.ERROR, vital
        harm = "Every token passes through them, so the model cannot work."
    elif shown := [name for name in zero if has_layers([name])]:
        # Some merges switch a layer off by zeroing its output. None zeroes its norms as well.
        is_wiped = len({bool(_NORM.search(name)) for name in shown}) > 1
        severity = Severity.ERROR if is_wiped else Severity.WARNING
        harm = "That part of the model does nothing."
    else:
        return
    yield Problem(
        NAME,
        severity,
        f"Nothing but zeros is in {counted(len(shown), 'tensor')}. {harm}",
        "Go back to an earlier checkpoint, or download, merge or convert the model again.",
        evidence=name_list(shown),
        cause="A download set space aside and never filled it, or a merge scaled them by 0.",
    )


def _error(
    message: str,
    remedy: str,
    faults: list[str] | None = None,
    cause: str = _INTERRUPTED,
    fix: Fix | None = None,
) -> Problem:
    evidence = first_few([quote_text(fault) for fault in faults or ()])
    return Problem(NAME, Severity.ERROR, message, remedy, fix=fix, evidence=evidence, cause=cause)


RULE = Rule(NAME, check, stops_analysis=True, stops_run=True)
