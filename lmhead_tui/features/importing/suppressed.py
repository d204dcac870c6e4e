"""The tokens that a checkpoint itself keeps from being generated, with `suppress_tokens`.

That argument replaces the model's own list, so a ban list for transformers must hold both.
"""

import re
from collections.abc import Collection
from dataclasses import replace

from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.chat.settings import CONFIG, GENERATION_CONFIG
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.progress import silent
from lmhead_tui.review.listing import Listing
from lmhead_tui.wording import counted

_VERSION = 1
_OWN = "The model's own, not flagged:"


def own_suppress_tokens(model: AuditState) -> list[int]:
    def read() -> Contents:
        source = model.origin.source.files
        # transformers reads config.json only in the absence of the other file.
        name = GENERATION_CONFIG if GENERATION_CONFIG in source.names else CONFIG
        listed = Config(source.json(name, silent)).get("suppress_tokens")
        ids = [one for one in listed if type(one) is int] if isinstance(listed, list) else []
        return Contents({"ids": sorted({*ids})}, {})

    if not model.origin.source.is_whole:
        return []
    stamp = model.origin.location.stamp  # It changes with the configs, which the key does not.
    return list(model.origin.derived("suppressed", _VERSION, stamp, read).facts["ids"])


def label_own(ids: Collection[int]) -> str:
    """List the model's own ids in a ban list's label, so that an import can leave them out."""
    return f"{_OWN} {' '.join(map(str, ids)) or 'none'}."


def without_the_models_own(model: AuditState, listing: Listing) -> Listing:
    label = listing.suppress_label
    if label is None:
        return listing
    if _OWN in label:
        own = {*map(int, re.findall(r"[0-9]{1,18}", label.rpartition(_OWN)[2]))}
    elif "Written by lmhead" in label:  # Format 1 left the model's own out.
        return listing
    else:
        own = {*own_suppress_tokens(model)}
    users = [entry for entry in listing.decisions if entry.id not in own]
    if not (left_out := len(listing.decisions) - len(users)):
        return listing
    said = f"Left out {counted(left_out, 'id')} from the model's own suppress_tokens."
    return replace(listing, decisions=users, how_read=[*listing.how_read, said])
