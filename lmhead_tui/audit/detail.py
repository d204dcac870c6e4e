"""All that is known of one token."""

import unicodedata
from dataclasses import dataclass

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.geometry import strongest_vectors
from lmhead_tui.audit.selection import Query, select_tokens
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import ROOT_CAUSES

_LISTED = 10
_NAMED_CHARACTERS = 40


@dataclass(frozen=True)
class VectorScore:
    vector: int
    score: float
    """The token's entry of U."""


@dataclass(frozen=True)
class TokenDetail(Token):
    bytes: str | None
    """The token's bytes in hexadecimal, or None while its text is hidden."""
    vectors: list[VectorScore]
    neighbours: list[Token]


def detail_of(
    model: AuditState, token_id: int, reveal: bool, progress: Progress = silent
) -> TokenDetail:
    """Return a token with its strongest vectors and its nearest neighbours."""
    model.checked_ids([token_id])
    token, vectors, neighbours = model.token(token_id, reveal), [], []
    if model.has_weights:
        vectors = strongest_vectors(model, token_id, _LISTED, progress)
        neighbours = select_tokens(model, Query(near=token_id, limit=_LISTED), reveal, progress)
    return TokenDetail(
        **vars(token),
        bytes=None if token.text is None else model.vocabulary.bytes_of(token_id).hex(),
        vectors=[VectorScore(*one) for one in vectors],
        neighbours=neighbours,
    )


def token_facts(model: AuditState, token_id: int, reveal: bool) -> list[tuple[str, str]]:
    """Give named lines for people. They are unescaped: pass them through `literal` to show them."""
    token = model.token(token_id, reveal)
    facts = [("Kind", token.kind + f", {token.script} script" * (token.script != "Common"))]
    if token.sensitive:
        facts.append(("Sensitive", f"{token.sensitive}: {token.gloss} ({token.tier})"))
    if model.has_weights:
        candidate = "under" if token.glitch_candidate else "above"
        facts += [
            ("Glitch score", f"{token.glitch_score:z.1f}. {token.glitch_reason}"),
            ("WPS", f"{token.wps:.5g}, {candidate} the threshold of {model.wps.threshold:.5g}"),
        ]
    if (repeat := token.repeat_probability) is not None:
        verdict = "a glitch" if repeat < GLITCH_BELOW else "fine"
        facts.append(("Verified", f"{verdict}: repeated with probability {repeat:.2g}"))
        if words := model.verified_words(token_id, reveal):
            label = "Fails in" if repeat < GLITCH_BELOW else "Works in"
            facts.append((label, ", ".join(f'"{word}"' for word in words)))
    if token.peak_probability is not None:
        facts.append(("On text", f"its highest probability was {token.peak_probability:.2g}"))
    return facts + _decision_facts(model, token_id, reveal)


def spelling_facts(model: AuditState, token_id: int) -> list[tuple[str, str]]:
    """Give the token's bytes and code points. They spell it, so use them only if it is shown."""
    token = model.vocabulary.bytes_of(token_id)
    characters = token.decode("utf-8", "ignore")
    named = [f"U+{ord(c):04X} {unicodedata.name(c, '')}" for c in characters[:_NAMED_CHARACTERS]]
    if more := len(characters) - len(named):
        named.append(f"and {more:,} more")
    return [
        *([("Bytes", token.hex(" "))] if token else []),
        *(("" if place else "Code points", name.strip()) for place, name in enumerate(named)),
    ]


def _decision_facts(model: AuditState, token_id: int, reveal: bool) -> list[tuple[str, str]]:
    decision = model.decisions.get(token_id)
    if decision is None:
        return [("Review", "no decision")]
    manner = ", in bulk" * decision.bulk + ", with its text hidden" * decision.hidden
    cause = decision.root_cause
    facts = {
        "Review": f"{decision.verdict} by {decision.reviewer} at {decision.decided_at}{manner}",
        "Category": model.prose(decision.category, reveal, token_id),
        "Note": model.prose(decision.note, reveal, token_id),
        "Root cause": cause and f"{cause}, {ROOT_CAUSES[cause]}",
    }
    return [(name, value) for name, value in facts.items() if value]
