"""Which model this is about, with its figures."""

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.signoff.summary import summarise
from lmhead_tui.signoff.summary_facts import summary_facts

ORDER = 10


def section(subject: Subject) -> Section:
    summary = summarise(subject.model, subject.reveal, check=subject.check, base=subject.against)
    facts = [(name, value) for name, value in summary_facts(summary) if name != "Note"]
    return Section("The model", {"summary": summary, "facts": facts})
