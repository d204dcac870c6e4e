"""Prompt the model from the explorer, while the screen stays in use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lmhead_tui.audit.model import Model
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.wording import counted

if TYPE_CHECKING:
    from lmhead_tui.features.verify.run import VerifiedToken


def verify(host: Host, model: Model, ids: Sequence[int]) -> None:
    from lmhead_tui.features.verify.run import verify_tokens

    host.refuse_while_busy()
    host.run_job(
        lambda progress: verify_tokens(model, ids, progress=progress),
        lambda tokens: host.say(_outcome(tokens)),
    )


def verify_top(host: Host, model: Model) -> None:
    from lmhead_tui.features.verify.run import candidates

    ids = candidates(model)
    question = f"Load the whole model, and ask it to repeat the top {counted(len(ids), 'token')}?"
    host.confirm(question, lambda: verify(host, model, ids))


def _outcome(tokens: Sequence["VerifiedToken"]) -> str:
    if len(tokens) > 1:
        return (
            f"The model cannot repeat {sum(t.glitch for t in tokens):,} of {len(tokens):,} tokens."
        )
    (token,) = tokens
    if token.probability is None:
        return f"Id {token.id} was not asked: the model cannot be given it, or it is silenced."
    verdict = "a glitch" if token.glitch else "fine"
    return f"Id {token.id} is {verdict}: it is repeated with probability {token.probability:.2g}."
