"""A comparison, for people."""

from collections.abc import Container, Iterable, Sequence

from rich.text import Text

from lmhead_tui.audit.comparison.headline import headline
from lmhead_tui.audit.comparison.views import (
    FATES,
    PAIRING_WORDS,
    Comparison,
    DifferenceVector,
    TokenFate,
    VectorPair,
)
from lmhead_tui.audit.views import Token, Vector
from lmhead_tui.cli.output import Cell, print_facts, print_table, say, token_cell
from lmhead_tui.wording import figure

_POLE_PREVIEW = 10


def print_comparison(comparison: Comparison, limit: int) -> None:
    """`limit` caps the lists that the comparison itself holds whole."""
    print_facts(
        [
            *(
                (name, f"{head.label}, {head.vocab_size:,} x {head.hidden_size:,}")
                for name, head in (("A", comparison.a), ("B", comparison.b))
            ),
            *headline(comparison),
        ]
    )
    if not comparison.identical:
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
        _section(f"{title} ({_first(len(tokens), count)})", [">id", "token"], _by_id(tokens))
    _print_cluster_changes(comparison)


def _print_vectors(comparison: Comparison) -> None:
    on_basis = comparison.same_basis
    headings = [">A", ">B", ">S in A", ">S in B", ">cosine", ">basis" if on_basis else ">rebuilt"]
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
    _section("Vectors", [*headings, ">matched", ">index", ">ΔVCS+", ">ΔVCS-", ""], rows)
    say("Percentages are the share of both poles' tokens that a pairing keeps.", "dim")
    say("close: the singular value is too near a neighbour's to tell the vectors apart.", "dim")


def _print_cluster_changes(comparison: Comparison) -> None:
    rows = [row for one in comparison.vectors for row in _cluster_changes(one)]
    title = f"Tokens lost and gained, {PAIRING_WORDS[comparison.pairing]}"
    _section(title, [">A", "pole", "", "tokens"], rows)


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
    _section(title, [">#", ">S", "pole", "tokens"], rows)


def _print_moved(comparison: Comparison) -> None:
    rows: list[list[Cell]] = [
        [str(one.id), f"{one.distance:.3g}", token_cell(one)] for one in comparison.moved
    ]
    _section("Rows that moved most, against their length", [">id", ">moved", "token"], rows)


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
    _section(title, ["fate", "vector", ">in A", ">in B", "tokens"], rows)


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
    headings = ["fate", ">id in A", ">id in B", ">moved", "token"]
    _section(f"{title} ({_first(len(listed), len(tokens))})", headings, rows)


def _section(title: str, headings: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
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
