"""The paper's glitch measure, with the better score beside it."""

import numpy as np

from lmhead_tui.export.report.plots import histogram
from lmhead_tui.export.report.section import Section, Subject

ORDER = 40
_BINS = 60


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights:
        return None
    model, glitches = subject.model, subject.model.analysis.glitches
    measures = (
        ("WPS", model.spectrum.wps, {"threshold": model.wps.threshold}),
        ("Glitch score", glitches.scores, {"cut": glitches.cut}),
    )
    plots = [
        histogram(
            name,
            *np.histogram(values.astype(np.float64), _BINS),
            x_label=name,
            y_label="rows (log axis)",
            log_y=True,
            marks=marks,
        )
        for name, values, marks in measures
    ]
    counts = {"wps": model.wps, "likely": model.likely.sum(), "caveat": glitches.caveat}
    return Section("Glitch scores", {"plots": plots, **counts})
