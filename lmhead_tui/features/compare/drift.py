"""Hold a model's change since an earlier one to a limit."""

from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.compare.headline import notes_on
from lmhead_tui.features.compare.other_weights import other_weights_change
from lmhead_tui.features.compare.pair import pair_models
from lmhead_tui.features.compare.result import Drift
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress


def measure_drift(
    base: AuditState, model: AuditState, limit: float, policy: RunPolicy, progress: Progress
) -> tuple[Drift, list[str]]:
    """Hold the head and the other weights each to the limit, and give the warnings to show.

    What cannot be measured counts as over the limit. --no-run waives that for the other weights.
    """
    pair = pair_models(base, model, PAPER_VECTORS, PAPER_K, progress)
    warnings = list(notes_on(pair))
    if pair.drift is None:
        return Drift(base.name, None, None, limit, False), warnings
    try:
        others = other_weights_change(pair, bool(policy.run), progress)
    except LmheadError as error:
        outcome = (
            "Because of --no-run, --max-drift holds only the head to the limit."
            if policy.is_waived
            else "That counts as over the limit. With --no-run, only the head is held to it."
        )
        warnings.append(f"The weights outside the head cannot be compared. {error} {outcome}")
        passed = policy.is_waived and pair.drift <= limit
        return Drift(base.name, pair.drift, None, limit, passed), warnings
    if others:
        warnings.append(
            f"The weights outside the head have changed, by {others:.4g}. A small change can "
            "teach a model a lot, and `lmhead compare` shows what this one did."
        )
    return Drift(base.name, pair.drift, others, limit, max(pair.drift, others) <= limit), warnings
