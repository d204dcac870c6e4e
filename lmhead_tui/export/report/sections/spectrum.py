"""The singular value curve, on a linear axis and on a log one."""

import numpy as np

from lmhead_tui.export.report.plots import Series, line_plot
from lmhead_tui.export.report.section import Section, Subject

ORDER = 30


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights:
        return None
    spectrum = subject.model.spectrum
    values = spectrum.singular_values[: spectrum.resolved]
    curve = [Series("S", np.arange(len(values)), values)]
    plots = [
        line_plot(title, curve, x_label="vector", y_label="singular value", log_y=log)
        for title, log in (("Linear axis", False), ("Log axis", True))
    ]
    unresolved = len(spectrum.singular_values) - len(values)
    facts = {"plots": plots, "curve": subject.model.curve, "unresolved": unresolved}
    return Section("Spectrum", facts | {"largest": values[0]})
