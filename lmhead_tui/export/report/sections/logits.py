"""The latest run over text, if there has been one."""

from lmhead_tui.export.figures.logits import logit_panels
from lmhead_tui.export.report.figures import embed
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.logits.conclusion import conclusion
from lmhead_tui.features.logits.study import latest_study
from lmhead_tui.features.logits.tables import describe_run, tables_of

ORDER = 60
_MOST_FLAGGED = 200


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights or (study := latest_study(subject.model)) is None:
        return None
    facts = {
        "conclusion": conclusion(study.geometry),
        "run": describe_run(study.geometry),
        "plots": [embed(panel) for panel in logit_panels([study])],
        "tables": tables_of(study),
        "flagged": study.summary(subject.reveal).flagged,
        "most": _MOST_FLAGGED,
    }
    return Section("Logit geometry", facts)
