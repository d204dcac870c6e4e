"""The cache of what the rules found in a model's files."""

from dataclasses import asdict

from lmhead_tui.cache.entry import Contents
from lmhead_tui.cache.slots import Slot
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.diagnose.rules.table import RULES

_VERSION = 9
"""Raise it whenever a rule, a threshold or a message changes."""


def stored_examination(case: Case) -> Diagnosis | None:
    """Return a cached examination of these files that is as deep as the case asks for."""
    for is_thorough in (True,) if case.thorough else (True, False):
        if entry := _slot(case, is_thorough).read():
            found = Diagnosis.from_cache(entry.facts)
            if not (case.thorough and _left_weights_unread(found) and case.reads_weights):
                return found
    return None


def store_examination(case: Case, found: Diagnosis) -> None:
    """Cache an examination, unless the next try may be able to read more."""
    if not isinstance(case.chat, LmheadError):
        case.origin.keep_if_unchanged(_slot(case, case.thorough), Contents(asdict(found), {}))


def _left_weights_unread(found: Diagnosis) -> bool:
    return any(not RULES[name].judge for name in found.awaiting_run)


def _slot(case: Case, is_thorough: bool) -> Slot:
    # A stamp goes by the weights' size and mtime, which an edit can keep. Their ctime it cannot.
    states = [
        (one.origin.stamps, one.origin.key, one.origin.identities())
        for one in (case, case.base)
        if one
    ]
    trusted = case.origin.options.trust_remote_code
    return case.origin.derived_slot("diagnosis", _VERSION, (states, is_thorough, trusted))
