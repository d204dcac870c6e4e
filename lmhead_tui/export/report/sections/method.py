"""The definitions, the lexicon and the thresholds behind the figures."""

from lmhead_tui.audit.criteria import criteria_of
from lmhead_tui.detect.glitch.result import CUT_RULE
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.inference.repeats import GLITCH_BELOW

ORDER = 90


def section(subject: Subject) -> Section:
    facts = {"cut_rule": CUT_RULE, "glitch_below": GLITCH_BELOW}
    return Section("Method", facts | {"criteria": criteria_of(subject.model, subject.reveal)})
