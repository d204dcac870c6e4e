"""The tokens of an export, each with its decision."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.review.decision import RootCause
from lmhead_tui.review.hashes import token_hash


@dataclass(frozen=True)
class ExportedToken(Token):
    hash: str
    bytes: str | None
    """The bytes are in hex, and are None whenever `text` is."""
    category: str | None = None
    note: str | None = None
    root_cause: RootCause | None = None
    bulk: bool | None = None
    hidden: bool | None = None
    reviewer: str | None = None
    decided_at: str | None = None
    variant_of: int | None = None
    """The flagged token that this one differs from only in case or spaces."""
    standing: str | None = None
    """The filter of the standing decision that flags it."""


def exported(model: AuditState, token_id: int, reveal: bool) -> ExportedToken:
    token, exact = model.token(token_id, reveal), model.vocabulary.bytes_of(token_id)
    row = ExportedToken(
        **vars(token), hash=token_hash(exact), bytes=None if token.text is None else exact.hex()
    )
    decision = model.decisions.get(token_id)
    if decision is None:
        return row
    return replace(
        row,
        category=model.prose(decision.category, reveal, token_id),
        note=model.prose(decision.note, reveal, token_id),
        root_cause=decision.root_cause,
        bulk=decision.bulk,
        hidden=decision.hidden,
        reviewer=decision.reviewer,
        decided_at=decision.decided_at,
        standing=decision.standing,
    )


def exported_variant(model: AuditState, token_id: int, of: int, reveal: bool) -> ExportedToken:
    """Describe a variant of the token `of`. If that token is hidden, so is the variant."""
    row = replace(exported(model, token_id, reveal), variant_of=of)
    category = row.sensitive or model.sensitivity.categories.get(of)
    row = replace(row, sensitive=category)
    return replace(row, text=None, bytes=None) if category and not reveal else row


def variants_of(model: AuditState, ids: Iterable[int]) -> dict[int, int]:
    """Map each token that differs from one of `ids` only in case or outer spaces to that id."""
    words, chosen = model.vocabulary.folded_texts, set(ids)
    is_text = model.vocabulary.is_kind("text", "unreachable")
    # Where a word has a hidden form and a shown one, the hidden one must lead.
    in_order = sorted(chosen, key=lambda key: (key in model.sensitivity.hits, -key))
    leaders = {words[key].strip(): key for key in in_order if is_text[key] and words[key].strip()}
    return {
        key: leaders[word]
        for key, word in enumerate(map(str.strip, words))
        if word in leaders and key not in chosen and is_text[key]
    }
