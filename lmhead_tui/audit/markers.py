"""What is said when a flag meets a stop token or a marker of the chat template."""

from collections.abc import Collection

from lmhead_tui.analysis.markers import STOP_TOKEN
from lmhead_tui.audit.state import AuditState
from lmhead_tui.vocabulary.literal import token_or_blur
from lmhead_tui.wording import some_of


def marker_warnings(model: AuditState, reveal: bool = False) -> list[str]:
    """Return a warning for each stop token or template marker that is flagged."""
    flagged = [key for key in sorted(model.markers) if model.verdict(key) == "flagged"]
    return [marker_warning(model, key, reveal) for key in flagged]


def marker_warning(model: AuditState, token_id: int, reveal: bool = False) -> str:
    """Say what harm a flag on this stop token or template marker can do."""
    role = model.markers[token_id]
    harm = "never stop" if role == STOP_TOKEN else "be unable to open or end a turn"
    return (
        f"The {role} {_named(model, token_id, reveal)} is flagged, so a ban list bans it, and the "
        f"model may then {harm}. If that is a mistake, unflag id {token_id}."
    )


def skipped_markers(model: AuditState, ids: Collection[int]) -> str:
    """Say which stop tokens and template markers a decision on many tokens skipped."""
    named = some_of([f"the {model.markers[key]} {_named(model, key, False)}" for key in ids])
    return f"Skipped {named}. The model needs these, so they are only decided one at a time."


def _named(model: AuditState, token_id: int, reveal: bool) -> str:
    text = model.token(token_id, reveal).text
    return f"{token_or_blur(text)} ({token_id})"
