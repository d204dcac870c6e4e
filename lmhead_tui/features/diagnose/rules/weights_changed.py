"""Since the base, tensors or the config have changed in a way that training does not explain."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING, Any

from lmhead_tui.checkpoint.roles import head_names, is_embedding
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence, NotApplicableError
from lmhead_tui.features.diagnose.fit import transformers_config
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.stored_weights import (
    FLOATS,
    LAYER_NUMBER,
    first_few,
    held_in_this_process,
)
from lmhead_tui.inference.policy import weights_are_here
from lmhead_tui.progress import Progress
from lmhead_tui.wording import counted

if TYPE_CHECKING:
    from lmhead_tui.checkpoint.stored import StoredTensor

NAME = "weights-changed"
# Distances from the base's tensor, as a share of its length.
_ROUNDING, _TUNED, _REPLACED = 0.01, 0.15, 0.5
_SAMPLED_ROWS = 32
_WORSE = 0.1
"""A rise in the loss, in nats a token, that rounding the weights does not cause."""
_IDLE_SETTINGS = re.compile(
    r"^_|token_id|version|dtype|drop|cache|label|architectures|vocab_size|tie_|^output_|auto_map"
)


def check(case: Case) -> Iterator[Problem]:
    """It only warns. A rescaled or permuted model is sound, so the run decides."""
    if not (base := case.base) or case.known_settings.gguf or base.known_settings.gguf:
        raise NotApplicableError("There is no base in the same format.")
    if not all(one.origin.has_weights and weights_are_here(one.origin) for one in (case, base)):
        raise NotApplicableError("The run compares models whose weights are not at hand.")
    case.need_thorough()
    try:
        with held_in_this_process():
            distances = _distances(case, base)
    except LmheadError as error:
        raise CannotCheckError("The files cannot be read.") from error
    if not distances or median(distances.values()) > _TUNED:
        return  # They were trained far apart, and any tensor may differ.
    if replaced := {name: far for name, far in distances.items() if far > _REPLACED}:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"Most tensors are close to the base's, but {counted(len(replaced), 'is', 'are')} "
            "not. Fine-tuning does not move a tensor so far.",
            "Unless you changed them on purpose, merge, convert or copy the model again.",
            evidence=first_few(
                [f"{quote_text(k)} moved by {far:.0%} of its length" for k, far in replaced.items()]
            ),
            cause="A merge or a conversion swapped, transposed, scaled or zeroed them.",
        )
    elif max(distances.values()) < _ROUNDING and (edits := _config_edits(case, base)):
        yield Problem(
            NAME,
            Severity.WARNING,
            "The weights are the base's, but the config makes another model of them.",
            "Unless you meant to change these settings, copy config.json from the base.",
            evidence=first_few(edits),
            cause="The config was edited, or lost settings when it was saved again.",
        )


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    now, before = behaviour.reading, behaviour.base_reading
    for problem in (one for one in found if one.rule == NAME):
        if now and before and now.total > before.total + _WORSE * before.tokens:
            line = f"Its loss on plain text is {now.first:.1f}, and the base's {before.first:.1f}."
            yield replace(problem, severity=Severity.ERROR, evidence=(*problem.evidence, line))
        else:
            yield problem


def _distances(case: Case, base: Evidence) -> dict[str, float]:
    """Empty if layers were added or removed, since the rest then have other numbers."""
    own, theirs = (one.origin.source.tensors(case.progress) for one in (case, base))
    layers = [
        {found for name in one for found in LAYER_NUMBER.findall(name)} for one in (own, theirs)
    ]
    if layers[0] != layers[1]:
        return {}
    # A bias starts at zero, so training may well double it.
    names = [name for name in own.keys() & theirs if name.endswith("weight")]
    if case.vocabulary.fingerprint != base.vocabulary.fingerprint:
        names = [name for name in names if not (is_embedding(name) or head_names([name]))]
    pairs = {name: (own[name], theirs[name]) for name in sorted(names)}
    return {
        name: _distance(now, before, case.progress)
        for name, (now, before) in pairs.items()
        if now.shape == before.shape and all(now.shape) and {now.dtype, before.dtype} <= {*FLOATS}
    }


def _distance(now: "StoredTensor", before: "StoredTensor", progress: Progress) -> float:
    """Judged from a few rows of a matrix, so that a large model takes no longer."""
    import torch

    rows = [tensor.open(progress) for tensor in (now, before)]
    count = rows[0].shape[0]
    ids = torch.arange(0, count, max(1, count // _SAMPLED_ROWS) if len(now.shape) > 1 else 1)
    if len(now.shape) > 2:  # Each row of fused experts is a whole matrix.
        ids = ids[:1]
    new, old = (one.take(ids).float().nan_to_num(0, 0, 0) for one in rows)
    return float((new - old).norm() / length) if (length := old.norm()) else 0


def _config_edits(case: Case, base: Evidence) -> list[str]:
    try:
        own, theirs = (_flat(transformers_config(one).to_dict()) for one in (case, base))
    except (CannotCheckError, LmheadError):
        return []
    return [
        quote_text(f"{key} is {own[key]}, and in the base {value}")
        for key, value in theirs.items()
        if own.get(key, value) != value and not _IDLE_SETTINGS.search(key)
    ]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for key, value in settings.items():
        is_section = isinstance(value, dict)
        flat |= _flat(value, f"{prefix}{key}.") if is_section else {f"{prefix}{key}": value}
    return flat


RULE = Rule(NAME, check, judge=judge)
