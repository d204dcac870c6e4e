"""The model does not end its answers."""

from collections.abc import Iterator, Sequence

from lmhead_tui.features.diagnose.behaviour.report import answer_line, stopping_line
from lmhead_tui.features.diagnose.behaviour.result import Behaviour, Chats
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError, NotApplicableError
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.rules import pad_is_eos, stop_token_mismatch, untrained_marker

NAME = "never-stops"
_FAIR_CHANCE = 0.1
"""Sound fine-tunes of SmolLM2 gave over 0.3, and those that never stop under 0.05."""
_AFTER_REASONING = 0.01
"""Reasoning that was cut short makes a sound model less sure that its answer is over."""


def check(case: Case) -> Iterator[Problem]:
    case.need_model()
    if not case.need_settings().templates:
        raise NotApplicableError("A model with no chat template has no turn to end.")
    case.need_template()
    case.need_run()


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    if behaviour.failure:
        raise CannotCheckError("The model fails when it is run.")
    if not (chats := behaviour.chats):
        raise CannotCheckError("The chat template gives no prompt for a plain question.")
    if chats.mostly_stop or stop_token_mismatch.is_base_model(case, chats):
        return
    is_likely = chats.stop_chance >= (_AFTER_REASONING if chats.still_reasoning else _FAIR_CHANCE)
    ran_on = [answer for answer in chats.answers if answer.ran_on]
    if is_likely and not (ran_on or chats.stops_without_settings):
        return  # Its answers are only long.
    sometimes = is_likely and chats.stopped > 0 and not chats.stops_without_settings
    answer = (ran_on or [one for one in chats.answers if not one.stopped])[0]
    cause, remedy = _cause_and_remedy(case, chats, found)
    ids = () if chats.turn_end is None or not _writes_turn_end(chats) else (chats.turn_end,)
    yield Problem(
        NAME,
        Severity.WARNING if sometimes else Severity.ERROR,
        f"The model {'often ' * sometimes}does not stop when it has answered.",
        remedy,
        ids,
        Fix("adds the stop id.", ids) if ids else None,
        evidence=(answer_line(answer), stopping_line(chats)),
        cause=cause,
    )


def _writes_turn_end(chats: Chats) -> bool:
    return any(chats.turn_end in answer.ids for answer in chats.answers)


def _cause_and_remedy(case: Case, chats: Chats, found: Sequence[Problem]) -> tuple[str, str]:
    by_rule = {problem.rule: problem for problem in found}
    if chats.stops_without_settings:
        return (
            "Its generation config forbids the stop. It stops when that is left out.",
            "Look at min_new_tokens, min_length, suppress_tokens, bad_words_ids and the "
            "penalties in generation_config.json.",
        )
    if chats.turn_end is not None and _writes_turn_end(chats):
        return (
            f"It ends its turn with {case.name(chats.turn_end)}, which is no stop id.",
            f"Add {chats.turn_end} to the model's stop ids (eos_token_id).",
        )
    if marker := by_rule.get(untrained_marker.NAME):
        return "The token that ends a turn was never trained.", marker.remedy
    if pad := by_rule.get(pad_is_eos.NAME):
        return (
            f"The pad token is the eos token, {case.name(pad.ids[0])}. A collator that masks "
            "padding also masks every stop, so the model never learns to write one.",
            "Set pad_token to a token that nothing else uses, and train again.",
        )
    return (
        "Training did not teach it to stop. The examples were cut before their end, they lack "
        "the stop token, or that token's row was frozen. Or it is an untuned base model.",
        "Check the examples with `lmhead diagnose MODEL --data FILE --max-length N`, and train "
        "again.",
    )


RULE = Rule(NAME, check, stop_token_mismatch.fix, judge, names_sound_tokens=True)
