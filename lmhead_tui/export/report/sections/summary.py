"""Where the review stands, and which head it is about."""

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.signoff.findings import count_findings
from lmhead_tui.signoff.summary import summarise

ORDER = 10


def section(subject: Subject) -> Section:
    model = subject.model
    return Section("Summary", {"summary": summarise(model), "tally": count_findings(model)})
