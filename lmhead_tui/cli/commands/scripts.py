"""`lmhead scripts`: the vocabulary's make-up by script."""

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.scripts import list_scripts
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_json, print_table
from lmhead_tui.cli.tokens import joined
from lmhead_tui.cli.watching import opened
from lmhead_tui.wording import Numeric


@command
def scripts(
    name: ModelName, *, as_json: AsJson = False, reveal: Reveal = False, settings: OpenOptions
) -> None:
    """Show the vocabulary's make-up by script, with each script's longest tokens."""
    listed = list_scripts(opened(name, settings), reveal)
    if as_json:
        print_json(listed)
        return
    print_table(
        ["script", Numeric("tokens"), Numeric("share"), "longest"],
        ([s.script, f"{s.count:,}", f"{s.share:.1%}", joined(s.longest[:3])] for s in listed),
    )
