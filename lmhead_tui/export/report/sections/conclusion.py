"""The first page: whether anything blocks a release, the problems, and who signed."""

from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.signoff.conclusion import conclude

ORDER = 0


def section(subject: Subject) -> Section:
    facts = {
        "conclusion": conclude(subject.model, subject.check, subject.against),
        "check": subject.check,
    }
    return Section("Conclusion", facts)
