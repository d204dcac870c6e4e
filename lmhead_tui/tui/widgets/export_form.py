"""Ask what to export, and write it."""

from pathlib import Path

from lmhead_tui.audit.model import Model
from lmhead_tui.export.contexts import save_contexts
from lmhead_tui.export.flags import FORMATS, export_flags, format_of, write_export
from lmhead_tui.export.report import write_report
from lmhead_tui.export.saving import check_destination
from lmhead_tui.features.logits.contexts import Contexts
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.screen import PaneScreen
from lmhead_tui.wording import counted

_BY_NAME, _REPORT, _CONTEXTS = "by the file's name", "report", "a row for each position"
_SUFFIXES = {name: one.suffix for name, one in FORMATS.items()} | {_REPORT: ".html"}


def ask_to_export(
    host: PaneScreen, model: Model, against: Model | None = None, contexts: Contexts | None = None
) -> None:
    """A report includes the comparison with `against`. Any `contexts` are offered first."""
    stem = f"{Path(model.name).name}-{'logits' if contexts else 'flags'}"
    formats = [*[_CONTEXTS] * bool(contexts), _BY_NAME, *_SUFFIXES]
    file = Field("File", hint=f"Empty for {stem}.csv. Or end it in .json, .md or .html (report).")
    fields = [
        file,
        Field("Format", hint="← and → choose.", choices=formats),
        Field("Variants", hint="Other cases and spacings of each flag.", choices=["no", "yes"]),
        Field("Sensitive text", hint="← and → choose.", choices=["hidden", "revealed"]),
    ]

    def submit(typed: str, format: str, variants: str, text: str) -> None:
        name = typed.strip() or stem + _SUFFIXES.get(format, ".csv")
        path = check_destination(Path(name))
        if format == _BY_NAME or (format == _CONTEXTS and path.suffix.lower() != ".csv"):
            format = _REPORT if path.suffix.lower() in (".html", ".htm") else format_of(path)

        def write() -> None:
            if format == _REPORT:
                _write_report(host, model, path, text == "revealed", against)
            elif contexts and format == _CONTEXTS:
                _write_contexts(host, contexts, path, text == "revealed")
            else:
                _write_flags(host, model, path, format, text == "revealed", variants == "yes")

        if path.exists():
            host.confirm(f"Replace {path}?", write)
        else:
            write()

    host.ask(fields, submit)


def _write_flags(
    host: PaneScreen, model: Model, path: Path, format: str, reveal: bool, variants: bool
) -> None:
    export = export_flags(model, format, reveal=reveal, variants=variants)
    write_export(export, path)
    wrote = f"Wrote {counted(export.count, 'token')} to {path.absolute()} as {format}."
    host.say(" ".join([wrote, *export.warnings]))


def _write_contexts(host: PaneScreen, contexts: Contexts, path: Path, reveal: bool) -> None:
    host.run_job(
        lambda progress: save_contexts(contexts, path, reveal, progress),
        lambda _: host.say(f"Wrote {counted(contexts.count, 'context')} to {path.absolute()}."),
    )


def _write_report(
    host: PaneScreen, model: Model, path: Path, reveal: bool, against: Model | None
) -> None:
    host.run_job(
        lambda progress: write_report(
            model, path, reveal=reveal, against=against, progress=progress
        ),
        lambda _: host.say(f"Wrote the report to {path.absolute()}."),
    )
