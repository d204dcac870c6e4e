"""`lmhead unflag`: remove tokens' decisions, or a standing decision."""

from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.standing import remove_standing
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import ModelName
from lmhead_tui.cli.output import tell
from lmhead_tui.cli.verdicts import Chosen, Filters, Ids, Texts
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import counted


@command
def unflag(
    model: ModelName,
    ids: Ids = None,
    *,
    text: Texts = None,
    filter: Filters = None,
    settings: OpenOptions,
) -> None:
    """Remove tokens' flags or dismissals, or a standing decision."""
    chosen = Chosen.typed(ids, text, filter)
    audited = opened(model, settings)
    if chosen.filter is not None:
        removed = remove_standing(audited, chosen.filter)
        tell(
            f"Removed the standing decision on {removed.filter!r}, "
            f"which {removed.verdict} {counted(removed.covers, 'token')}."
        )
        return
    token_ids = chosen.ids_in(audited)
    removed_too = decisions.colleagues_decisions(audited, token_ids)
    tell(f"Removed {counted(decisions.undecide(audited, token_ids), 'decision')}.")
    for remark in [*removed_too, *decisions.still_covered(audited, token_ids)]:
        tell(remark)
