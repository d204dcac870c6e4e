"""The template ends an assistant's turn with a token that generation does not stop on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG, ChatSettings
from lmhead_tui.features.diagnose.behaviour.result import Behaviour, Chats
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.distances import is_untrained_copy
from lmhead_tui.features.diagnose.evidence import NotApplicableError
from lmhead_tui.features.diagnose.gguf import stop_problems
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.turn_ends import TurnEnd

NAME = "stop-token-mismatch"
BASE_MODEL = (
    "This is a base model that ships a chat template. It was not trained on that template, so "
    "this matters only if you fine-tune it on chats."
)
_NEVER_WRITTEN = 1e-4
"""SmolLM2's base model gives the end of a turn 1e-8, and 0.04 after a LoRA with frozen rows."""


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    stated = settings.gguf.stated_stops if settings.gguf else settings.stop_ids
    # Templates that end turns alike have one problem between them.
    for end in {end.marker: end for end in reversed(case.turn_ends)}.values():
        by_string = any(text in end.text for text in settings.stop_strings)
        if end.marker is None and not (by_string or end.is_unwritten):
            yield Problem(
                NAME,
                Severity.WARNING,
                "The chat template ends an assistant's turn with no token of its own, so "
                "generation will run on into the next turn.",
                "End each turn with the eos token, or give every engine a stop string.",
            )
        elif end.marker and end.marker.id is not None and end.stoppers.isdisjoint(stated):
            if settings.gguf:
                yield from stop_problems(NAME, case, settings.gguf, end.marker.id)
            elif outcome := _outcome(case, settings, end, by_string):
                yield _in_configs(case, settings, end.marker.id, outcome)
    case.need_template()


def judge(case: Case, behaviour: Behaviour, found: Sequence[Problem]) -> Iterator[Problem]:
    chats = behaviour.chats
    for problem in (one for one in found if one.rule == NAME):
        if chats and problem.is_error and is_base_model(case, chats):
            yield replace(problem, severity=Severity.WARNING, cause=BASE_MODEL, fix=None)
        else:
            yield problem


def is_base_model(case: Case, chats: Chats) -> bool:
    """Say whether a model only ships a template, as Qwen's base models do, and never learned it.

    Nothing in its settings stops at the end of a turn, it never writes one, and it either answers
    no questions or ends its text as it would a document.
    """
    has_base = case.base is not None or case.origin.location.base is not None
    is_tuned = has_base and not is_untrained_copy(case)
    answers_questions = 2 * sum(one.on_topic for one in chats.answers) >= len(chats.answers)
    return (
        not is_tuned
        and chats.turn_end is not None
        and chats.turn_end_chance < _NEVER_WRITTEN
        and (chats.mostly_stop or not answers_questions)
    )


def fix(changes: Changes, problem: Problem) -> None:
    reason = "The template ends a turn with this token, and generation now stops there."
    changes.add_stop_ids(problem.ids, reason)
    changes.end_token = problem.ids[0]


def _outcome(case: Case, settings: ChatSettings, end: TurnEnd, by_string: bool) -> str | None:
    """transformers also stops on its stop strings, and vLLM on the tokenizer's eos_token."""
    if case.named_id("eos_token") in end.stoppers:
        if by_string or not settings.stop_file:
            return None
        return "the model will not stop in transformers. vLLM stops on the tokenizer's eos_token"
    if not (settings.stop_file or case.origin.has_weights):
        raise NotApplicableError("No config lies beside the tokenizer.")
    return f"the model will not stop in {'vLLM' if by_string else 'transformers or vLLM'}"


def _in_configs(case: Case, settings: ChatSettings, end_id: int, outcome: str) -> Problem:
    ids = settings.stop_ids
    stops = f"stops only on {case.names(ids)}" if ids else "has no stop id"
    message = f"Turns end with {case.name(end_id)}, but generation {stops}, so {outcome}."
    if end_id in settings.config_stop_ids:
        message += f" {CONFIG} has the right id, but {GENERATION_CONFIG} overrides it."
    remedy = f"Add {end_id} to eos_token_id in {settings.stop_file or GENERATION_CONFIG}."
    added = Fix("adds the stop id.", (end_id,))
    return Problem(NAME, Severity.ERROR, message, remedy, (end_id,), added)


RULE = Rule(NAME, check, fix, judge)
