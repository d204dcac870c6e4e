"""Print the detailed tables of `lmhead compare --tables`."""

import math
from collections.abc import Container, Iterable, Sequence

from rich.text import Text

from lmhead_tui.audit.views import Token, Vector
from lmhead_tui.cli.output import (
    Cell,
    print_facts,
    print_table,
    say,
    token_cell,
)
from lmhead_tui.features.compare.headline import headline
from lmhead_tui.features.compare.result import (
    FATES,
    PAIRING_WORDS,
    Comparison,
    DifferenceVector,
    Taught,
    TokenFate,
    VectorPair,
)
from lmhead_tui.wording import Heading, Numeric, figure, ratio

_POLE_PREVIEW = 10


def print_tables(comparison: Comparison, limit: int) -> None:
    """Print every table. `limit` caps the lists that the comparison itself holds whole."""
    if comparison.taught:
        _print_taught(comparison.taught)
    say()
    print_facts(headline(comparison))
    if not comparison.identical:
        _print_topics(comparison)
        _print_vectors(comparison)
        _print_poles("New in B: vectors that A's do not account for", comparison.new_vectors)
        _print_moved(comparison)
        _print_poles("Tokens that moved together: the vectors of B - A", comparison.difference)
    _print_sensitive_vectors(comparison)
    _print_fates("Sensitive tokens", comparison.sensitive, limit)
    _print_fates("Glitch tokens", comparison.glitches, limit)
    for title, tokens, count in (
        ("Added in B", comparison.added, comparison.b.unshared),
        ("Dropped from A", comparison.dropped, comparison.a.unshared),
    ):
        _section(
            f"{title} ({_first(len(tokens), count)})", [Numeric("id"), "token"], _by_id(tokens)
        )
    _print_cluster_changes(comparison)


def _print_taught(taught: Taught) -> None:
    rows: list[list[Cell]] = [
        [str(one.id), ratio(math.exp(one.shift)), token_cell(one)] for one in taught.tokens
    ]
    _section("Words gained and lost", [Numeric("id"), Numeric("in B"), "token"], rows)
    rows = [[str(one.index), ratio(one.ratio), Text(one.name)] for one in taught.topics]
    _section("Topics gained and lost", [Numeric("#"), Numeric("in B"), "topic"], rows)


def _print_topics(comparison: Comparison) -> None:
    rows: list[list[Cell]] = [
        [str(one.index), f"{one.shift:.1%}", Text(one.name)]
        for one in (comparison.topics.moved if comparison.topics else [])
    ]
    title = "Topics whose rows moved most, as a share of the rows' length"
    _section(title, [Numeric("#"), Numeric("moved"), "topic"], rows)


def _print_vectors(comparison: Comparison) -> None:
    on_basis = comparison.same_basis
    headings: list[Heading] = [
        Numeric("A"),
        Numeric("B"),
        Numeric("S in A"),
        Numeric("S in B"),
        Numeric("cosine"),
        Numeric("basis") if on_basis else Numeric("rebuilt"),
    ]
    rows: list[list[Cell]] = [
        [
            str(one.index),
            figure(one.match, "d"),
            figure(one.singular_value, "#.5g"),
            figure(one.match_singular_value, "#.5g"),
            figure(one.cosine, ".3f"),
            figure(one.carried, ".0%"),
            figure(one.matched_overlap, ".0%"),
            figure(one.index_overlap, ".0%"),
            figure(one.positive.vcs_change, "+z.2f"),
            figure(one.negative.vcs_change, "+z.2f"),
            Text.assemble(("changed " * one.changed, "bold red"), ("close" * one.close, "dim")),
        ]
        for one in comparison.vectors
    ]
    _section(
        "Vectors",
        [*headings, Numeric("matched"), Numeric("index"), Numeric("ΔVCS+"), Numeric("ΔVCS-"), ""],
        rows,
    )
    say(
        "Each percentage is the share of a vector's top tokens that its partner in B has too.",
        "dim",
    )
    say("close: the singular value is too near a neighbour's to tell the vectors apart.", "dim")


def _print_cluster_changes(comparison: Comparison) -> None:
    rows = [row for one in comparison.vectors for row in _cluster_changes(one)]
    title = f"Tokens lost and gained, {PAIRING_WORDS[comparison.pairing]}"
    _section(title, [Numeric("A"), "pole", "", "tokens"], rows)


def _cluster_changes(vector: VectorPair) -> Iterable[list[Cell]]:
    for sign, pole in (("+", vector.positive), ("-", vector.negative)):
        for words, tokens, ids in (
            ("lost", pole.a.tokens, pole.lost),
            ("gained", pole.b.tokens, pole.gained),
        ):
            if ids:
                yield [str(vector.index), sign, words, _joined(tokens, set(ids))]


def _print_poles(title: str, vectors: Sequence[Vector | DifferenceVector]) -> None:
    rows: list[list[Cell]] = [
        [str(one.index), f"{one.singular_value:#.5g}", sign, _joined(pole.tokens[:_POLE_PREVIEW])]
        for one in vectors
        for sign, pole in (("+", one.positive), ("-", one.negative))
        if pole.tokens
    ]
    _section(title, [Numeric("#"), Numeric("S"), "pole", "tokens"], rows)


def _print_moved(comparison: Comparison) -> None:
    rows: list[list[Cell]] = [
        [str(one.id), f"{one.distance:.3g}", token_cell(one)] for one in comparison.moved
    ]
    _section(
        "Rows that moved most, as a share of their length",
        [Numeric("id"), Numeric("moved"), "token"],
        rows,
    )


def _print_sensitive_vectors(comparison: Comparison) -> None:
    rows: list[list[Cell]] = [
        [
            one.fate,
            f"{one.model} {one.vector} {one.pole}",
            figure(one.strength_in_a, ".1f"),
            figure(one.strength_in_b, ".1f"),
            f"{len(one.tokens)} {one.category}",
        ]
        for one in comparison.sensitive_vectors
    ]
    title = "Sensitive vectors, and how far their tokens stand out (standard deviations)"
    _section(title, ["fate", "vector", Numeric("in A"), Numeric("in B"), "tokens"], rows)


def _print_fates(title: str, tokens: Sequence[TokenFate], limit: int) -> None:
    listed = [
        one for fate in FATES for one in [t for t in tokens if t.fate == fate][: limit or None]
    ]
    rows: list[list[Cell]] = [
        [
            one.fate,
            figure(one.id_in_a, "d"),
            figure(one.id_in_b, "d"),
            figure(one.distance, ".3g"),
            token_cell(one),
        ]
        for one in listed
    ]
    headings: list[Heading] = [
        "fate",
        Numeric("id in A"),
        Numeric("id in B"),
        Numeric("moved"),
        "token",
    ]
    _section(f"{title} ({_first(len(listed), len(tokens))})", headings, rows)


def _section(title: str, headings: Sequence[Heading], rows: Sequence[Sequence[Cell]]) -> None:
    if rows:
        say()
        say(title, "bold")
        print_table(headings, rows)


def _first(listed: int, count: int) -> str:
    return f"{count:,}" if listed == count else f"{listed:,} of {count:,}; --limit 0 lists all"


def _by_id(tokens: Sequence[Token]) -> list[list[Cell]]:
    return [[str(one.id), token_cell(one)] for one in tokens]


def _joined(tokens: Sequence[Token], only: Container[int] | None = None) -> Text:
    return Text("  ").join(token_cell(one) for one in tokens if only is None or one.id in only)
