"""The remedy and the fix that the rules on untrained tokens share."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from lmhead_tui.checkpoint import roles
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.result import Fix, Problem, RowState

_ADAPTER_PART = re.compile(r"\.(token_adapter|base_layer|original_module)\b")


def train_them(case: Case) -> str:
    """Return the advice on how to train tokens whose rows have not learned."""
    names: list[str] = []
    if case.origin.has_weights and not case.known_settings.gguf:
        with suppress(LmheadError):
            names = [*case.origin.source.tensors(case.progress)]
    setting = peft_setting(names, bool(case.head and case.head.facts.tied))
    return (
        "Train the model on data that holds each such token, with the embedding and the head "
        f"among the trained weights. In PEFT, that is {setting}."
    )


def peft_setting(tensors: Iterable[str], tied: bool) -> str:
    """Return the LoRA setting that trains the rows, in transformers' Trainer and in TRL's.

    TRL's SFTTrainer fails on `trainable_token_indices`. PEFT passes over a name that no module
    has, so the head is named both as it is stored and as transformers renames it.
    """
    names = [_ADAPTER_PART.sub("", name) for name in tensors]
    embedding = roles.embedding_names(names)[:1] or ["embed_tokens"]
    stored = [*embedding, *roles.head_names(names)[:1], "lm_head"]
    modules = dict.fromkeys(roles.module_of(name).rpartition(".")[2] for name in stored)
    tying = ", ensure_weight_tying=True" if tied else ""
    return f"LoraConfig(..., modules_to_save={json.dumps([*modules])}{tying})"


def new_rows_fix(case: Case, ids: list[int], trained_stop: int | None = None) -> Fix | None:
    """Return the fix for these tokens. A row that a repair has made needs training instead."""
    mendable = tuple(one for one in ids if case.states[one] is not RowState.REPAIRED)
    ends = [] if trained_stop is None else [one for one in mendable if one in case.stops]
    effect = "gives them rows of their own to start from."
    return Fix(effect, mendable, {"ends": ends, "stop": trained_stop}) if mendable else None


def give_new_rows(changes: Changes, problem: Problem) -> None:
    """Give each token a distinct row. The end of a turn starts from a trained stop token's."""
    assert problem.fix
    ends, stop = problem.fix.details["ends"], problem.fix.details["stop"]
    new = [token_id for token_id in problem.fix.ids if token_id not in changes.rows.fresh]
    changes.rows.fresh |= dict.fromkeys(new) | dict.fromkeys(ends, stop)
    reason = "Each untrained token gets a distinct row, made from its pieces."
    changes.step("new-rows", reason, {*new} - {*ends})
    if ends:
        reason = f"The end of a turn gets a row near that of trained stop token {stop}."
        changes.step("new-rows", reason, ends)
        reason = "Until that is trained, generation also stops on the trained token."
        changes.add_stop_ids([stop], reason)
