"""`lmhead flag`."""

from lmhead_tui.cli.verdicts import verdict_command

verdict_command(
    "flag", "flagged", "Flag tokens as unwanted, for `export` to ban or `repair` to retire."
)
