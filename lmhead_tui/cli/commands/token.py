"""`lmhead token`: all that is known of one token."""

import re
from typing import Annotated

import typer

from lmhead_tui.audit.detail import spelling_facts, token_facts
from lmhead_tui.audit.naming import id_of_text
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import Cell, print_facts, print_json, token_cell
from lmhead_tui.cli.tokens import joined
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.topics.detail import TokenWithTopics, token_with_topics


@command
def token(
    name: ModelName,
    typed_id: Annotated[
        str | None, typer.Argument(metavar="ID", help="The token's id.", show_default=False)
    ] = None,
    *,
    text: Annotated[
        str | None,
        typer.Option("--text", metavar="TEXT", help="The token's exact text, in place of its id."),
    ] = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Show one token: its topics, scores and review, its vectors, neighbours and bytes."""
    is_id = typed_id is not None and re.fullmatch(r" *-?[0-9]{1,18} *", typed_id)
    if not (is_id if text is None else typed_id is None):
        raise LmheadError('Name one token, by its id or with --text, as in --text " Monday".')
    model = opened(name, settings)
    token_id = int(typed_id) if typed_id else id_of_text(model, text or "", reveal)
    with watching() as progress:
        detail = token_with_topics(model, token_id, reveal, progress)
    if as_json:
        print_json(detail)
        return
    print_facts(
        [
            (f"Token {token_id}", token_cell(detail)),
            *(_topic_facts(detail) if model.has_weights else []),
            *token_facts(model, token_id, reveal),
            *(_geometry_facts(detail) if model.has_weights else []),
            *([] if detail.text is None else spelling_facts(model, token_id)),
        ]
    )


def _topic_facts(detail: TokenWithTopics) -> list[tuple[str, Cell]]:
    lines = [f"{one.score:4.1f} in topic {one.topic}: {one.name}" for one in detail.topics]
    return [("" if at else "Topics", line) for at, line in enumerate(lines or ["none holds it"])]


def _geometry_facts(detail: TokenWithTopics) -> list[tuple[str, Cell]]:
    return [
        ("Vectors", ", ".join(f"{one.vector} ({one.score:+.4f})" for one in detail.vectors)),
        ("Neighbours", joined(detail.neighbours)),
    ]
