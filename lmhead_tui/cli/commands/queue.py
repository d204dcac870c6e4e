"""`lmhead queue`: what is left to review, in groups."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.views import Token
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, Base, ModelName, Reveal
from lmhead_tui.cli.output import print_json, say, tell
from lmhead_tui.cli.tokens import joined
from lmhead_tui.cli.watching import opened, opened_base, watching
from lmhead_tui.signoff.queue import list_queue
from lmhead_tui.vocabulary.literal import BLUR, literal
from lmhead_tui.wording import counted


@command
def queue(
    name: ModelName,
    *,
    required: Annotated[
        bool, typer.Option("--required", help="Leave out the optional groups.")
    ] = False,
    part: Annotated[
        str, typer.Option("--part", metavar="K/N", help="List one reviewer's share, as in 2/3.")
    ] = "1/1",
    against: Base = None,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """List the tokens left to review, in groups: the required ones first, worst first.

    Each group's ids can be given to `flag` or `dismiss`. In the explorer, this is the Review tab.
    """
    model = opened(name, settings)
    base = opened_base(against, settings)
    with watching() as progress:
        groups = list_queue(model, reveal, progress, required, part, base)
    if as_json:
        print_json(groups)
        return
    for group in groups:
        ids = ",".join(str(token.id) for token in group.tokens)
        optional_mark = "  " if group.required else " (optional)  "
        say(Text.assemble((literal(group.reason), "bold"), optional_mark, (ids, "dim")))
        say(Text("  ") + _preview(group.tokens))
    needed = [len(group.tokens) for group in groups if group.required]
    optional = sum(len(group.tokens) for group in groups) - sum(needed)
    left = f"{counted(sum(needed), 'required token')} left, in {counted(len(needed), 'group')}."
    done = "The required groups are done. `lmhead check` says whether anything else blocks."
    if part != "1/1":
        done = "The required groups of this part are done. Share it with `lmhead export`."
    tell((left if needed else done) + f" {optional:,} more are optional." * bool(optional))


def _preview(tokens: Sequence[Token]) -> Text:
    """Show a group's tokens or, if all of them are hidden, what they mean."""
    glosses = Counter(token.gloss for token in tokens if token.gloss and token.text is None)
    if glosses.total() < len(tokens):
        return joined(tokens)
    meanings = "; ".join(f"{gloss} ({count})" for gloss, count in glosses.most_common())
    return Text.assemble(BLUR, " ", (literal(meanings), "dim"))
