"""The paper's vectors, and any later one that has a note or a concentration."""

from lmhead_tui.audit.vectors import PAPER_K, PAPER_VECTORS, describe_vectors
from lmhead_tui.export.report.section import Section, Subject

ORDER = 50


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights:
        return None
    model = subject.model
    leading = min(PAPER_VECTORS, model.spectrum.resolved)
    concentrated = (one.vector for one in model.concentrations())
    indices = sorted({*range(leading), *model.review.vector_notes, *concentrated})
    facts = {
        "vectors": describe_vectors(model, indices, PAPER_K, subject.reveal, subject.progress),
        "leading": leading,
        "k": PAPER_K,
        "chance": model.spectrum.chance_vcs,
    }
    return Section("Vectors", facts)
