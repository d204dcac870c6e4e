"""What a reviewer can do to tokens and vectors. Each call is one step of undo."""

from collections.abc import Container, Iterable

from lmhead_tui.audit.model import Model
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import (
    BLUR_CATEGORIES,
    ROOT_CAUSES,
    Blur,
    Decision,
    RootCause,
    VectorNote,
    Verdict,
    category_named,
    storable,
)
from lmhead_tui.review.store import Change


def decide(
    model: Model,
    ids: Iterable[int],
    verdict: Verdict,
    *,
    category: str | None = None,
    note: str | None = None,
    root_cause: str | None = None,
    unseen: Container[int] | None = None,
) -> None:
    """A field left None keeps what an earlier decision gave it, and an empty one clears it.

    `unseen` are the tokens whose text is hidden from the reviewer: by default, all sensitive ones.
    A flagged token that was suggested under a category is blurred under it from then on.
    """
    checked = model.checked_ids(ids)
    cause = parse_root_cause(root_cause)
    category, note = category and category_named(category), note and storable(note)
    model.review.refresh()
    unseen = model.sensitivity.hits if unseen is None else unseen
    decisions, blurs = {}, {}
    for token_id in checked:
        token = model.vocabulary.bytes_of(token_id)
        earlier = model.decisions.get(token_id) or Decision(token, verdict)
        decisions[token_id] = Decision(
            token,
            verdict,
            earlier.category if category is None else category or None,
            earlier.note if note is None else note or None,
            earlier.root_cause if root_cause is None else cause,
            bulk=len(checked) > 1,
            hidden=token_id in unseen,
        )
        if verdict == "flagged" and (suspicion := model.suspicion(token_id)):
            blurs[token_id] = Blur(token, suspicion)
    model.review.apply(Change(decisions, blurs))


def undecide(model: Model, ids: Iterable[int]) -> int:
    """Removes the tokens' decisions, and says how many had one."""
    checked = model.checked_ids(ids)
    model.review.refresh()
    decided = [token_id for token_id in checked if token_id in model.review.decisions]
    model.review.apply(Change(dict.fromkeys(decided)))
    return len(decided)


def set_blur(model: Model, ids: Iterable[int], category: str | None) -> None:
    """Hides the tokens under `category`, or shows them if it is None, whatever the lexicon says."""
    if category is not None and category.casefold() not in BLUR_CATEGORIES:
        raise LmheadError(f"A blur's category is one of: {', '.join(BLUR_CATEGORIES)}.")
    category = category and category.casefold()
    blurs = {key: Blur(model.vocabulary.bytes_of(key), category) for key in model.checked_ids(ids)}
    model.review.apply(Change(blurs=blurs))


def note_vector(model: Model, index: int, note: str) -> None:
    """An empty note removes the vector's."""
    count = len(model.spectrum.singular_values)
    if not 0 <= index < count:
        raise LmheadError(f"Vector {index} is out of range: {model.label} has 0 to {count - 1}.")
    text = storable(note)
    model.review.apply(Change(vector_notes={index: VectorNote(text) if text else None}))


def parse_root_cause(typed: str | None) -> RootCause | None:
    if not typed or not typed.strip():
        return None
    for letter in ROOT_CAUSES:
        if typed.strip().upper() == letter:
            return letter
    meanings = ", ".join(f"{letter} ({meaning})" for letter, meaning in ROOT_CAUSES.items())
    raise LmheadError(f"The root cause is one of {meanings}.")
