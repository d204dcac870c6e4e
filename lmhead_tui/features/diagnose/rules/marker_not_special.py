"""A template's marker is split into pieces, or is typed as ordinary text in a GGUF file."""

from collections.abc import Iterator

from lmhead_tui.analysis.markers import Marker
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Action, Fix, Problem, Severity
from lmhead_tui.wording import some_of

NAME = "marker-not-special"
# Zephyr, TinyLlama and Tülu were trained with these as plain text, and work.
_ROLE_NAMES = ("<|system|>", "<|user|>", "<|assistant|>")


def check(case: Case) -> Iterator[Problem]:
    ends = [end.marker for end in case.turn_ends]
    split = [one for one in case.markers if one.looks_special and _is_split(case, one)]
    tolerated = [
        one for one in split if one.id is None and one.text in _ROLE_NAMES and one not in ends
    ]
    if broken := [one for one in split if one not in tolerated]:
        yield _problem(case, broken)
    elif tolerated:
        yield Problem(
            NAME,
            Severity.WARNING,
            f"The chat template writes {_names(case, tolerated)} as plain text, in several pieces.",
            "This is harmless if the model was trained that way. If not, use its own template.",
        )
    case.need_template()


def _is_split(case: Case, marker: Marker) -> bool:
    if (gguf := case.known_settings.gguf) and marker.id is not None:
        return gguf.is_plain(marker.id)
    if not (encoder := case.tokenizer.encoder):
        return marker.id is None
    # Only an added token is kept whole, whatever text lies beside it.
    return encoder.token_to_id(marker.text) not in encoder.get_added_tokens_decoder()


def _problem(case: Case, markers: list[Marker]) -> Problem:
    ids = tuple(one.id for one in markers if one.id is not None)
    if len(ids) < len(markers):
        cause, fix = "which the tokenizer splits into pieces", None
        remedy = (
            "Use the template that the model was trained with, or add each marker as a special "
            "token, resize the embedding and train."
        )
    elif case.known_settings.gguf:
        cause, fix = "which the file types as ordinary text", Fix(Action.MARK_SPECIAL, ids)
        remedy = "Set the type to CONTROL in tokenizer.ggml.token_type, or convert the model again."
    else:
        cause, fix = "which the tokenizer treats as ordinary text", Fix(Action.MARK_SPECIAL, ids)
        remedy = "List each marker as special under added_tokens in tokenizer.json."
    message = (
        f"The chat template uses {_names(case, markers)}, {cause}. Prompts will hold fragments "
        "where the model expects one marker, so it may answer badly or not stop."
    )
    return Problem(NAME, Severity.ERROR, message, remedy, ids, fix)


def _names(case: Case, markers: list[Marker]) -> str:
    return some_of([quote_text(m.text) if m.id is None else case.name(m.id) for m in markers])
