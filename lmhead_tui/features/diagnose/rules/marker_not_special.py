"""A template's marker is split into pieces, or is typed as ordinary text in a GGUF file."""

from collections import Counter
from collections.abc import Iterator

from lmhead_tui.analysis.markers import Marker
from lmhead_tui.checkpoint.chat.turns import LAST_QUESTION
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.changes import Changes
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import some_of

NAME = "marker-not-special"
# Zephyr, TinyLlama and Tülu were trained with these as plain text, and work.
_ROLE_NAMES = ("<|system|>", "<|user|>", "<|assistant|>")


def check(case: Case) -> Iterator[Problem]:
    strings = case.known_settings.stop_strings
    ends = [end.marker for end in case.turn_ends if not any(one in end.text for one in strings)]
    meant = [
        one for one in case.markers if _is_meant_as_one(one) or (one in ends and one.id is None)
    ]
    split = _split(meant, case)
    tolerated = [
        one for one in split if one.id is None and one.text in _ROLE_NAMES and one not in ends
    ]
    broken = [one for one in split if one not in tolerated]
    if lacking := [one for one in broken if one.id is None]:
        yield _problem(
            case,
            lacking,
            "which the tokenizer splits into pieces",
            "Use the template that the model was trained with, or add each marker as a special "
            "token, resize the embedding and train.",
        )
    if held := [one for one in broken if one.id is not None]:
        yield _not_kept_whole(case, held)
    tolerated += _touching_a_question(case)
    if tolerated and not broken:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"The chat template writes {_names(case, tolerated)} as plain text, in several pieces.",
            "This is harmless if the model was trained that way. If not, use its own template.",
        )
    case.need_template()


def fix(changes: Changes, problem: Problem) -> None:
    changes.special.update(problem.ids)
    changes.step("mark-special", "The template's markers are no longer split.", problem.ids)


def _is_meant_as_one(marker: Marker) -> bool:
    """No tokenizer learns a word together with its brackets, so [INST] as one token was planned."""
    return marker.looks_special or (marker.id is not None and any(map(str.isalpha, marker.text)))


def _touching_a_question(case: Case) -> list[Marker]:
    """Markers that are plain text, as Llama 2's [INST] is, are set off from a message by spaces."""
    lacking = [one for one in case.markers if one.id is None and not one.looks_special]
    chats = case.conversations
    return (
        lacking
        if any(one.text + LAST_QUESTION in chat for one in lacking for chat in chats)
        else []
    )


def _split(markers: list[Marker], case: Case) -> list[Marker]:
    if not markers:
        return []
    if gguf := case.known_settings.gguf:
        return [one for one in markers if one.id is None or gguf.is_plain(one.id)]
    if case.known_settings.splits_special_tokens:
        special = case.vocabulary.is_kind("special")
        return [one for one in markers if one.id is None or special[one.id]]
    if not (encoder := case.tokenizer.encoder):
        return [one for one in markers if one.id is None]
    written = Counter(one for text in case.conversations for one in case.finder.find(text))
    encoded: Counter[int | None] = Counter(
        token_id
        for text in case.conversations
        for token_id in encoder.encode(text, add_special_tokens=False).ids
    )
    # A marker with no row has an id all the same, and a rule of its own.
    ids = {one: encoder.token_to_id(one.text) if one.id is None else one.id for one in markers}
    return [one for one in markers if encoded[ids[one]] < written[one]]


def _not_kept_whole(case: Case, markers: list[Marker]) -> Problem:
    """The vocabulary has these markers, but text does not encode to them."""
    ids = tuple(one.id for one in markers if one.id is not None)
    fix: Fix | None = Fix("marks them as special.", ids)
    if case.known_settings.gguf:
        cause = "which the file types as ordinary text"
        remedy = "Set the type to CONTROL in tokenizer.ggml.token_type, or convert the model again."
    elif case.known_settings.splits_special_tokens:
        cause, fix = "which the tokenizer is set to split", None
        remedy = "Set split_special_tokens to false in tokenizer_config.json."
    elif case.vocabulary.added[list(ids)].any():
        cause, fix = "which the tokenizer splits when other text lies beside it", None
        remedy = "Set single_word and normalized to false for each marker, under added_tokens."
    else:
        cause = "which the tokenizer treats as ordinary text"
        remedy = "List each marker as special under added_tokens in tokenizer.json."
    return _problem(case, markers, cause, remedy, fix)


def _problem(
    case: Case, markers: list[Marker], cause: str, remedy: str, fix: Fix | None = None
) -> Problem:
    message = (
        f"The chat template uses {_names(case, markers)}, {cause}. Prompts will hold fragments "
        "where the model expects one marker, so it may answer badly or not stop."
    )
    ids = tuple(one.id for one in markers if one.id is not None)
    return Problem(NAME, Severity.ERROR, message, remedy, ids, fix)


def _names(case: Case, markers: list[Marker]) -> str:
    return some_of([quote_text(m.text) if m.id is None else case.name(m.id) for m in markers])


RULE = Rule(NAME, check, fix)
