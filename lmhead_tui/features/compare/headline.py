"""The lines that head a comparison's tables, in the command, on the screen and in the report."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from statistics import fmean

from lmhead_tui.features.compare.pair import Pair
from lmhead_tui.features.compare.result import Comparison, TokenFate, TopicChanges, VectorFate
from lmhead_tui.wording import counted

_NAMED_TOPICS, _NAMED_THEMES, _WORDS = 4, 2, 10


def headline(comparison: Comparison) -> list[tuple[str, str]]:
    """Give names and sentences, which spell no token that the comparison hides."""
    return [
        ("Change", _change(comparison)),
        *_topics(comparison.topics),
        ("Clusters", _clusters(comparison)),
        ("Overlap", _overlaps(comparison)),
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
        yield "Topics moved", f"none of {changes.count:,}: no topic's tokens moved together"
    else:
        yield "Topics moved", f"{changes.moved_count:,} of {changes.count:,}, led by {farthest}"


def _clusters(comparison: Comparison) -> str:
    vectors = comparison.vectors
    return (
        f"{sum(one.changed for one in vectors):,} of {counted(len(vectors), 'vector')} changed, "
        f"{len(comparison.new_vectors):,} new in B"
    )


def _overlaps(comparison: Comparison) -> str:
    def kept(shares: Iterable[float | None]) -> str:
        return f"{fmean([share for share in shares if share is not None] or [0]):.0%}"

    vectors = comparison.vectors
    return (
        f"B keeps {kept(one.carried for one in vectors)} of the tokens in A's clusters. "
        f"Vector by vector, the most similar one in B holds "
        f"{kept(one.matched_overlap for one in vectors)} of them, and "
        f"the one with the same number {kept(one.index_overlap for one in vectors)}"
    )


def _vocabulary(comparison: Comparison) -> str:
    added, dropped = comparison.b.unshared, comparison.a.unshared
    return f"{counted(comparison.shared, 'token')} shared, {added:,} added, {dropped:,} dropped"


def _fates(fates: Sequence[TokenFate | VectorFate]) -> str:
    counts = Counter(one.fate for one in fates)
    persist = counted(counts["persists"], "persists", "persist")
    return (
        f"{persist}, {counts['new']:,} new, {counts['gone']:,} gone" if fates else "none in either"
    )


def notes_on(pair: Pair) -> Iterator[str]:
    """Yield what a reader must know about how the heads were paired."""
    a, b = pair.a, pair.b
    width_a, width_b = len(a.spectrum.mean_row), len(b.spectrum.mean_row)
    if width_a != width_b:
        yield (
            f"The widths differ ({width_a:,} and {width_b:,}), so the relative change, the moved "
            "rows and the difference are left out, and each vector is paired with its best match."
        )
    elif not pair.same_basis:
        yield (
            "The hidden bases differ, as after a rotation or a separate training, so the relative "
            "change is no measure of drift. The moved rows and the difference are left out, and "
            "each vector is paired with its best match."
        )
    if len(a.unshared) or len(b.unshared):
        yield (
            "The vocabularies differ. Changes and paired clusters are measured over the "
            f"{counted(pair.shared_tokens, 'token')} that they share."
        )
    elif (a.shared.ids != b.shared.ids).any():
        yield "The same tokens have other ids in B. Rows are paired by their tokens' bytes."
    elif a.rows != b.rows:
        yield "The heads differ in their number of padding rows. The extra ones are left out."
    if a.analysis.fingerprint == b.analysis.fingerprint and not pair.identical:
        yield "The stored heads are the same bytes: only the way they are read into tokens differs."
    if a.analysis.head.dtype != b.analysis.head.dtype and pair.relative_change:
        yield (
            f"A is stored as {a.analysis.head.dtype} and B as {b.analysis.head.dtype}, "
            "so some of the change may be rounding."
        )
