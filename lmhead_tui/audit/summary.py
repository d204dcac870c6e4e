"""A model in one page of figures."""

from collections import Counter

import numpy as np

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.vectors import PAPER_VECTORS, clusters_of
from lmhead_tui.audit.views import Summary, VcsSummary
from lmhead_tui.spectrum.result import POSITIVE
from lmhead_tui.vocabulary.table import KINDS


def summarise(model: Model) -> Summary:
    analysis, spectrum, head = model.analysis, model.spectrum, model.analysis.head
    kinds = np.bincount(model.vocabulary.kind_codes, minlength=len(KINDS)).tolist()
    return Summary(
        model=model.name,
        revision=model.origin.location.revision,
        head_hash=analysis.fingerprint,
        tensor=head.tensor,
        tensor_file=head.file,
        tensor_reason=head.reason,
        dtype=head.dtype,
        tied=head.tied,
        vocab_size=model.rows,
        hidden_size=len(spectrum.mean_row),
        device=analysis.device,
        notes=list(analysis.notes),
        resolved=spectrum.resolved,
        curve=model.curve,
        vcs=_summarise_vcs(model),
        wps=model.wps,
        kinds=dict(zip(KINDS, kinds, strict=True)),
        likely_glitches=int(model.likely.sum()),
        sensitive=dict(Counter(model.sensitivity.categories.values()).most_common()),
        concentrations=model.concentrations(),
        singular_values=spectrum.singular_values.tolist(),
    )


def _summarise_vcs(model: Model) -> VcsSummary:
    clusters, chance = clusters_of(model), model.spectrum.chance_vcs
    vcs = clusters.vcs[: min(PAPER_VECTORS, model.spectrum.resolved), POSITIVE]
    if np.isnan(vcs).any():
        return VcsSummary(None, None, None, None, chance)
    best = int(vcs.argmax())
    form = str(clusters.forms[best, POSITIVE]) or None
    return VcsSummary(float(vcs.mean()), float(vcs[best]), best, form, chance)
