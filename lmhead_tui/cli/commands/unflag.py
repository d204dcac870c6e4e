"""`lmhead unflag`: remove tokens' decisions."""

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import Settings
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName, TokenIds, parse_ids
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import counted


@command("Review")
def unflag(model: ModelName, ids: TokenIds, *, settings: Settings) -> None:
    """Remove tokens' flags or dismissals."""
    token_ids = parse_ids(ids)
    tell(f"Removed {counted(decisions.undecide(opened(model, settings), token_ids), 'decision')}.")
