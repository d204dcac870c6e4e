"""`lmhead unblur`: treat tokens as harmless."""

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.verdicts import Chosen, Ids, Texts
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import counted


@command
def unblur(model: ModelName, ids: Ids = None, *, text: Texts = None, settings: OpenOptions) -> None:
    """Treat tokens as harmless, whatever the lexicon says."""
    chosen = Chosen.typed(ids, text)
    audited = opened(model, settings)
    token_ids = set(chosen.ids_in(audited))
    decisions.set_blur(audited, token_ids, None)
    tell(f"Unblurred {counted(len(token_ids), 'token')}.")
