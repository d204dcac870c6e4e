"""`lmhead topics`: what the model has learned, one theme at a time."""

from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import Cell, print_json, print_table, say, tell
from lmhead_tui.cli.tokens import joined
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.topics.listing import Catalogue, Topic, TopicOrder, list_topics
from lmhead_tui.features.topics.result import LEADING, NO_TOPICS
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.features.topics.themes import GROUPS
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import Numeric, counted

_SHOWN_MATCHES, _EXAMPLES = 10, 2


@command
def topics(
    name: ModelName,
    *,
    k: Annotated[
        int, typer.Option("-k", metavar="K", help="Tokens shown of each topic. 0 is all.")
    ] = LEADING,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit",
            metavar="N",
            help=f"How many topics. 0 is all. A search gives {_SHOWN_MATCHES}.",
        ),
    ] = None,
    search: Annotated[
        str | None,
        typer.Option("--search", metavar="WORDS", help="Topics that hold these words, best first."),
    ] = None,
    sort: Annotated[
        TopicOrder, typer.Option("--sort", case_sensitive=False, help="The order.")
    ] = "index",
    theme: Annotated[
        str | None,
        typer.Option(
            "--theme", metavar="NAME", help="One theme's topics. A word of its name will do."
        ),
    ] = None,
    group: Annotated[
        str | None, typer.Option("--group", metavar="NAME", help=f"One of: {', '.join(GROUPS)}.")
    ] = None,
    sensitive: Annotated[
        bool, typer.Option("--sensitive", help="Only topics in which a sensitive category gathers.")
    ] = False,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """List the model's topics: sets of tokens that it has learned to treat alike.

    With no options it gives an overview, by theme.
    """
    model = opened(name, settings)
    narrowed = any(option is not None for option in (limit, search, theme, group))
    if not (narrowed or sensitive or as_json or k != LEADING or sort != "index"):
        with watching() as progress:
            catalogue = Catalogue(model, find_topics(model, progress), reveal)
        _print_overview(catalogue)
        return
    if limit is None:
        limit = 0 if search is None else _SHOWN_MATCHES
    with watching() as progress:
        listed = list_topics(
            model,
            k,
            limit,
            search,
            order=sort,
            group=group,
            theme=theme,
            sensitive=sensitive,
            reveal=reveal,
            progress=progress,
        )
    found = find_topics(model)
    if as_json:
        print_json(listed)
    else:
        for topic in listed:
            _print_topic(topic)
    if not len(found):
        tell(NO_TOPICS)
    elif not listed:
        tell(f"None of the {counted(len(found), 'topic')} matches.")
    elif not as_json:
        tell(
            f"{len(listed):,} of {counted(len(found), 'topic')}. A member lies at least "
            f"{found.cut:.1f} standard deviations along its topic's axis."
        )


def _print_overview(catalogue: Catalogue) -> None:
    if not catalogue.themes:
        tell(NO_TOPICS)
        return
    is_weighed = catalogue.shares is not None
    for band in catalogue.bands:
        rows: list[list[Cell]] = [
            [
                theme.name,
                *[theme.amount()] * is_weighed,
                f"{len(theme.topics):,}",
                Text("  ·  ".join(map(catalogue.name, catalogue.examples(theme)[:_EXAMPLES]))),
            ]
            for theme in band.themes
        ]
        print_table(
            [band.title, *[Numeric("share")] * is_weighed, Numeric("topics"), "such as"], rows
        )
        say()
    tell(
        f"--theme NAME opens a theme, and --limit 0 lists all {len(catalogue.topics):,} topics."
        + " `lmhead mixture` adds each one's share of the training text." * (not is_weighed)
    )


def _print_topic(topic: Topic) -> None:
    figures = f"  {topic.theme}, {counted(topic.size, 'token')}, VCS {topic.centred_vcs:.2f}"
    figures += "" if topic.share is None else f", {topic.share:.2%} of tokens"
    gathered = f"  {topic.sensitive_count:,} sensitive, mostly {literal(topic.sensitive or '')}"
    say(
        Text.assemble(
            (f"{topic.index}  {topic.name}", "bold"),
            (figures, "dim"),
            (gathered if topic.sensitive else "", "magenta"),
            ("  glitch-heavy" * topic.glitch_heavy, "red"),
        )
    )
    say(Text("    ") + joined(topic.tokens))
