"""What the audit cannot show, and what this one left undone."""

import numpy as np

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.verify.ability import can_verify

ORDER = 100


def section(subject: Subject) -> Section:
    model = subject.model
    tokens = ~model.vocabulary.is_kind("padding")
    facts = {
        "unmade": [*subject.check.unchecked, *subject.check.waived],
        "was_run": bool(subject.check.run),
        "tokens": tokens.sum(),
        "unread": (tokens & ~model.mask_of(model.decisions)).sum(),
        "undecided": subject.check.findings.undecided,
        "verified": (~np.isnan(model.repeats)).sum(),
        "can_run": can_verify(model),
        "has_weights": model.has_weights,
        "languages": [name for name in model.lexicon.built_in if name != "Other"],
        "ran_on_text": model.usage is not None,
        "compared": subject.against is not None,
        "notes": [model.prose(note, subject.reveal) for note in model.analysis.notes],
    }
    return Section("What was not checked", facts)
