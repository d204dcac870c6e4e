"""A model in one page of figures."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.vectors import PAPER_VECTORS, clusters_of
from lmhead_tui.audit.views import Script, Summary, VcsSummary
from lmhead_tui.spectrum.result import POSITIVE
from lmhead_tui.vocabulary.table import KINDS
from lmhead_tui.wording import figure

_CONCENTRATIONS_SHOWN = 5
_LONGEST_TOKENS = 20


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


def list_scripts(model: Model, reveal: bool) -> list[Script]:
    """The vocabulary by script, largest first."""
    shares = model.analysis.forms.make_up(_LONGEST_TOKENS)
    total = sum(share.count for share in shares)
    return [
        Script(s.script, s.count, s.count / total, [model.token(key, reveal) for key in s.longest])
        for s in shares
    ]


def summary_facts(summary: Summary) -> list[tuple[str, str]]:
    """Named lines for people. They are not yet literal."""
    curve, vcs, wps = summary.curve, summary.vcs, summary.wps
    unresolved = len(summary.singular_values) - summary.resolved
    concentrated = [
        f"{one.category} in vector {one.vector}, {one.pole} pole: {one.count} of {one.depth} tokens"
        for one in summary.concentrations[:_CONCENTRATIONS_SHOWN]
    ]
    if more := len(summary.concentrations) - len(concentrated):
        concentrated.append(f"and {more} more: see `lmhead vectors --concentrated`")
    return [
        (
            "Head",
            f"{summary.vocab_size:,} x {summary.hidden_size:,}, {summary.dtype}, "
            f"{'tied' if summary.tied else 'untied'}, analysed on {summary.device}",
        ),
        ("Tensor", f"{summary.tensor} in {summary.tensor_file}"),
        ("", summary.tensor_reason),
        ("Tokens", _counts(summary.kinds)),
        (
            "Curve",
            f"S0 {summary.singular_values[0]:.5g}, S0/S1 {figure(curve.ratio)}, effective rank "
            f"{curve.effective_rank:.0f}, {curve.shape}"
            + (f", {unresolved:,} values unresolved" if unresolved else ""),
        ),
        (
            "VCS",
            f"mean {figure(vcs.mean)}, highest {figure(vcs.max)} (vector "
            f"{figure(vcs.max_vector, 'd')}), chance {vcs.chance:.2f}",
        ),
        (
            "WPS",
            f"mean {wps.mean:.2f}, std {wps.std:.2f}, "
            f"{wps.candidates:,} candidates under {wps.threshold:.2f}",
        ),
        ("Glitches", f"{summary.likely_glitches:,} likely"),
        ("Sensitive", _counts(summary.sensitive) or "no token matches the lexicon"),
        *(("" if place else "Concentrated", line) for place, line in enumerate(concentrated)),
        *(("Note", note) for note in summary.notes),
    ]


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def _summarise_vcs(model: Model) -> VcsSummary:
    clusters, chance = clusters_of(model), model.spectrum.chance_vcs
    vcs = clusters.vcs[: min(PAPER_VECTORS, model.spectrum.resolved), POSITIVE]
    if np.isnan(vcs).any():
        return VcsSummary(None, None, None, None, chance)
    best = int(vcs.argmax())
    form = str(clusters.forms[best, POSITIVE]) or None
    return VcsSummary(float(vcs.mean()), float(vcs[best]), best, form, chance)
