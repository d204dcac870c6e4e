"""Problems that someone chose to live with. A new fault under the same rule is not one of them."""

from collections.abc import Iterable
from dataclasses import replace

from lmhead_tui.audit.state import AuditState
from lmhead_tui.review.decision import Acceptance, checked_prose
from lmhead_tui.review.hashes import token_hash
from lmhead_tui.review.store import Change

UNCHECKED = "unchecked"
"""The severity of an acceptance that waives a check which could not be made."""
_NO_ROW = "no-row"


def accept_all(
    model: AuditState, rule: str, problems: Iterable[tuple[str, Iterable[int]]], reason: str
) -> list[Acceptance]:
    """Accept problems of one rule, each given as its severity and ids, as one step of undo."""
    reason = checked_prose(reason or "", "reason", required=True)
    head_hash = model.analysis.fingerprint
    accepted = [
        Acceptance(rule, _tokens(model, ids), head_hash, reason, severity=str(severity))
        for severity, ids in problems
    ]
    accepted = [
        one if one.tokens else replace(one, files_hash=model.files_hash() or "") for one in accepted
    ]
    model.review.apply(Change(acceptances={one.key: one for one in accepted}))
    return accepted


def unaccept(model: AuditState, rule: str) -> int:
    """Take back every acceptance under the rule, and return how many there were."""
    model.review.refresh()
    keys = [key for key, one in model.review.acceptances.items() if one.rule == rule]
    model.review.apply(Change(acceptances=dict.fromkeys(keys)))
    return len(keys)


def acceptance_of(
    model: AuditState, rule: str, ids: Iterable[int], severity: str = "error"
) -> Acceptance | None:
    """Return the latest acceptance that names all these tokens and is at least as severe.

    Nothing tells two problems with no tokens apart, so those are accepted for the same files only.
    """
    under_rule = [
        one
        for one in model.review.acceptances.values()
        if one.rule == rule and one.severity in (severity, "error")
    ]
    if under_rule and (tokens := {*_tokens(model, ids)}):
        covering = [one for one in under_rule if tokens.issubset(one.tokens)]
    else:
        head_hash = model.analysis.fingerprint
        covering = [one for one in under_rule if not one.tokens and one.head_hash == head_hash]
        covering = [
            one for one in covering if not one.files_hash or one.files_hash == model.files_hash()
        ]
    return max(covering, key=lambda one: one.accepted_at, default=None)


def _tokens(model: AuditState, ids: Iterable[int]) -> tuple[str, ...]:
    """Name each token by its id and a hash of its bytes. An id may lie past the last row."""
    bytes_of = model.vocabulary.bytes_of
    return tuple(
        f"{key} {token_hash(bytes_of(key)) if 0 <= key < model.rows else _NO_ROW}"
        for key in sorted({*map(int, ids)})
    )
