"""The model's own generation settings crash `generate`, cut answers short or turn them to noise.

The run always takes the likeliest token, so it cannot show a fault in sampling.
"""

from collections.abc import Iterator
from typing import Any

from lmhead_tui.checkpoint.chat.settings import GENERATION_CONFIG
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.loaded import continues_text
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.process_wide import quiet_transformers

NAME = "generation-broken"
_CAUSE = "The file was edited by hand, or was written for another tokenizer."
# Released models sample at up to about 1.5, and penalise repeats by 1 to about 2.5.
_HOTTEST, _LEAST_PENALTY = 3, 0.8
_SHORT_ANSWER = 64


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    stops = settings.stop_ids if continues_text(case) else ()
    if words := [one for one in stops if _is_plain_text(case, one)]:
        yield Problem(
            NAME,
            Severity.ERROR,
            f"Generation stops on ordinary text, so answers are cut short: {case.names(words)}.",
            f"Give only the ids of tokens that end a text or a turn in {settings.stop_file}.",
            cause=_CAUSE,
        )
    if settings.stop_file != GENERATION_CONFIG:
        return
    held = case.origin.source.files.json(GENERATION_CONFIG, case.progress)
    if all(key.startswith("_") or key.endswith(("_token_id", "_version")) for key in held):
        return
    case.need_thorough()
    if fault := _fault(held) or _forbidden_stop(case, held):
        remedy = f"Correct it in {GENERATION_CONFIG}, or copy that file from the base."
        yield Problem(NAME, Severity.ERROR, fault, remedy, cause=_CAUSE)


def _is_plain_text(case: Case, token_id: int) -> bool:
    """A line break, or the text with which a plain template ends a turn, is a stop on purpose."""
    vocabulary = case.vocabulary
    if token_id >= len(vocabulary) or vocabulary.added[token_id]:
        return False
    text = vocabulary.text_of(token_id).strip()
    is_meant = case.finder.find(text) or any(text in end.text for end in case.turn_ends)
    is_named = token_id == case.named_id("eos_token")
    return vocabulary.kind_of(token_id) == "text" and bool(text) and not (is_meant or is_named)


def _fault(held: dict[str, Any]) -> str | None:
    import transformers

    try:
        with quiet_transformers():
            config = transformers.GenerationConfig(**held)
            steps = {"repetition_penalty": transformers.RepetitionPenaltyLogitsProcessor}
            sampling = {
                "temperature": transformers.TemperatureLogitsWarper,
                "top_p": transformers.TopPLogitsWarper,
            }
            for key, step in (steps | sampling if config.do_sample else steps).items():
                if held.get(key) not in (None, 1):
                    step(held[key])
    except (ValueError, TypeError) as error:
        return f"transformers refuses to generate with these settings: {quote_text(str(error))}"
    is_restrained = held.get("min_p") or held.get("top_k") == 1
    if config.do_sample and (held.get("temperature") or 1) > _HOTTEST and not is_restrained:
        return f"It samples at a temperature of {held['temperature']}, which gives nonsense."
    if (held.get("repetition_penalty") or 1) < _LEAST_PENALTY:
        return f"A repetition_penalty of {held['repetition_penalty']} rewards loops."
    return None


def _forbidden_stop(case: Case, held: dict[str, Any]) -> str | None:
    """A base model may be meant to write on, but a chat model must be able to end its answer."""
    if not (stops := case.known_settings.stop_ids) or not case.turn_ends:
        return None
    if isinstance(suppressed := held.get("suppress_tokens"), list) and all(
        one in suppressed for one in stops
    ):
        return f"suppress_tokens holds every stop id, {case.names(stops)}, so no answer ends."
    if isinstance(fewest := held.get("min_new_tokens"), int) and fewest > _SHORT_ANSWER:
        return f"min_new_tokens is {fewest}, so the model must go on after a short answer."
    return None


RULE = Rule(NAME, check)
