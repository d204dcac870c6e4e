"""The tokens that standing decisions cover."""

from collections.abc import Collection, Iterable

from lmhead_tui.audit.filters import Filter, Filterable
from lmhead_tui.errors import LmheadError
from lmhead_tui.review.decision import Decision, StandingDecision
from lmhead_tui.review.hashes import token_hash


def ids_matching(model: Filterable, standing: StandingDecision) -> list[int]:
    """Return the ids that a standing decision's filter matches.

    The list is empty if the filter cannot apply, as when it needs weights and there are none.
    """
    try:
        chosen = Filter.typed(standing.filter)
        mask = chosen.token_mask(model)
    except LmheadError:
        return []
    # A dismissal leaves verified glitches alone, unless its filter has the word "verified".
    if standing.verdict == "dismissed" and "verified" not in chosen.words:
        mask = mask & ~model.verified
    ids: list[int] = mask.nonzero()[0].tolist()
    return ids


def covered(
    model: Filterable, standings: Iterable[StandingDecision], markers: Collection[int]
) -> dict[int, Decision]:
    """Return the decision that the standing decisions give each token, markers excepted.

    A flag beats a dismissal, and otherwise the later decision wins.
    """
    decisions = {}
    for one in sorted(
        standings, key=lambda one: (one.verdict == "flagged", one.decided_at, one.key)
    ):
        tokens, hits = model.analysis.vocabulary.tokens, model.sensitivity.hits
        shown = set(one.shown)
        for token_id in ids_matching(model, one):
            if token_id not in markers:
                decisions[token_id] = Decision(
                    *(tokens[token_id], one.verdict, one.category, one.note, one.root_cause),
                    bulk=True,
                    hidden=token_id in hits and token_hash(tokens[token_id]) not in shown,
                    reviewer=one.reviewer,
                    decided_at=one.decided_at,
                    standing=one.filter,
                )
    return decisions
