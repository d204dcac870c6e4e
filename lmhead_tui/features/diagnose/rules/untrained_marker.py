"""A token that the template or a stop setting uses was never trained."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lmhead_tui.features.diagnose.behaviour.report import stopping_line
from lmhead_tui.features.diagnose.behaviour.result import Behaviour
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.new_rows import give_new_rows, new_rows_fix, train_them
from lmhead_tui.features.diagnose.result import Problem, RowState, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.rules.stop_token_mismatch import BASE_MODEL, is_base_model
from lmhead_tui.wording import counted

NAME = "untrained-marker"


def check(case: Case) -> Iterator[Problem]:
    case.need_settings()
    if case.chat_ids and (ids := case.untrained(case.chat_ids)):
        ends = [one for one in ids if one in case.stops]
        harm = "may never stop" if ends else "may not tell where turns begin"
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The chat template or the stop settings use {counted(len(ids), 'token')} whose "
            f"rows look untrained: {case.describe_states(ids)}. The model {harm}.",
            train_them(case),
            tuple(ids),
            new_rows_fix(case, ids, _trained_stop(case)),
        )
    case.need_template()


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    chats = behaviour.chats
    for problem in (one for one in found if one.rule == NAME):
        if not chats:
            yield problem
        elif is_base_model(case, chats):
            yield replace(problem, severity=Severity.WARNING, cause=BASE_MODEL)
        elif not (chats.mostly_stop and chats.are_sensible):
            yield replace(problem, evidence=(stopping_line(chats),))
        # Otherwise its chats work with these rows, however they look.


def _trained_stop(case: Case) -> int | None:
    """One of the stop ids, or else the token that ended documents in pretraining."""
    usual = map(case.finder.id_of, ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>"))
    known = [*case.stops, *case.known_settings.config_stop_ids, *usual]
    ids = [one for one in dict.fromkeys(known) if one is not None and one < len(case.vocabulary)]
    states = case.matrices.output_judge.states(np.array(ids, np.intp)) | case.states
    return next((one for one in ids if states[one] is RowState.TRAINED), None)


RULE = Rule(NAME, check, give_new_rows, judge)
