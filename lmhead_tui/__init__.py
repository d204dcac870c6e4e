"""Audit what a language model's output matrix has learned. Only the names in `__all__` are public.

Start with `open_audit`.
"""

import importlib.util
from typing import TYPE_CHECKING

from lmhead_tui.version import __version__ as __version__

if TYPE_CHECKING:
    from lmhead_tui.api import *  # noqa: F403


def __getattr__(name: str) -> object:
    """Load the API on first use, so that the command starts without it."""
    is_module = name.isidentifier() and importlib.util.find_spec(f"{__name__}.{name}")
    if name == "__all__" or not (name.startswith("_") or is_module):
        api = importlib.import_module(f"{__name__}.api")
        if name == "__all__" or name in api.__all__:
            return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(importlib.import_module(f"{__name__}.api").__all__)
