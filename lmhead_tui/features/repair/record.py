"""The record of a repair, which lies in the repaired folder, and the review's way there."""

from dataclasses import asdict, replace
from typing import Any

from lmhead_tui.audit.proofs import proofs_of
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.repair_record import (
    FORMER_KEY,
    SILENCED_KEY,
    UNTRAINED_KEY,
    former_tokens,
    read_record,
    retired_ids,
    row_hash,
)
from lmhead_tui.features.importing.run import import_listing
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.result import Repair
from lmhead_tui.features.repair.rows import NewRows
from lmhead_tui.review.hashes import token_hash
from lmhead_tui.review.listing import ListedToken, entries_of, listing_of
from lmhead_tui.review.store import Review
from lmhead_tui.version import __version__

_VERSION = 1
_EARLIER = "earlier_repairs"
_NOT_RECORDED = ("cannot_write", "texts", "output", "decisions_carried")


def record_of(plan: Plan, rows: NewRows, result: Repair, reveal: bool) -> dict[str, Any]:
    """Describe every change, and keep what earlier repairs of the same model recorded."""
    subject, retirement = plan.subject, plan.tokenizer.retirement
    earlier = read_record(subject.origin.location)
    hashes = {str(token_id): row_hash(row) for token_id, row in sorted(rows.head.items())}
    fresh = set(map(str, plan.rows.fresh))

    def with_earlier(key: str, new: dict[str, str]) -> dict[str, str]:
        held = earlier.pop(key, None)
        kept = held.items() if isinstance(held, dict) else ()
        return {token_id: digest for token_id, digest in kept if token_id not in hashes} | new

    untrained = with_earlier(UNTRAINED_KEY, {i: one for i, one in hashes.items() if i in fresh})
    silenced = with_earlier(SILENCED_KEY, {i: one for i, one in hashes.items() if i not in fresh})
    former = former_tokens(earlier, subject.vocabulary)
    former |= {i: subject.vocabulary.bytes_of(i) for i in retirement.retired}
    earlier.pop(FORMER_KEY, None)
    history = earlier.pop(_EARLIER, [])
    texts = {i: subject.model and subject.model.token(i, reveal).text for i in retirement.retired}
    return {
        "version": _VERSION,
        "lmhead": __version__,
        "revision": subject.location.revision,
        "head_hash": subject.model and subject.model.analysis.fingerprint,
        **{key: value for key, value in asdict(result).items() if key not in _NOT_RECORDED},
        "retired": [{"id": token_id, "text": text} for token_id, text in texts.items()],
        FORMER_KEY: {str(i): token.hex() for i, token in sorted(former.items())},
        "kept_by_rule": retirement.orphans,
        "changed_tensors": sorted(rows.edits),
        "changed_settings": {
            file: {
                key: {"before": subject.settings.get(file, {}).get(key), "after": value}
                for key, value in settings.items()
                if value != subject.settings.get(file, {}).get(key)
            }
            for file, settings in plan.settings.items()
        },
        "tokenizer_rewritten": plan.tokenizer.files is not None,
        UNTRAINED_KEY: untrained,
        SILENCED_KEY: silenced,
        _EARLIER: [*(history if isinstance(history, list) else ()), *[earlier] * bool(earlier)],
    }


def review_named(model: AuditState, name: str) -> Review:
    """Open the review of a model that lies in a draft folder, under the name that it will have."""
    return Review(model.review.path, {"model": name, "vocabulary": model.vocabulary.fingerprint})


def carry_review(old: AuditState, new: AuditState) -> int:
    """Bring a review over and count its decisions. One on a retired token stays with its id."""
    old.review.refresh()
    retired = set(retired_ids(new.vocabulary)) - set(retired_ids(old.vocabulary))

    def following(entry: ListedToken) -> ListedToken:
        if entry.id not in retired or entry.hash != token_hash(old.vocabulary.bytes_of(entry.id)):
            return entry
        return replace(entry, hash=token_hash(new.vocabulary.bytes_of(entry.id)))

    listing = listing_of(old.review, old.label, old.analysis.fingerprint)
    listing = replace(
        listing,
        decisions=list(map(following, listing.decisions)),
        blurs=list(map(following, listing.blurs)),
        proven_glitches=entries_of(proofs_of(old)[0]),
    )
    imported = import_listing(new, listing)
    return imported.imported + imported.unchanged
