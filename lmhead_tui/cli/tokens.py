"""Lists of tokens, for people."""

from collections.abc import Sequence

from rich.text import Text

from lmhead_tui.analysis.repeats import GLITCH_BELOW
from lmhead_tui.audit.views import Neighbour, Suggestion, Token
from lmhead_tui.cli.output import Cell, print_table, tell, token_cell
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import Heading, Numeric


def print_tokens(tokens: Sequence[Token]) -> None:
    """Print tokens as a table, without the columns that would be empty."""
    if not tokens:
        tell("No token matches.")
        return
    rows = [_cells(token) for token in tokens]
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    print_table(headings, ([row[heading] for heading in headings] for row in rows))


def _cells(token: Token) -> dict[Heading, Cell]:
    repeat = token.repeat_probability
    text = token_cell(token)
    if isinstance(token, Suggestion) and token.suggested:
        text = token_cell(token, f"{token.suggested}?")
    return {
        Numeric("id"): str(token.id),
        Numeric("cosine"): f"{token.cosine:.3f}"
        if isinstance(token, Neighbour | Suggestion)
        else "",
        Numeric("led by"): str(token.led_by) if isinstance(token, Suggestion) else "",
        Numeric("score "): _marked(token.glitch_score, "z.1f", token.glitch_likely),
        Numeric("WPS "): _marked(token.wps, "#.4g", token.glitch_candidate),
        "verified": "" if repeat is None else "glitch" if repeat < GLITCH_BELOW else "fine",
        "kind": token.kind,
        "tier": token.tier or "",
        "review": token.verdict or "",
        "why": literal(token.reason) if isinstance(token, Suggestion) else "",
        "token": text.append(f"  {literal(token.gloss)}", "dim") if token.gloss else text,
    }


def _marked(value: float | None, form: str, past_cut: bool) -> str:
    return "" if value is None else format(value, form) + ("!" if past_cut else " ")


def joined(tokens: Sequence[Token]) -> Text:
    return Text(" ").join(map(token_cell, tokens))
