"""The latest run over text, if there has been one."""

from lmhead_tui.export.report.plots import Series, histogram, line_plot
from lmhead_tui.export.report.section import Section, Subject
from lmhead_tui.features.logits.charts import against_k, normalised_spectra, training_charts
from lmhead_tui.features.logits.study import latest_study
from lmhead_tui.features.logits.tables import describe_run, tables_of

ORDER = 60
_MOST_FLAGGED = 200


def section(subject: Subject) -> Section | None:
    if not subject.model.has_weights or (study := latest_study(subject.model)) is None:
        return None
    named = {"model": study}
    charts = [against_k(named, "r2"), against_k(named, "alpha"), normalised_spectra(named)]
    plots = [
        line_plot(
            chart.title,
            [Series(c.label, c.x, c.y, "dashed" if c.dashed else "line") for c in chart.curves],
            x_label=chart.x_label,
            y_label=chart.y_label,
            log_x=chart.log_x,
            log_y=chart.log_y,
        )
        for chart in (*charts, *training_charts(study))
    ]
    geometry, alphas = study.geometry, study.geometry.alpha_histogram
    spread = histogram(
        f"alpha at K = {geometry.k:,}",
        alphas.counts,
        alphas.edges,
        x_label="alpha",
        y_label="contexts",
        marks={"median": geometry.alpha_median},
    )
    facts = {
        "run": describe_run(geometry),
        "plots": [*plots[: len(charts)], spread, *plots[len(charts) :]],
        "tables": tables_of(study),
        "flagged": study.summary(subject.reveal).flagged,
        "most": _MOST_FLAGGED,
    }
    return Section("Logit geometry", facts)
