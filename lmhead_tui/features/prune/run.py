"""Plan a smaller vocabulary for a model, measure what it costs, and write it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lmhead_tui.audit.geometry import over_rows
from lmhead_tui.audit.model_text import texts_for
from lmhead_tui.audit.selection import ordered
from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.views import Token
from lmhead_tui.checkpoint.writing.folder import check_vacant
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.numbering import Numbering
from lmhead_tui.features.prune.plan import make_plan
from lmhead_tui.features.prune.result import (
    DEFAULT_ORDER,
    DEFAULT_PASSAGES,
    ORDERS,
    Costs,
    Order,
    Plan,
    Reason,
)
from lmhead_tui.inference.merging import merged
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.progress import Progress, silent

if TYPE_CHECKING:
    from lmhead_tui.features.prune.prunable import Prunable

_CONVERTER_NOTE = (
    "llama.cpp's convert_hf_to_gguf.py knows a BPE tokenizer by a hash of the ids that it gives a "
    'test string. If it stops with "BPE pre-tokenizer was not recognized", that hash has changed: '
    "in its get_vocab_base_pre, map the new hash, which it prints, to the original model's name."
)


@dataclass(frozen=True)
class StayedToken(Token):
    """A token that was requested, and has to stay."""

    reason: Reason
    needed_by: list[int]
    """The kept tokens that are merged directly from it."""


@dataclass(frozen=True)
class Pruning:
    model: str
    by: Order | None
    """This is the order of removal, or None if only flagged tokens were requested."""
    vocab_size: int
    new_vocab_size: int
    parameters_saved: int
    bytes_saved: int
    cost: Costs
    output: str | None
    left_out: list[str]
    """The source's files that the output lacks."""
    removed: list[Token]
    stayed: list[StayedToken]
    notes: list[str]
    """What to know before the result is converted or served."""
    warnings: list[str]
    """What was skipped, or read in part, in the texts."""


def check_request(
    fraction: float | None, by: str, flagged: bool, passages: int, output: str | Path | None
) -> None:
    """Refuse a bad request. This is quick, so call it before the model is opened."""
    if fraction is None and not flagged:
        raise LmheadError(
            "Say what to remove, with --fraction (0.1 is a tenth), --flagged or both."
        )
    if fraction is not None and not 0 < fraction < 1:
        raise LmheadError(
            f"The fraction must lie between 0 and 1, and is {fraction:g}. For 10%, give 0.1."
        )
    if by not in ORDERS:
        raise LmheadError(f"There is no order {by!r}. The orders are: {', '.join(ORDERS)}.")
    if passages < 1:
        raise LmheadError(f"The number of passages must be at least 1, and is {passages}.")
    if output is not None:
        check_vacant(Path(output).expanduser())


def prune(
    model: AuditState,
    *,
    fraction: float | None = None,
    by: Order = DEFAULT_ORDER,
    flagged: bool = False,
    files: Sequence[str | Path] = (),
    evaluate: bool = False,
    passages: int = DEFAULT_PASSAGES,
    output: str | Path | None = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> Pruning:
    """Plan to remove `fraction` of the rows, and measure the cost on `files` or built-in text."""
    check_request(fraction, by, flagged, passages, output)
    wanted = model.with_verdict("flagged") if flagged else []
    if fraction is None and not wanted:
        raise LmheadError(
            f"No token of {model.label} is flagged. Use `lmhead flag`, or give --fraction."
        )
    texts = texts_for(model, files, progress)
    progress("Loading torch", 0, 0)
    from lmhead_tui.checkpoint.writing.token_tensors import bytes_per_row, parameters_per_row
    from lmhead_tui.features.prune.cost import CostMeter
    from lmhead_tui.features.prune.prunable import open_prunable
    from lmhead_tui.features.prune.write import write_checkpoint

    folder = None if output is None else Path(output).expanduser()
    with merged(model.origin, progress, within=folder and folder.parent) as origin:
        prunable = open_prunable(
            origin, origin.head(progress).facts.tensor, model.vocabulary, progress
        )
        plan, baseline = _plans(model, prunable, fraction, by, wanted, progress)
        numbering = Numbering(model.rows, plan.removed)
        runner = open_local_runner(origin, model.device, progress=progress) if evaluate else None
        meter = CostMeter(prunable.bpe, model.rows, texts, runner, passages, progress)
        cost = meter.compare(numbering, Numbering(model.rows, baseline.removed))
        del runner, meter  # They hold the whole model.
        left_out = []
        if folder:
            left_out = write_checkpoint(prunable, origin.checkpoint(), numbering, folder, progress)

    tensors, count = prunable.token_tensors, len(plan.removed)
    tied = bool(prunable.config.ties_head)
    return Pruning(
        model=model.name,
        by=None if fraction is None else by,
        vocab_size=model.rows,
        new_vocab_size=numbering.new_rows,
        parameters_saved=count * parameters_per_row(tensors, model.rows, tied),
        bytes_saved=count * bytes_per_row(tensors, model.rows),
        cost=cost,
        output=None if output is None else str(output),
        left_out=left_out,
        removed=[model.token(token_id, reveal) for token_id in plan.removed],
        stayed=[
            StayedToken(**vars(model.token(token_id, reveal)), **vars(stay))
            for token_id, stay in plan.stayed.items()
        ],
        notes=[_CONVERTER_NOTE] if count else [],
        warnings=[warning for text in texts for warning in text.warnings],
    )


def _plans(
    model: AuditState,
    prunable: "Prunable",
    fraction: float | None,
    by: Order,
    flagged: list[int],
    progress: Progress,
) -> tuple[Plan, Plan]:
    """The plan, and the baseline: as many tokens, last merges first."""
    progress("Planning", 0, 0)
    parts, protected, chosen = prunable.bpe.parts, prunable.protected, set(flagged)
    unless_flagged = {i: why for i, why in protected.items() if why != "added" or i not in chosen}
    is_padding = model.vocabulary.is_kind("padding")

    def tokens_by(order: Order) -> list[int]:
        ids = _order(model, prunable, order, progress)
        return [i for i in ids if i < model.rows and not is_padding[i]]

    count = math.ceil(round(fraction * model.rows, 6)) if fraction else 0
    # Padding costs nothing, so it is first in every order.
    order = [*np.flatnonzero(is_padding)[::-1].tolist(), *tokens_by(by)] if fraction else []
    plan = make_plan(parts, unless_flagged, flagged, order, count)
    if len(plan.removed) < count:
        most = math.floor(len(plan.removed) / model.rows * 1000) / 1000
        raise LmheadError(
            f"At most {len(plan.removed):,} of the {model.rows:,} rows can go: the rest are bytes, "
            f"special or added tokens, or needed by those. Give a fraction of {most:g} or less."
        )
    last_merges = [*(i for i in plan.removed if is_padding[i]), *tokens_by("merges")]
    return plan, make_plan(parts, protected, (), last_merges, len(plan.removed))


def _order(model: AuditState, prunable: "Prunable", by: Order, progress: Progress) -> Iterable[int]:
    """Every id, some of them twice."""
    if by == "merges":
        return [*prunable.bpe.last_merges_first(), *reversed(range(model.rows))]
    if by == "wps":
        return map(int, ordered(model, by))
    if by == "glitch":
        # Under the cut, the score also lifts common words, which would cost a great deal.
        ids = ordered(model, by)
        suspects = ids[model.glitch_suspects[ids]]
        return [*suspects.tolist(), *_order(model, prunable, "merges", progress)]
    from lmhead_tui.features.prune.coherence import vcs_contributions

    spectrum, centred = model.spectrum, by == "centred-vcs"
    scores = over_rows(
        model, lambda stream: vcs_contributions(stream, spectrum, centred, progress), progress
    )
    return map(int, np.argsort(scores, kind="stable"))
