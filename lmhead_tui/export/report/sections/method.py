"""The definitions, the lexicon and the thresholds behind the figures."""

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.detect.glitch.result import CUT_RULE
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.signoff.criteria import criteria_of

ORDER = 90


def section(subject: Subject) -> Section:
    facts = {"cut_rule": CUT_RULE, "glitch_below": GLITCH_BELOW}
    criteria = criteria_of(subject.model, subject.reveal)
    return Section(
        "Method", facts | {"criteria": criteria, "has_weights": subject.model.has_weights}
    )
