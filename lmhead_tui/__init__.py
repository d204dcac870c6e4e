"""Audit what a language model's output matrix has learned. Only these names are public."""

import importlib
from typing import TYPE_CHECKING

from lmhead_tui.errors import LmheadError
from lmhead_tui.version import __version__

if TYPE_CHECKING:
    from lmhead_tui.api import Audit, audit_tensor, open_audit
    from lmhead_tui.audit.views import Summary, Token, Vector
    from lmhead_tui.features.logits.arrays import fit_logits, reconstruct_tail

__all__ = [
    "Audit",
    "LmheadError",
    "Summary",
    "Token",
    "Vector",
    "__version__",
    "audit_tensor",
    "fit_logits",
    "open_audit",
    "reconstruct_tail",
]


def __getattr__(name: str) -> object:
    """On first use, so that the command starts without them."""
    for module in ("api", "features.logits.arrays") if name in __all__ else ():
        if found := getattr(importlib.import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
