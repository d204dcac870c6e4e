"""Tokens and vectors, for people."""

from collections.abc import Sequence

from rich.text import Text

from lmhead_tui.audit.views import Neighbour, Pole, Suggestion, Token, Vector
from lmhead_tui.cli.output import Cell, print_table, say, tell, token_cell
from lmhead_tui.inference.repeats import GLITCH_BELOW
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import figure


def print_tokens(tokens: Sequence[Token]) -> None:
    """A column that would be empty is left out."""
    if not tokens:
        tell("No token matches.")
        return
    rows = [_cells(token) for token in tokens]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    print_table(headings, ([row[heading] for heading in headings] for row in rows))


def _cells(token: Token) -> dict[str, Cell]:
    repeat = token.repeat_probability
    text = token_cell(token)
    if isinstance(token, Suggestion) and token.suggested:
        text = token_cell(token, f"{token.suggested}?")
    return {
        ">id": str(token.id),
        ">cosine": f"{token.cosine:.3f}" if isinstance(token, Neighbour | Suggestion) else "",
        ">led by": str(token.led_by) if isinstance(token, Suggestion) else "",
        ">score ": f"{token.glitch_score:.1f}{'!' if token.glitch_likely else ' '}",
        ">WPS ": f"{token.wps:#.4g}{'!' if token.glitch_candidate else ' '}",
        "asked": "" if repeat is None else "glitch" if repeat < GLITCH_BELOW else "fine",
        "kind": token.kind,
        "review": token.verdict or "",
        "token": text.append(f"  {literal(token.gloss)}", "dim") if token.gloss else text,
    }


def joined(tokens: Sequence[Token]) -> Text:
    return Text(" ").join(map(token_cell, tokens))


def print_vector(vector: Vector, chance: float, with_shares: bool) -> None:
    used = "" if vector.variance_share is None else f"  use {vector.variance_share:.2%}"
    figures = f"  S {vector.singular_value:.5g}{used}" + "  unresolved" * (not vector.resolved)
    say(Text.assemble((f"Vector {vector.index}", "bold"), figures))
    if vector.note:
        say(f"  Note: {vector.note}")
    for sign, pole in (("+", vector.positive), ("-", vector.negative)) if vector.resolved else ():
        coherence = (
            f"VCS {figure(pole.vcs)} (chance {chance:.2f}, centred {figure(pole.centred_vcs)})"
        )
        say(f"  {sign} {coherence}  {pole.form or ''}".rstrip(), "cyan")
        say(Text("    ") + (_with_shares(pole) if with_shares else joined(pole.tokens)))
    say()


def _with_shares(pole: Pole) -> Text:
    return Text("  ").join(token_cell(t).append(f" {t.share:.0%}", "dim") for t in pole.tokens)
