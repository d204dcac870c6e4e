"""Where the review stands, and which head it is about."""

from lmhead_tui.audit.findings import tally_findings
from lmhead_tui.audit.summary import summarise
from lmhead_tui.export.report.section import Section, Subject

ORDER = 10


def section(subject: Subject) -> Section:
    model = subject.model
    return Section("Summary", {"summary": summarise(model), "tally": tally_findings(model)})
