"""Ask what to export, and write it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.contexts import save_contexts
from lmhead_tui.export.figures.run import (
    FIGURE_NAMES,
    FIGURE_SUFFIXES,
    check_figure_destination,
    draw_figure,
    save_figure,
)
from lmhead_tui.export.flags import FORMATS, Export, export_flags, format_meant, save_export
from lmhead_tui.export.report import write_report
from lmhead_tui.export.saving import check_destination
from lmhead_tui.features.logits.contexts import Contexts
from lmhead_tui.progress import Progress
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.menu import Item, Menu
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_REPORT, _CONTEXTS = "report", "contexts"


@dataclass(frozen=True)
class _Request:
    host: PaneScreen
    model: AuditState
    path: Path
    reveal: bool
    variants: bool


@dataclass(frozen=True)
class _Choice:
    label: str
    """What the menu calls it."""
    ending: str
    """What follows the model's name in the file's default name."""
    write: Callable[[_Request], None]


def ask_to_export(
    host: PaneScreen,
    model: AuditState,
    against: AuditState | None = None,
    contexts: Contexts | None = None,
    first: str | None = None,
) -> None:
    """List all that can be written, with the format named `first` chosen, and ask for a file.

    A report includes the comparison with `against`. Any `contexts` head the list.
    """
    choices = _choices(model, against, contexts)
    names = {key: Path(model.name).name + choice.ending for key, choice in choices.items()}
    menu = Menu([Item(key, choice.label, literal(names[key])) for key, choice in choices.items()])
    menu.choose(first or next(iter(choices)))
    suggested = menu.chosen

    def follow_name(typed: str, *_: str) -> None:
        """Until the user chooses from the list, the choice follows the file's name."""
        nonlocal suggested
        if menu.chosen == suggested:
            menu.choose(suggested := _named_by(typed, choices) or first or next(iter(choices)))

    def submit(typed: str, variants: str, text: str) -> None:
        key = str(menu.chosen)
        if typed.strip() and key == suggested != first and not _named_by(typed, choices):
            raise LmheadError(
                "That name does not say what to write. End it in .csv, or choose from the list."
            )
        path = check_destination(Path(typed.strip() or names[key]))
        if choices[key].ending.endswith(FIGURE_SUFFIXES):
            check_figure_destination(path)
        request = _Request(host, model, path, text == "revealed", variants == "yes")
        write = partial(choices[key].write, request)
        if path.exists():
            host.confirm(f"Replace {path}?", write)
        else:
            write()

    fields = [
        Field("File", placeholder="the name in the list, or type another"),
        Field("Variants", hint="Also ban other cases and spacings.", choices=["no", "yes"]),
        Field("Sensitive text", choices=["hidden", "revealed"]),
    ]
    host.ask(fields, submit, follow_name, menu=menu)


def _choices(
    model: AuditState, against: AuditState | None, contexts: Contexts | None
) -> dict[str, _Choice]:
    choices = {}
    if contexts:
        write = partial(_write_contexts, contexts)
        choices[_CONTEXTS] = _Choice("a row for each position (CSV)", "-logits.csv", write)
    for name, one in FORMATS.items():
        choices[name] = _Choice(one.label, f"-flags{one.suffix}", partial(_write_flags, name))
    choices[_REPORT] = _Choice("report (HTML)", "-report.html", partial(_write_report, against))
    # The figure of the screen that is open comes first.
    figures = ["compare"] * bool(against) + ["logits"] * bool(contexts)
    figures += ["spectrum", "glitches", "topics"] * model.has_weights
    for name in figures:
        others = [against] if against and name in ("compare", "spectrum", "glitches") else []
        write = partial(_write_figure, name, others)
        choices[name] = _Choice(f"figure: {name} (SVG, PDF or PNG)", f"-{name}.svg", write)
    return choices


def _named_by(typed: str, choices: dict[str, _Choice]) -> str | None:
    path = Path(typed.strip())
    if path.suffix.lower() in (".html", ".htm"):
        return _REPORT
    if path.suffix.lower() in FIGURE_SUFFIXES:
        figures = [name for name in choices if name in FIGURE_NAMES]
        return min(figures, key=lambda name: name not in path.stem.lower(), default=None)
    if _CONTEXTS in choices and path.suffix.lower() == ".csv":
        return _CONTEXTS
    return format_meant(path)


def _write_flags(format: str, request: _Request) -> None:
    host, model, path = request.host, request.model, request.path
    make = partial(export_flags, model, format, reveal=request.reveal, variants=request.variants)

    def write(export: Export) -> None:
        export = save_export(model, export, path)
        wrote = f"Wrote {counted(export.count, 'token')} to {path.absolute()}:"
        tried = export.trial.sentences if export.trial else []
        host.say(" ".join([f"{wrote} {FORMATS[format].label}.", *export.warnings, *tried]))

    def show_cost(export: Export) -> None:
        if export.trial and (worse := export.trial.worse):
            host.confirm(f"{' '.join(worse)} Write the list all the same?", partial(write, export))
        else:
            write(export)

    if FORMATS[format].bans:
        host.run_job(lambda progress: make(run=None, progress=progress), show_cost)
    else:
        write(make())


def _write_contexts(contexts: Contexts, request: _Request) -> None:
    host, path = request.host, request.path
    host.run_job(
        lambda progress: save_contexts(contexts, path, request.reveal, progress),
        lambda _: host.say(f"Wrote {counted(contexts.count, 'context')} to {path.absolute()}."),
    )


def _write_report(against: AuditState | None, request: _Request) -> None:
    host, path = request.host, request.path
    host.run_job(
        lambda progress: write_report(
            request.model, path, reveal=request.reveal, against=against, progress=progress
        ),
        lambda _: host.say(f"Wrote the report to {path.absolute()}."),
    )


def _write_figure(name: str, others: list[AuditState], request: _Request) -> None:
    host, model, path = request.host, request.model, request.path

    def write(progress: Progress) -> None:
        save_figure(
            draw_figure(model, name, others, reveal=request.reveal, progress=progress), path
        )

    host.run_job(write, lambda _: host.say(f"Wrote the figure to {path.absolute()}."))
