"""Prove glitch tokens by asking the model to repeat them."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from lmhead_tui.analysis.repeats import (
    GLITCH_BELOW,
    LOCAL,
    UNREADABLE,
    repeats_of,
    store_repeats,
    stored_repeats,
)
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, find_origin, model_from
from lmhead_tui.audit.proofs import keep_proofs
from lmhead_tui.audit.selection import Ids, ordered
from lmhead_tui.audit.views import Token
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.cascade import (
    Runner,
    best_probabilities,
    check_able,
    fitting,
)
from lmhead_tui.features.verify.framing import read_framing
from lmhead_tui.features.verify.prompts import build_prompts
from lmhead_tui.progress import Progress, silent

_DEFAULT_SHARE = 0.02
_ORDINARY_TOKENS = 32
_STORE_SECONDS = 2


@dataclass(frozen=True)
class VerifiedToken(Token):
    probability: float | None
    """The best over the prompts asked. None for an id that the model cannot be given, or that
    a repair silenced."""
    glitch: bool


def open_to_run(name: str, settings: Settings, progress: Progress = silent) -> Model:
    """Like `open_model`, but a model that cannot be run is refused before its head is analysed."""
    progress("Finding the model", 0, 0)
    origin = find_origin(name, settings)
    if origin.cached_analysis() is None:
        progress("Loading torch", 0, 0)
        from lmhead_tui.inference.loading import check_runnable

        check_runnable(origin, settings.device, progress)
    return model_from(origin, settings, progress)


def candidates(model: Model, top: int | None = None) -> list[int]:
    """The `top` most suspect tokens, most suspect first. Padding and silenced rows never are.

    By default, 2% of the vocabulary and every likely glitch. Proven glitches are included too,
    since the proof may be about an earlier checkpoint.
    """
    if top is not None and top < 1:
        raise LmheadError(f"The number of tokens to verify must be 1 or more, not {top}.")
    ids = ordered(model, "glitch")
    ids = ids[~(model.vocabulary.is_kind("padding") | model.analysis.glitches.silenced)[ids]]
    if top is not None:
        return list(ids[:top].tolist())
    leading = np.arange(len(ids)) < _DEFAULT_SHARE * len(ids)
    return list(ids[leading | (model.likely | model.verified)[ids]].tolist())


def verify_tokens(
    model: Model,
    ids: Iterable[int],
    *,
    endpoint: str | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> list[VerifiedToken]:
    """Ask about those of `ids` that have no stored answer, and return all of them, in order.

    Answers are stored, and put in `model.repeats`, as they come, and when `progress` cancels.
    """
    wanted = np.array(model.checked_ids(ids), np.int64)
    with ExitStack() as stack:
        server = None
        if endpoint is not None:
            from lmhead_tui.features.verify.served import connect

            progress("Reaching the server", 0, 0)
            server = stack.enter_context(connect(endpoint, model.name, model.vocabulary))
        name = server.name if server else LOCAL
        answers = repeats_of(model.origin, model.rows, name).copy()
        answers[model.analysis.glitches.silenced] = UNREADABLE  # Its failure would be no fault.
        if len(missing := wanted[np.isnan(answers[wanted])]):
            batches = _ask(model, server or _load(model, progress), missing, progress)
            found = _store_as_they_come(model, name, batches, len(missing), progress)
            answers[list(found)] = list(found.values())
    model.stored.repeats = stored_repeats(model.origin, model.rows)
    keep_proofs(model)
    return [
        VerifiedToken(
            **vars(model.token(token_id, reveal)),
            probability=answer if answer >= 0 else None,
            glitch=0 <= answer < GLITCH_BELOW,
        )
        for token_id, answer in zip(wanted.tolist(), answers[wanted].tolist(), strict=True)
    ]


def _load(model: Model, progress: Progress) -> Runner:
    progress("Loading torch", 0, 0)
    from lmhead_tui.features.verify.local import LocalRunner
    from lmhead_tui.inference.loading import load_model

    return LocalRunner(load_model(model.origin, model.device, progress=progress))


def _ask(model: Model, runner: Runner, ids: Ids, progress: Progress) -> Iterator[dict[int, float]]:
    framing = read_framing(model.origin, model.vocabulary, progress)
    prompts = fitting(runner, build_prompts(framing), model.label)
    check_able(runner, prompts, _ordinary(model), model.label, progress)
    return best_probabilities(runner, prompts, ids)


def _ordinary(model: Model) -> Ids:
    """Text tokens from the less suspect half, spread evenly over the ids."""
    ids = ordered(model, "glitch")
    ids = ids[(model.vocabulary.is_kind("text") & ~model.analysis.glitches.silenced)[ids]]
    ids = np.sort(ids[len(ids) // 2 :])
    return ids[:: max(1, len(ids) // _ORDINARY_TOKENS)][:_ORDINARY_TOKENS]


def _store_as_they_come(
    model: Model, runner: str, batches: Iterator[dict[int, float]], total: int, progress: Progress
) -> dict[int, float]:
    answers: dict[int, float] = {}
    stored, due = 0, 0.0

    def store() -> None:
        nonlocal stored, due
        if len(answers) > stored:
            store_repeats(model.origin, model.rows, runner, answers)
            model.stored.repeats = stored_repeats(model.origin, model.rows)
            stored, due = len(answers), time.monotonic() + _STORE_SECONDS

    try:
        for settled in batches:
            answers |= settled
            if time.monotonic() >= due:
                store()
            progress("Verifying tokens", len(answers), total)
    finally:
        store()
    return answers
