"""The command line: parse, call the audit, print."""

from lmhead_tui.cli.entry import main

__all__ = ["main"]
