"""A comparison in a few lines, the same in the tables, on the screen and in the report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from lmhead_tui.features.compare.result import Comparison, TokenFate, TopicChanges, VectorFate
from lmhead_tui.wording import counted

_NAMED_TOPICS, _NAMED_THEMES, _WORDS = 4, 2, 10


def headline(comparison: Comparison) -> list[tuple[str, str]]:
    """Names and sentences. They spell no token that the comparison hides."""
    return [
        ("Change", _change(comparison)),
        *_topics(comparison.topics),
        ("Clusters", _clusters(comparison)),
        ("Overlap", ", ".join(_overlaps(comparison))),
        ("Vocabulary", _vocabulary(comparison)),
        ("Sensitive tokens", _fates(comparison.sensitive)),
        ("Sensitive vectors", _fates(comparison.sensitive_vectors)),
        ("Glitch tokens", _fates(comparison.glitches)),
        *(("Note", note) for note in comparison.notes),
    ]


def _change(comparison: Comparison) -> str:
    change = comparison.relative_change
    if comparison.identical:
        return "The heads are identical."
    if change is None:
        return "not measured, since the widths differ"
    if change == 0:
        return "The rows that the heads share are identical."
    basis = "the same hidden basis" if comparison.same_basis else "another hidden basis"
    return f"{100 * change:.3g}% of A (Frobenius norm), in {basis}"


def _topics(changes: TopicChanges | None) -> Iterator[tuple[str, str]]:
    if changes is None:
        return
    for theme in changes.themes[:_NAMED_THEMES]:
        around = f"around the topic “{theme.name}”"
        words = ", ".join(theme.words[:_WORDS])
        yield "Moved together", f"{words} ({around})" if words else f"hidden tokens {around}"
    farthest = ", ".join(f"“{one.name}” ({one.shift:.1%})" for one in changes.moved[:_NAMED_TOPICS])
    if not changes.count:
        yield "Topics moved", "B has no topics"
    elif not changes.moved:
        yield "Topics moved", f"none of {changes.count:,}: no topic's tokens moved as one"
    else:
        yield "Topics moved", f"{changes.moved_count:,} of {changes.count:,}, led by {farthest}"


def _clusters(comparison: Comparison) -> str:
    vectors = comparison.vectors
    return (
        f"{sum(one.changed for one in vectors):,} of {counted(len(vectors), 'vector')} changed, "
        f"{len(comparison.new_vectors):,} new in B"
    )


def _overlaps(comparison: Comparison) -> Iterator[str]:
    vectors = comparison.vectors
    for shares, words in (
        ([one.overlap for one in vectors if comparison.same_basis], "on A's basis"),
        ([one.matched_overlap for one in vectors], "matched"),
        ([one.rebuilt_overlap for one in vectors], "rebuilt"),
        ([one.index_overlap for one in vectors], "by index"),
    ):
        if known := [share for share in shares if share is not None]:
            yield f"{fmean(known):.0%} {words}"


def _vocabulary(comparison: Comparison) -> str:
    added, dropped = comparison.b.unshared, comparison.a.unshared
    return f"{counted(comparison.shared, 'token')} shared, {added:,} added, {dropped:,} dropped"


def _fates(fates: Sequence[TokenFate | VectorFate]) -> str:
    counts = Counter(one.fate for one in fates)
    persist = counted(counts["persists"], "persists", "persist")
    return (
        f"{persist}, {counts['new']:,} new, {counts['gone']:,} gone" if fates else "none in either"
    )
