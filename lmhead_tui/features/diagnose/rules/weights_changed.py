"""Since the base, tensors or the config have changed in a way that training does not explain."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import Any

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.distances import distances_from_base, is_untrained_copy
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence
from lmhead_tui.features.diagnose.fit import transformers_config
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.stored_weights import (
    first_few,
)
from lmhead_tui.wording import counted

NAME = "weights-changed"
# Distances from the base's tensor, as a share of its length.
_TUNED, _REPLACED = 0.15, 0.4
_WORSE = 0.1
"""A rise in the loss, in nats a token, that rounding the weights does not cause."""
_IDLE_SETTINGS = re.compile(
    r"^_|token_id|version|dtype|drop|cache|label|architectures|vocab_size|tie_|^output_|auto_map"
)


def check(case: Case) -> Iterator[Problem]:
    """Warn of such changes. Only the run makes it an error, as a rescaled model is sound."""
    distances, base = distances_from_base(case), case.base
    assert base
    # A bias starts at zero, so training may well double it. It counts only if nothing else moved.
    weights = {name: far for name, far in distances.items() if name.endswith("weight")}
    distances = weights if any(weights.values()) else distances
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
    elif is_untrained_copy(case) and (edits := _config_edits(case, base)):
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
