"""The singular value curve, on a linear axis and on a log one."""

from lmhead_tui.export.figures.spectrum import spectrum_panels
from lmhead_tui.export.report.figures import embed
from lmhead_tui.export.report.section import Section, Subject

ORDER = 30


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights:
        return None
    spectrum = subject.model.spectrum
    values = spectrum.singular_values[: spectrum.resolved]
    plots = [embed(panel) for panel in spectrum_panels([subject.model])]
    unresolved = len(spectrum.singular_values) - len(values)
    facts = {"plots": plots, "curve": subject.model.curve, "unresolved": unresolved}
    return Section("Spectrum", facts | {"largest": values[0]})
