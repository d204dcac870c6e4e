"""`lmhead dismiss`."""

from lmhead_tui.cli.verdicts import verdict_command

verdict_command("dismiss", "dismissed", "Record that tokens were looked at and are fine.")
