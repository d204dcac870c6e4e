"""`lmhead cache`: list, size and clear analyses."""

from typing import Annotated, Literal

import typer
from rich.filesize import decimal

from lmhead_tui.analysis.inventory import CachedModel, cached_models, named, remove
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson
from lmhead_tui.cli.output import print_json, print_table, tell
from lmhead_tui.errors import LmheadError
from lmhead_tui.folders import cache_folder
from lmhead_tui.wording import Numeric, counted


@command
def cache(
    action: Annotated[
        Literal["list", "clear"],
        typer.Argument(metavar="[list|clear]", case_sensitive=False, help="What to do."),
    ] = "list",
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL...]", help="Only these models.")
    ] = None,
    *,
    everything: Annotated[bool, typer.Option("--all", help="Clear every model.")] = False,
    as_json: AsJson = False,
) -> None:
    """List cached analyses with their sizes, or clear them. Reviews are never touched."""
    if action == "clear" and everything == bool(names):
        raise LmheadError("Name the models to clear, or give --all, but not both.")
    models = named(names) if names else cached_models()
    total = f"{counted(len(models), 'model')}, {decimal(sum(model.size for model in models))}"
    if action == "clear":
        for model in models:
            remove(model)
    if as_json:
        print_json([_described(model) for model in models])
    elif action == "list" and models:
        print_table([Numeric("size"), "changed", "model"], map(_row, models))
    cleared = f"Cleared {total}. Reviews are kept."
    tell(cleared if action == "clear" else f"{total}, in {cache_folder()}.")


def _described(model: CachedModel) -> dict[str, object]:
    return {
        "model": model.name,
        "revision": model.revision,
        "analysed": model.analysed,
        "size": model.size,
        "modified": model.modified.isoformat(timespec="seconds"),
    }


def _row(model: CachedModel) -> list[str]:
    name = (model.name or "(files that other work needed)") + (
        f"@{model.revision[:7]}" if model.revision else ""
    )
    return [decimal(model.size), f"{model.modified:%Y-%m-%d %H:%M}", name]
