"""`lmhead unblur`: treat tokens as harmless."""

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, TokenIds, parse_ids
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import counted


@command
def unblur(model: ModelName, ids: TokenIds, *, settings: Settings) -> None:
    """Treat tokens as harmless, whatever the lexicon says."""
    token_ids = set(parse_ids(ids))
    decisions.set_blur(opened(model, settings), token_ids, None)
    tell(f"Unblurred {counted(len(token_ids), 'token')}.")
