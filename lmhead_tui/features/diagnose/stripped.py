"""Tokens that answers hold but that are marked special, so that engines drop them from replies."""

import re

import numpy as np

from lmhead_tui.analysis.markers import Chat
from lmhead_tui.checkpoint.chat.faults import written_by_the_model
from lmhead_tui.checkpoint.chat.sandbox import Sandbox
from lmhead_tui.features.diagnose.case import Case

_WORD = re.compile(r" ?[^\W\d_]{2,}")


def stripped_tokens(case: Case) -> list[int]:
    """Return the special tokens that are plain words, or tags of reasoning and tool calls."""
    special = np.flatnonzero(case.vocabulary.is_kind("special")).tolist()
    ids = {one for one in special if _WORD.fullmatch(case.vocabulary.text_of(one))}
    if isinstance(case.chat, Chat) and (default := case.chat.default):
        with Sandbox() as sandbox:
            written = case.finder.find(written_by_the_model(*default, sandbox))
        ids |= set(special).intersection(marker.id for marker in written) - set(case.chat_ids)
    named = set(map(case.named_id, case.known_settings.named_tokens))
    return sorted(ids - named - set(case.stops))
