"""What changed since an earlier model."""

from lmhead_tui.export.figures.compare import both_spectra
from lmhead_tui.export.report.figures import embed
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.compare.headline import headline
from lmhead_tui.features.compare.paired_vectors import CHANGED_BELOW
from lmhead_tui.features.compare.result import FATES
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.wording import ratio

ORDER = 25


def section(subject: Subject) -> Section | None:
    """Give the section, or None if there is no earlier model."""
    a, b = subject.against, subject.model
    if a is None:
        return None
    policy = RunPolicy(subject.run)
    comparison = compare_models(a, b, policy, reveal=subject.reveal, progress=subject.progress)
    facts = {
        "comparison": comparison,
        "headline": headline(comparison),
        "plot": embed(both_spectra(a, b)),
        "changed_below": CHANGED_BELOW,
        "ratio": ratio,
        "fates": FATES,
    }
    return Section("Comparison", facts)
