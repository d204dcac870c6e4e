"""Read lmhead's own exports, and the lists and tables that people make."""

from lmhead_tui.review.reading.file import read_listing

__all__ = ["read_listing"]
