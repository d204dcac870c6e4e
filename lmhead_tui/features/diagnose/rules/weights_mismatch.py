"""The stored tensors are not those that the config's architecture loads."""

from collections.abc import Iterator
from contextlib import suppress

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.features.diagnose.fit import BadConfigError, Fit, fit_of, needs_own_code
from lmhead_tui.features.diagnose.gguf import model_fields
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.renaming import mending_renames
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.rules import missing_head, size_mismatch
from lmhead_tui.features.diagnose.stored_weights import first_few, name_list
from lmhead_tui.wording import counted

NAME = "weights-mismatch"
_OWN_CONFIG = "Use the config.json that these weights were saved with."


def check(case: Case) -> Iterator[Problem]:
    if gguf := case.known_settings.gguf:
        yield from model_fields(NAME, case, gguf)
        return
    try:
        if (fit := fit_of(case)).is_sound:
            return
    except BadConfigError as error:
        message = "transformers cannot build the model that config.json describes."
        cause = "The config was edited by hand, or does not belong to these weights."
        yield _error(message, _OWN_CONFIG, (quote_text(str(error)),), cause)
        return
    except LmheadError as error:
        raise CannotCheckError("The files cannot be read.") from error
    if renames := mending_renames(case):
        yield _misnamed(fit, renames)
        return
    needs_own_code(fit)
    yield from _misshapen(case, fit)
    if unpacked := fit.unpacked:
        yield _error(
            f"Integers are stored in {counted(len(unpacked), 'tensor')}, but the config names no "
            "quantisation, so the model will not load or will write nonsense.",
            "Put the quantization_config back in config.json, or dequantise and save again.",
            name_list(unpacked),
            "A quantised model was merged, or was saved with its base's config.",
        )
    elif missing := _missing(case, fit):
        unused = [f"Stored, but not loaded: {quote_text(one)}" for one in fit.outline.unexpected]
        yield _error(
            f"{fit.outline.architecture} needs {counted(len(missing), 'tensor')} that the files "
            "do not hold under that name. transformers fills each with random numbers.",
            "Save the whole model again with save_pretrained, after merging any adapter. "
            + _OWN_CONFIG,
            (*name_list(missing), *unused[:2]),
            "The config is another model's, or only a part of the model was saved.",
        )
    elif ignored := fit.extra_layers + fit.dropped:
        yield _error(
            f"{fit.outline.architecture} has no place for {counted(len(ignored), 'tensor')} of "
            "its layers. transformers leaves each out, with whatever it learned.",
            f"Merge any adapter before saving. {_OWN_CONFIG}",
            name_list(ignored),
            "The config has too few layers or lacks a bias, or an adapter was saved unmerged.",
        )


def _misnamed(fit: Fit, renames: dict[str, str]) -> Problem:
    reason = "The tensors now have the names that the architecture loads."
    return Problem(
        NAME,
        Severity.ERROR,
        f"The stored name of {counted(len(renames), 'tensor')} is not the one that "
        f"{fit.outline.architecture} loads, so transformers draws random weights instead.",
        "Unwrap the model before you save it.",
        fix=FileEdits("rename-tensors", reason, renames).as_fix("renames them."),
        evidence=first_few(
            [f"{quote_text(old)} should be {quote_text(new)}" for old, new in renames.items()]
        ),
        cause="The model or its head was saved inside a wrapper, as of torch.compile or PEFT.",
    )


def _misshapen(case: Case, fit: Fit) -> Iterator[Problem]:
    outline = fit.outline
    stored, expected = outline.misshapen, outline.expected
    only_rows = all(
        name in (outline.head, outline.embedding) and shape[1:] == expected[name][1:]
        for name, shape in stored.items()
    )
    if not stored or (only_rows and _finds(size_mismatch.RULE, case)):
        return
    lines, is_sliced = [], False
    for name, shape in stored.items():
        state = "empty" if 0 in shape else "flat" if len(shape) == 1 < len(expected[name]) else ""
        is_sliced |= bool(state)
        found = f"{state}, {list(shape)}," if state else f"{list(shape)}"
        lines.append(f"{quote_text(name)} is {found} and should be {list(expected[name])}")
    cause, remedy = "The config is another model's, or a size in it was edited.", _OWN_CONFIG
    if is_sliced:
        cause = (
            "One rank's slice of a sharded run (FSDP or DeepSpeed ZeRO-3) was saved as the model."
        )
        remedy = (
            "Gather a full state dict, and save that: FULL_STATE_DICT in FSDP, or zero_to_fp32.py "
            "in DeepSpeed."
        )
    message = f"The shape of {counted(len(stored), 'tensor')} is not the one that the config gives"
    yield _error(f"{message}, so the model will not load.", remedy, first_few(lines), cause)


def _missing(case: Case, fit: Fit) -> list[str]:
    is_told = fit.missing == [fit.outline.head] and _finds(missing_head.RULE, case)
    return [] if is_told else fit.missing


def _finds(rule: Rule, case: Case) -> bool:
    """Whether a rule that knows this fault better has reported it."""
    with suppress(CannotCheckError, LmheadError):
        return any(rule.check(case))
    return False


def _error(message: str, remedy: str, evidence: tuple[str, ...], cause: str) -> Problem:
    return Problem(NAME, Severity.ERROR, message, remedy, evidence=evidence, cause=cause)


RULE = Rule(NAME, check, stops_analysis=True, stops_run=True)
