"""Take in what a file or another review says, merge reviews, and list their conflicts."""

from lmhead_tui.features.importing.options import ImportOptions
from lmhead_tui.features.importing.result import Imported, Unmatched
from lmhead_tui.features.importing.run import import_listing

__all__ = ["ImportOptions", "Imported", "Unmatched", "import_listing"]
