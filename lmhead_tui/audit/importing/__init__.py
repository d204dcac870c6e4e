"""Take in what a file or another review says."""

from lmhead_tui.audit.importing.options import ImportOptions
from lmhead_tui.audit.importing.result import Imported, Unmatched
from lmhead_tui.audit.importing.run import import_listing

__all__ = ["ImportOptions", "Imported", "Unmatched", "import_listing"]
