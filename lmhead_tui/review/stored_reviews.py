"""The reviews on this machine, whether or not their models are still to be had."""

from pathlib import Path

from lmhead_tui.errors import LmheadError
from lmhead_tui.review.database import Database
from lmhead_tui.review.store import StoredReview, reviews_folder

_ID_DIGITS, _FEWEST_DIGITS = 12, 4
_SUMMARY = """
    SELECT
        (SELECT count(*) FROM decisions), (SELECT count(*) FROM standing),
        (SELECT count(*) FROM acceptances), (SELECT count(*) FROM proven_glitches),
        (SELECT max(time) FROM (
            SELECT decided_at AS time FROM decisions UNION ALL SELECT decided_at FROM standing
            UNION ALL SELECT accepted_at FROM acceptances UNION ALL SELECT ''))"""


def stored_reviews() -> list[StoredReview]:
    """List the reviews on this machine, the most recently changed first."""
    reviews = map(_summarise, sorted(reviews_folder().glob("*.sqlite")))
    return sorted(reviews, key=lambda one: (one.last_decided_at, one.decisions), reverse=True)


def stored_review(typed: str) -> StoredReview:
    """Find a review by its id or the start of it, by its head's hash, or by its path."""
    if typed.endswith(".sqlite") and Path(typed).expanduser().is_file():
        paths = [Path(typed).expanduser()]
    else:
        digits = _digits(typed.strip().lower())
        stored = reviews_folder().glob("*.sqlite") if len(digits) >= _FEWEST_DIGITS else []
        paths = [path for path in stored if _digits(path.stem).startswith(digits)]
    if len(paths) != 1:
        raise LmheadError(
            f"{'Several stored reviews have' if paths else 'No stored review has'} the id "
            f"{typed!r}. `lmhead reviews` lists them."
        )
    review = _summarise(paths[0])
    if review.error:
        raise LmheadError(review.error)
    return review


def _digits(head_hash: str) -> str:
    return head_hash.rpartition("-")[2]


def _summarise(path: Path) -> StoredReview:
    short = _digits(path.stem)[:_ID_DIGITS]
    try:
        with Database(path).reading() as connection:
            if connection is None:
                return StoredReview(short, path)
            about = dict(connection.execute("SELECT name, value FROM about"))
            names = about.get("model", ""), about.get("vocabulary", "")
            return StoredReview(short, path, *names, *connection.execute(_SUMMARY).fetchone())
    except LmheadError as error:
        return StoredReview(short, path, error=str(error))
