"""`lmhead compare`: what changed from one head to another."""

from collections.abc import Container, Iterable, Sequence
from typing import Annotated

import typer
from rich.text import Text

from lmhead_tui.audit.opening import Settings
from lmhead_tui.audit.vectors import MOST_K, PAPER_K, PAPER_VECTORS
from lmhead_tui.audit.views import Token, Vector
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import MODEL_HELP, AsJson, Reveal
from lmhead_tui.cli.output import (
    Cell,
    on_terminal,
    print_facts,
    print_json,
    print_table,
    say,
    token_cell,
)
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.compare.headline import headline
from lmhead_tui.features.compare.result import (
    FATES,
    LISTED,
    PAIRING_WORDS,
    Comparison,
    DifferenceVector,
    Pairing,
    TokenFate,
    VectorPair,
)
from lmhead_tui.features.compare.run import compare_models
from lmhead_tui.wording import Heading, Numeric, figure

_POLE_PREVIEW = 10


_PAIRING_HELP = (
    "What stands beside each of A's vectors: its match by left vectors, B on A's basis "
    "(rebuilt, if B has another basis), or B's vector of the same index, as in the paper."
)


@command
def compare(
    first: Annotated[str, typer.Argument(metavar="A", help=f"The earlier model. {MODEL_HELP}")],
    second: Annotated[str, typer.Argument(metavar="B", help="The later model.")],
    *,
    n: Annotated[
        int, typer.Option("-n", min=0, help="How many vectors. 0 is all.")
    ] = PAPER_VECTORS,
    k: Annotated[int, typer.Option("-k", min=1, max=MOST_K, help="Tokens in a cluster.")] = PAPER_K,
    limit: Annotated[
        int, typer.Option("--limit", min=0, help="How many tokens to list. 0 is all.")
    ] = LISTED,
    pairing: Annotated[
        Pairing, typer.Option("--pairing", case_sensitive=False, help=_PAIRING_HELP)
    ] = "matched",
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: Settings,
) -> None:
    """Show what changed from one model's head to another's.

    In a terminal it opens a screen. Pipe it, as to `less`, for tables.
    """
    a, b = opened(first, settings), opened(second, settings)
    if on_terminal() and not as_json:
        from lmhead_tui.tui.process import run_explorer
        from lmhead_tui.tui.screens.compare.screen import CompareScreen
        from lmhead_tui.tui.session import Session

        session = Session(b, settings, reveal)
        raise typer.Exit(run_explorer(lambda: CompareScreen(session, a, n, k, pairing)))

    with watching() as progress:
        comparison = compare_models(
            a, b, n=n, k=k, limit=limit, pairing=pairing, reveal=reveal, progress=progress
        )
    if as_json:
        print_json(comparison)
    else:
        print_comparison(comparison, limit)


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


def _print_topics(comparison: Comparison) -> None:
    rows: list[list[Cell]] = [
        [str(one.index), f"{one.shift:.1%}", Text(one.name)]
        for one in (comparison.topics.moved if comparison.topics else [])
    ]
    title = "B's topics that moved most, against their tokens' length"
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
    say("Percentages are the share of both poles' tokens that a pairing keeps.", "dim")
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
        "Rows that moved most, against their length",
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
