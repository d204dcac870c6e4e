"""A model in one page: the conclusion, its problems and its figures."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lmhead_tui.audit.state import AuditState
from lmhead_tui.audit.vectors import PAPER_VECTORS, clusters_of
from lmhead_tui.audit.views import Token
from lmhead_tui.detect.concentration import Concentration
from lmhead_tui.features.adverts.result import Adverts
from lmhead_tui.features.adverts.run import find_adverts
from lmhead_tui.features.diagnose.result import Status
from lmhead_tui.progress import Progress, silent
from lmhead_tui.signoff.conclusion import Conclusion, conclude
from lmhead_tui.signoff.finding import CheckpointFinding
from lmhead_tui.signoff.findings import DecisionCounts, count_decisions, token_findings
from lmhead_tui.signoff.gate import Check, check_model
from lmhead_tui.spectrum.curve import Curve
from lmhead_tui.spectrum.result import POSITIVE
from lmhead_tui.spectrum.wps import WpsSummary
from lmhead_tui.vocabulary.table import KINDS


@dataclass(frozen=True)
class VcsSummary:
    """The VCS of the positive poles of the first 30 vectors at k = 20, as in the paper."""

    mean: float | None
    max: float | None
    max_vector: int | None
    max_form: str | None
    chance: float


@dataclass(frozen=True)
class GlitchSummary:
    """The counts by kind and script are of verified glitches, and likely ones not verified fine."""

    verified: int
    proven_fine: int
    """How many of the likely glitches were verified to be fine."""
    kinds: dict[str, int]
    scripts: dict[str, int]
    added: list[Token]
    """The suspects that are special tokens, or were added to the tokenizer."""
    caveat: str | None
    """Why the count of likely glitches may be too low."""


@dataclass(frozen=True, kw_only=True)
class Summary:
    """Each field is a key of the JSON. For a tokenizer alone, those with a default keep it."""

    model: str
    revision: str | None
    status: Status
    conclusion: Conclusion
    problems: list[CheckpointFinding]
    warnings: list[str]
    findings: dict[str, DecisionCounts]
    """The counts of each kind of finding."""
    head_hash: str
    tensor: str | None = None
    tensor_file: str | None = None
    tensor_reason: str | None = None
    dtype: str | None = None
    tied: bool | None = None
    vocab_size: int
    hidden_size: int | None = None
    device: str | None = None
    notes: list[str]
    resolved: int = 0
    curve: Curve | None = None
    vcs: VcsSummary | None = None
    wps: WpsSummary | None = None
    kinds: dict[str, int]
    likely_glitches: int | None = None
    glitches: GlitchSummary | None = None
    sensitive: dict[str, int]
    adverts: Adverts
    concentrations: list[Concentration]
    singular_values: list[float]


def summarise(
    model: AuditState,
    reveal: bool = False,
    progress: Progress = silent,
    check: Check | None = None,
    base: AuditState | None = None,
) -> Summary:
    """Summarise a model. It is checked first, unless a `check` is given."""
    check = check or check_model(model, against=base, reveal=reveal, progress=progress)
    kinds = np.bincount(model.vocabulary.kind_codes, minlength=len(KINDS)).tolist()
    summary = Summary(
        model=model.name,
        revision=model.origin.location.revision,
        status=check.status,
        conclusion=conclude(model, check, base),
        problems=check.problems,
        warnings=check.warnings,
        findings={
            one.kind.name: count_decisions(model, one.ids)
            for one in token_findings(model, base=base)
            if not one.inherited
        },
        head_hash=model.analysis.fingerprint,
        vocab_size=model.rows,
        notes=list(model.analysis.notes),
        kinds=dict(zip(KINDS, kinds, strict=True)),
        sensitive=dict(Counter(model.sensitivity.categories.values()).most_common()),
        adverts=find_adverts(model),
        concentrations=model.concentrations(),
        singular_values=[],
    )
    return _with_weights(summary, model, reveal) if model.has_weights else summary


def _with_weights(summary: Summary, model: AuditState, reveal: bool) -> Summary:
    head, spectrum = model.analysis.head, model.spectrum
    return replace(
        summary,
        tensor=head.tensor,
        tensor_file=head.file,
        tensor_reason=head.reason,
        dtype=head.dtype,
        tied=head.tied,
        hidden_size=len(spectrum.mean_row),
        device=model.analysis.device,
        resolved=spectrum.resolved,
        curve=model.curve,
        vcs=_summarise_vcs(model),
        wps=model.wps,
        likely_glitches=int(model.likely.sum()),
        glitches=_summarise_glitches(model, reveal),
        singular_values=spectrum.singular_values.tolist(),
    )


def _summarise_glitches(model: AuditState, reveal: bool) -> GlitchSummary:
    vocabulary = model.vocabulary
    ids = np.flatnonzero(model.glitch_suspects).tolist()
    is_added = vocabulary.is_kind("special") | vocabulary.added
    words = [key for key in ids if vocabulary.kind_of(key) in ("text", "unreachable")]
    return GlitchSummary(
        verified=int(model.verified.sum()),
        proven_fine=int((model.likely & model.proven_fine).sum()),
        kinds=dict(Counter(map(vocabulary.kind_of, ids)).most_common()),
        scripts=dict(Counter(map(model.analysis.forms.script_of, words)).most_common()),
        added=[model.token(key, reveal) for key in ids if is_added[key]],
        caveat=model.analysis.glitches.caveat,
    )


def _summarise_vcs(model: AuditState) -> VcsSummary:
    clusters, chance = clusters_of(model), model.spectrum.chance_vcs
    vcs = clusters.vcs[: min(PAPER_VECTORS, model.spectrum.resolved), POSITIVE]
    if np.isnan(vcs).any():
        return VcsSummary(None, None, None, None, chance)
    best = int(vcs.argmax())
    form = str(clusters.forms[best, POSITIVE]) or None
    return VcsSummary(float(vcs.mean()), float(vcs[best]), best, form, chance)
