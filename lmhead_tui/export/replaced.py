"""An export must not wipe out decisions that only the file in its place holds."""

import itertools
import shutil
from pathlib import Path

from lmhead_tui.atomic import replacing
from lmhead_tui.audit.state import AuditState
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.importing import ImportOptions, import_listing
from lmhead_tui.review.listing import Listing
from lmhead_tui.review.reading import read_listing


def keep_if_lost(model: AuditState, path: Path, writes_review: bool) -> list[str]:
    """Back `path` up if replacing it would lose decisions, and return a warning if so."""
    if not path.is_file() or not path.stat().st_size:
        return []
    loss = _loss(model, path, writes_review)
    if loss is None:
        return []
    numbers = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    names = (path.with_name(f"{path.stem}.old{number}{path.suffix}") for number in numbers)
    kept = next(name for name in names if not name.exists())
    with replacing(kept) as draft:
        shutil.copyfile(path, draft)
    return [
        f"{path} {loss}, so it is kept as {kept}. To have both, import that file and export again."
    ]


def _loss(model: AuditState, path: Path, writes_review: bool) -> str | None:
    try:
        listing = read_listing(path)
    except LmheadError:
        # It may be a review file from a newer lmhead, or one in the midst of a git merge.
        return "could not be read, and may hold decisions" if writes_review else None
    if listing.is_review and not writes_review:
        return "was a whole review"
    if not writes_review and not _is_export(listing):
        return None
    try:
        found = import_listing(model, listing, ImportOptions(skip_unmatched=True, dry_run=True))
    except LmheadError:
        return "held decisions that this review cannot take in"
    others = (found.standing, found.acceptances, found.signatures, found.blurs, found.vector_notes)
    # A ban list that this review has since reversed is only out of date.
    disputed = len(found.conflicts) * (1 if listing.is_review else -1)
    is_lost = found.imported + disputed > 0 or found.unmatched or found.proofs or any(others)
    return "held decisions that this review does not" if is_lost else None


def _is_export(listing: Listing) -> bool:
    return any(entry.hash or entry.vocabulary_hash for entry in listing.decisions)
