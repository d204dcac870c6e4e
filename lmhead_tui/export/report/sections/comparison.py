"""What changed since an earlier model."""

import numpy as np

from lmhead_tui.export.report.plots import Series, line_plot
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.compare.headline import headline
from lmhead_tui.features.compare.paired_vectors import CHANGED_BELOW
from lmhead_tui.features.compare.result import FATES
from lmhead_tui.features.compare.run import compare_models

ORDER = 25


def section(subject: Subject) -> Section | None:
    a, b = subject.against, subject.model
    if a is None:
        return None
    comparison = compare_models(a, b, reveal=subject.reveal, progress=subject.progress)
    values_a, values_b = (one.spectrum.singular_values[: one.spectrum.resolved] for one in (a, b))
    curves = [
        Series("A", np.arange(len(values_a)), values_a),
        Series("B", np.arange(len(values_b)), values_b, "dashed"),
    ]
    facts = {
        "comparison": comparison,
        "headline": headline(comparison),
        "plot": line_plot(
            "Both spectra", curves, x_label="vector", y_label="singular value", log_y=True
        ),
        "changed_below": CHANGED_BELOW,
        "fates": FATES,
    }
    return Section("Comparison", facts)
