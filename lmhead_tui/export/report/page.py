"""Gather the sections into one page."""

import importlib
import pkgutil
from collections.abc import Collection
from pathlib import Path

from lmhead_tui.audit.state import AuditState
from lmhead_tui.export.report import sections
from lmhead_tui.export.report.rendering import render
from lmhead_tui.export.report.section import Subject
from lmhead_tui.export.saving import check_destination, save_text
from lmhead_tui.export.source import source_of
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent
from lmhead_tui.review.decision import now
from lmhead_tui.signoff.gate import Rules, check_model


def write_report(
    model: AuditState,
    path: Path,
    *,
    reveal: bool = False,
    against: AuditState | None = None,
    ignore: Collection[str] = (),
    run: bool | None = None,
    progress: Progress = silent,
) -> None:
    """Write the report atomically. Without `reveal`, no sensitive text is in the file."""
    check_destination(path)
    model.catch_up(progress)
    check = check_model(
        model,
        Rules(ignore=ignore),
        against=against,
        reveal=reveal,
        progress=progress,
        policy=None if run is None else RunPolicy(run),
        thorough=True,
    )
    subject = Subject(model, against, reveal, progress, check, run)
    modules = {
        found.name: importlib.import_module(f"{sections.__name__}.{found.name}")
        for found in pkgutil.iter_modules(sections.__path__)
    }
    parts = []
    for done, name in enumerate(sorted(modules, key=lambda name: modules[name].ORDER)):
        progress("Writing the report", done, len(modules))
        if section := modules[name].section(subject):
            body = render(f"{name}.html", **section.facts)
            parts.append({"name": name, "title": section.title, "body": body})
    about = {"label": model.label, "source": source_of(model), "written": now(), "reveal": reveal}
    save_text(path, render("page.html", sections=parts, **about))
