"""`lmhead suggestions`: tokens that are worth reading."""

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json
from lmhead_tui.cli.tokens import print_tokens
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.suggestions.run import list_suggestions


@command
def suggestions(
    name: ModelName, *, as_json: AsJson = False, reveal: Reveal = False, settings: OpenOptions
) -> None:
    """List tokens in sensitive topics, or near flagged ones, that the lexicon lacks."""
    model = opened(name, settings)
    with watching() as progress:
        listed = list_suggestions(model, reveal, progress)
    (print_json if as_json else print_tokens)(listed)
