"""The paper's glitch measure, with the better score beside it."""

from lmhead_tui.export.figures.glitches import glitch_panels
from lmhead_tui.export.report.figures import embed
from lmhead_tui.export.report.section import Section, Subject

ORDER = 40


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights:
        return None
    model, glitches = subject.model, subject.model.analysis.glitches
    plots = [embed(panel) for panel in glitch_panels([model])]
    counts = {"wps": model.wps, "likely": model.likely.sum(), "caveat": glitches.caveat}
    return Section("Glitch scores", {"plots": plots, **counts})
