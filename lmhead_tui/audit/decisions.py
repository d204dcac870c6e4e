"""What a reviewer can do to tokens and vectors. Each call is one step of undo."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from lmhead_tui.audit.markers import marker_warning, skipped_markers
from lmhead_tui.audit.state import AuditState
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
    checked_prose,
    current_reviewer,
)
from lmhead_tui.review.disagreement import decided_over, disputes
from lmhead_tui.review.store import Change
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted, listed, some_ids


@dataclass(frozen=True)
class Decided:
    ids: list[int]
    """The tokens that now have the verdict. A dismissal does not remove a colleague's flag."""
    skipped: list[int]
    """The stop tokens and template markers, which a flag on several tokens passes over."""
    resolved: list[int]
    """The tokens whose conflicts this decision resolved."""
    remarks: list[str]


def decide(
    model: AuditState,
    ids: Iterable[int],
    verdict: Verdict,
    *,
    category: str | None = None,
    note: str | None = None,
    root_cause: str | None = None,
    unseen: Container[int] | None = None,
    as_group: bool = False,
) -> Decided:
    """Flag or dismiss tokens.

    A field left None keeps its earlier value, and an empty one clears it. `as_group` makes it a
    bulk decision, even if the group has only one token.

    `unseen` are the tokens whose text is hidden from the reviewer: by default, all sensitive ones.
    A flagged token that was suggested under a category is blurred under it from then on.
    """
    checked = model.checked_ids(ids)
    cause = parse_root_cause(root_cause)
    category = category and category_named(checked_prose(category, "category"))
    note = note and checked_prose(note, "note")
    bulk = as_group or len(checked) > 1
    markers = [key for key in checked if key in model.markers] if verdict == "flagged" else []
    skipped = markers if bulk else []
    model.review.refresh()
    unseen = model.sensitivity.hits if unseen is None else unseen
    decisions, blurs, own = {}, {}, model.own_decisions
    disputed = {key for key in checked if disputes(own.get(key), verdict, current_reviewer())}
    for token_id in checked:
        if token_id in skipped:
            continue
        token = model.vocabulary.bytes_of(token_id)
        # Each side of a conflict keeps its own note.
        earlier = (token_id not in disputed and own.get(token_id)) or Decision(token, verdict)
        decision = Decision(
            token,
            verdict,
            earlier.category if category is None else category or None,
            earlier.note if note is None else note or None,
            earlier.root_cause if root_cause is None else cause,
            bulk=bulk,
            hidden=token_id in unseen,
        )
        decisions[token_id] = decided_over(own.get(token_id), decision)
        if verdict == "flagged" and (suspicion := model.suspicion(token_id)):
            blurs[token_id] = Blur(token, suspicion)
    resolved = [key for key in model.conflicts if key in decisions]
    model.review.apply(Change(decisions, blurs))
    if skipped:
        remarks = [skipped_markers(model, skipped)]
    else:
        remarks = [marker_warning(model, key) for key in markers]
    if resolved:
        remarks.append(
            f"That resolves {counted(len(resolved), 'conflict')} ({some_ids(resolved)})."
        )
    if opened := sorted(disputed & decisions.keys()):
        colleagues = literal(listed(sorted({own[key].reviewer for key in opened})))
        remarks.append(
            f"That opens {counted(len(opened), 'conflict')} with {colleagues} "
            f"({some_ids(opened)}). A flag stays until someone flags or dismisses the token again."
        )
    decided = [key for key, one in decisions.items() if one.verdict == verdict]
    return Decided(decided, skipped, resolved, remarks)


def would_repeat(model: AuditState, ids: Sequence[int], verdict: Verdict) -> list[int]:
    """Give the ids if this reviewer has already given them all this verdict, and else none.

    A key that toggles then takes their decisions back. It never takes back a colleague's.
    """
    if verdict == "flagged" and len(ids) > 1:
        ids = [key for key in ids if key not in model.markers]
    own = [model.own_decisions.get(key) for key in ids]
    same = (verdict, current_reviewer(), ())
    is_repeat = all(one and (one.verdict, one.reviewer, one.dissent) == same for one in own)
    return [*ids] if is_repeat else []


def undecide(model: AuditState, ids: Iterable[int]) -> int:
    """Remove the tokens' decisions, and return how many had one."""
    checked = model.checked_ids(ids)
    model.review.refresh()
    decided = [token_id for token_id in checked if token_id in model.review.decisions]
    model.review.apply(Change(dict.fromkeys(decided)))
    return len(decided)


def colleagues_decisions(model: AuditState, ids: Iterable[int]) -> list[str]:
    """Before `undecide`, describe each colleague's decision on these tokens, with its note."""
    model.review.refresh()
    own, reviewer = model.own_decisions, current_reviewer()
    groups: dict[tuple[str, Verdict, str | None], list[int]] = {}
    for key in (key for key in ids if key in own):
        decision = own[key]
        if decision.reviewer != reviewer:
            note = model.prose(decision.note, False, key)
            groups.setdefault((decision.reviewer, decision.verdict, note), []).append(key)
    return [
        literal(f"{name} had {verdict} {some_ids(group)}" + (f': "{note}"' if note else "."))
        for (name, verdict, note), group in groups.items()
    ]


def still_covered(model: AuditState, ids: Iterable[int]) -> list[str]:
    """After `undecide`, describe each standing decision that still gives the tokens a verdict."""
    groups: dict[tuple[str, Verdict], list[int]] = {}
    for token_id in ids:
        if (decision := model.decisions.get(token_id)) and decision.standing:
            groups.setdefault((decision.standing, decision.verdict), []).append(token_id)
    return [
        f"The standing decision on {words!r} leaves {some_ids(group)} {verdict}. "
        "Give the token the other verdict, or remove that decision."
        for (words, verdict), group in groups.items()
    ]


def set_blur(model: AuditState, ids: Iterable[int], category: str | None) -> None:
    """Hide the tokens under `category`, or show them if it is None, whatever the lexicon says."""
    if category is not None and category.casefold() not in BLUR_CATEGORIES:
        raise LmheadError(f"A blur's category is one of: {', '.join(BLUR_CATEGORIES)}.")
    category = category and category.casefold()
    blurs = {key: Blur(model.vocabulary.bytes_of(key), category) for key in model.checked_ids(ids)}
    model.review.apply(Change(blurs=blurs))


def note_vector(model: AuditState, index: int, note: str) -> None:
    """Set the note on a vector. An empty note removes it."""
    count = len(model.spectrum.singular_values)
    if not 0 <= index < count:
        raise LmheadError(f"Vector {index} is out of range: {model.label} has 0 to {count - 1}.")
    text = checked_prose(note, "note")
    model.review.apply(Change(vector_notes={index: VectorNote(text) if text else None}))


def parse_root_cause(typed: str | None) -> RootCause | None:
    """Return the root cause that a typed letter names, or None if nothing was typed."""
    if not typed or not typed.strip():
        return None
    for letter in ROOT_CAUSES:
        if typed.strip().upper() == letter:
            return letter
    meanings = ", ".join(f"{letter} ({meaning})" for letter, meaning in ROOT_CAUSES.items())
    raise LmheadError(f"The root cause is one of {meanings}.")
