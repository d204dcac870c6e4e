"""Verify glitch tokens: a glitch is one that the model cannot repeat, alone or inside any word."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmhead_tui.analysis.repeats import (
    GLITCH_BELOW,
    LOCAL,
    UNREADABLE,
    repeats_of,
    store_repeats,
)
from lmhead_tui.audit.opening import OpenOptions, find_origin, model_from
from lmhead_tui.audit.proofs import keep_proofs
from lmhead_tui.audit.selection import ordered
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.cascade import answers, check_able, fitting
from lmhead_tui.features.verify.prompts import build_prompts
from lmhead_tui.features.verify.words import words_with
from lmhead_tui.inference.opening import check_runnable, open_runner
from lmhead_tui.inference.runner import Runner
from lmhead_tui.progress import Progress, silent

_DEFAULT_SHARE = 0.02
_ORDINARY_TOKENS = 32


@dataclass(frozen=True)
class VerifiedToken(Token):
    probability: float | None
    """The best over all the prompts. None for an id that the model cannot be given, or that
    a repair silenced."""
    glitch: bool
    words: list[str]
    """For a token that failed alone, these are the words it works in, or else those tried."""


def open_to_run(name: str, settings: OpenOptions, progress: Progress = silent) -> AuditState:
    """Like `open_model`, but a model that cannot be run is refused before its head is analysed."""
    progress("Finding the model", 0, 0)
    origin = find_origin(name, settings)
    if origin.cached_analysis() is None:
        check_runnable(origin, settings.device, progress)
    return model_from(origin, settings, progress)


def candidates(model: AuditState, top: int | None = None) -> list[int]:
    """The `top` most suspect tokens, most suspect first. Padding and silenced rows never are.

    By default, 2% of the vocabulary and every row that looks untrained. Verified glitches are
    included too, since they may have been verified on an earlier checkpoint, or by an older test.
    """
    if top is not None and top < 1:
        raise LmheadError(f"The number of tokens to verify must be 1 or more, not {top}.")
    ids = ordered(model, "glitch")
    ids = ids[~(model.vocabulary.is_kind("padding") | model.analysis.glitches.silenced)[ids]]
    if top is not None:
        return list(ids[:top].tolist())
    leading = np.arange(len(ids)) < _DEFAULT_SHARE * len(ids)
    earlier = model.mask_of([key for key in model.review.proven_glitches if key < model.rows])
    suspect = model.analysis.glitches.untrained | model.verified | earlier
    return list(ids[leading | suspect[ids]].tolist())


def verify_tokens(
    model: AuditState,
    ids: Iterable[int],
    *,
    endpoint: str | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> list[VerifiedToken]:
    """Verify those of `ids` that have no stored answer, and return all of them, in order.

    Answers are stored, and put in `model.repeats`, as they come, so a cancelled run resumes.
    """
    wanted, silenced = model.checked_ids(ids), model.analysis.glitches.silenced
    start = partial(open_runner, model.origin, model.device, endpoint=endpoint, progress=progress)
    server = None if endpoint is None else start()
    name = server.name if server else LOCAL
    # A silenced token is meant to fail, so it is not tried.
    unanswered = np.isnan(repeats_of(model.origin, model.rows, name)) & ~silenced
    try:
        if missing := [key for key in wanted if unanswered[key]]:
            _verify(model, server or start(), missing, progress)
    finally:
        model.stored.reread_repeats()
    keep_proofs(model)
    found = np.where(silenced, UNREADABLE, repeats_of(model.origin, model.rows, name))
    return [
        VerifiedToken(
            **vars(model.token(token_id, reveal)),
            probability=answer if answer >= 0 else None,
            glitch=0 <= answer < GLITCH_BELOW,
            words=model.verified_words(token_id, reveal),
        )
        for token_id, answer in zip(wanted, found[wanted].tolist(), strict=True)
    ]


def _verify(model: AuditState, runner: Runner, ids: list[int], progress: Progress) -> None:
    done = 0

    def report(*_: object) -> None:
        progress("Verifying tokens", done, len(ids))

    prompts = fitting(runner, build_prompts(runner.framing), model.label)
    check_able(runner, prompts, _ordinary(model), model.label, report)
    for settled in answers(runner, prompts, ids, partial(words_with, model), report):
        if settled:
            found = {key: one.probability for key, one in settled.items()}
            words = {key: one.words for key, one in settled.items() if one.words}
            store_repeats(model.origin, model.rows, runner.name, found, words)
            model.stored.reread_repeats()
        done += len(settled)
        report()


def _ordinary(model: AuditState) -> list[int]:
    """Text tokens from the less suspect half, spread evenly over the ids."""
    ids = ordered(model, "glitch")
    ids = ids[(model.vocabulary.is_kind("text") & ~model.analysis.glitches.silenced)[ids]]
    ids = np.sort(ids[len(ids) // 2 :])
    return list(ids[:: max(1, len(ids) // _ORDINARY_TOKENS)][:_ORDINARY_TOKENS].tolist())
