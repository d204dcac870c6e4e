"""Verify tokens on the model from the explorer, while the screen stays in use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lmhead_tui.audit.state import AuditState
from lmhead_tui.inference.policy import weights_are_here
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.wording import counted

if TYPE_CHECKING:
    from lmhead_tui.features.verify.run import VerifiedToken


def verify(host: Host, model: AuditState, ids: Sequence[int]) -> None:
    """Verify the tokens in a job, and then say what came of it."""
    from lmhead_tui.features.verify.run import verify_tokens

    host.refuse_while_busy()
    host.run_job(
        lambda progress: verify_tokens(model, ids, progress=progress),
        lambda tokens: host.say(_outcome(tokens)),
    )


def verify_top(host: Host, model: AuditState) -> None:
    """Verify the tokens with the highest glitch scores, once the user agrees."""
    from lmhead_tui.features.verify.run import candidates

    ids = candidates(model)
    load = "Load" if weights_are_here(model.origin) else "Download"
    question = f"{load} the whole model, and verify the top {counted(len(ids), 'candidate')}?"
    host.confirm(question, lambda: verify(host, model, ids))


def _outcome(tokens: Sequence["VerifiedToken"]) -> str:
    if len(tokens) > 1:
        glitches = counted(sum(token.glitch for token in tokens), "glitch", "glitches")
        return f"Verified {len(tokens):,} tokens, and found {glitches}."
    (token,) = tokens
    if token.probability is None:
        return f"Id {token.id} cannot be verified: it is silenced, or the model cannot be given it."
    verdict = "a glitch" if token.glitch else "fine"
    return f"Id {token.id} is {verdict}: its chance of being repeated is {token.probability:.2g}."
