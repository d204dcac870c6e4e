"""`lmhead prune`: a smaller vocabulary, and what it costs."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import command
from lmhead_tui.cli.options import AsJson, ModelName, Reveal
from lmhead_tui.cli.output import print_facts, print_json, print_table, say, tell, token_cell
from lmhead_tui.cli.watching import opened, watching
from lmhead_tui.features.prune import run as pruning
from lmhead_tui.features.prune.result import DEFAULT_ORDER, DEFAULT_PASSAGES, REASONS, Costs, Order
from lmhead_tui.features.prune.run import Pruning, StayedToken
from lmhead_tui.wording import Heading, Numeric, counted, figure

_NEEDERS_SHOWN = 3


@command
def prune(
    model: ModelName,
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="TEXT_FILE", help="Texts or data sets to measure on."),
    ] = None,
    *,
    fraction: Annotated[
        float | None,
        typer.Option("--fraction", metavar="F", help="The share of rows to remove, as in 0.1."),
    ] = None,
    by: Annotated[
        Order, typer.Option("--by", case_sensitive=False, help="Which tokens go first.")
    ] = DEFAULT_ORDER,
    flagged: Annotated[
        bool, typer.Option("--flagged", help="Remove the tokens flagged in review.")
    ] = False,
    evaluate: Annotated[
        bool, typer.Option("--evaluate", help="Run the model, for bits per byte.")
    ] = False,
    passages: Annotated[
        int,
        typer.Option("--passages", metavar="N", help="Evaluate N passages of 1,000 characters."),
    ] = DEFAULT_PASSAGES,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FOLDER", help="Write the pruned checkpoint here."),
    ] = None,
    limit: Annotated[
        int,
        typer.Option("--limit", metavar="N", min=0, help="Tokens in each printed list; 0 is all."),
    ] = 10,
    as_json: AsJson = False,
    reveal: Reveal = False,
    settings: OpenOptions,
) -> None:
    """Plan a smaller vocabulary, show what it costs, and with -o write it.

    Bytes, special tokens and whatever a kept token is merged from always stay.
    """

    pruning.check_request(fraction, by, flagged, passages, output)
    audited = opened(model, settings)
    with watching() as progress:
        result = pruning.prune(
            audited,
            fraction=fraction,
            by=by,
            flagged=flagged,
            files=files or (),
            evaluate=evaluate,
            passages=passages,
            output=output,
            reveal=reveal,
            progress=progress,
        )
    if as_json:
        print_json(result)
    else:
        _print_pruning(result, flagged, len(files or ()), limit or None)
    if flagged and not audited.with_verdict("flagged"):
        tell("No token is flagged, so --flagged removed nothing.")
    if flagged and (held := sum(token.verdict == "flagged" for token in result.stayed)):
        tell(
            f"{counted(held, 'flagged token')} had to stay. If longer tokens are built from one, "
            "flag those too, and it can be removed."
        )
    for note in (*result.warnings, *(result.notes if output else ())):
        tell(note)
    if output is None:
        tell("Nothing was written. Add -o FOLDER to write the checkpoint.")


def _print_pruning(result: Pruning, flagged: bool, files: int, limit: int | None) -> None:
    count, cost = len(result.removed), result.cost
    chosen = ["flagged tokens"] * flagged + [f"by {result.by}"] * bool(result.by)
    text = f"{counted(files, 'file') if files else 'built in'}, {counted(cost.text_bytes, 'byte')}"
    facts = [
        ("Model", result.model),
        ("Removed", f"{count:,} ({count / result.vocab_size:.1%}): {', then '.join(chosen)}"),
        ("Rows", f"{result.vocab_size:,} to {result.new_vocab_size:,}"),
        ("Saved", f"{result.parameters_saved:,} parameters, {result.bytes_saved / 1e6:,.1f} MB"),
        ("Text", text + f", {cost.evaluated_bytes:,} evaluated" * bool(cost.evaluated_bytes)),
    ]
    if result.output:
        facts += [("Written to", result.output), ("Left out", ", ".join(result.left_out) or "none")]
    print_facts(facts)
    say()
    _print_costs(cost)
    say()
    _print_removed(result, limit)
    say()
    _print_stayed(result.stayed, limit)


def _print_costs(costs: Costs) -> None:
    named = {"original": costs.before, "this plan": costs.after, "last merges": costs.baseline}
    columns = 4 if costs.evaluated_bytes else 3
    rows = [
        [name, f"{cost.tokens:,}", f"{cost.growth:+.2%}", figure(cost.bits_per_byte, ".4f")]
        for name, cost in named.items()
    ]
    headings: list[Heading] = [
        "vocabulary",
        Numeric("tokens"),
        Numeric("growth"),
        Numeric("bits per byte"),
    ]
    print_table(headings[:columns], [row[:columns] for row in rows])


def _print_removed(result: Pruning, limit: int | None) -> None:
    padding = sum(token.kind == "padding" for token in result.removed)
    tokens = [token for token in result.removed if token.kind != "padding"]
    besides = f" and {counted(padding, 'padding row')}" if padding else ""
    say(f"The plan removes {counted(len(tokens), 'token')}{besides}.", "bold")
    if tokens:
        print_table(
            [Numeric("id"), "token"], [[str(one.id), token_cell(one)] for one in tokens[:limit]]
        )
        _say_rest(len(tokens), limit)


def _print_stayed(stayed: list[StayedToken], limit: int | None) -> None:
    if not stayed:
        say("No requested token had to stay.", "bold")
        return
    say(f"{counted(len(stayed), 'requested token')} had to stay.", "bold")
    reasons = Counter(token.reason for token in stayed).most_common()
    print_facts((f"  {reason}", f"{count:,}: {REASONS[reason]}") for reason, count in reasons)
    rows = [(str(one.id), one.reason, _needers(one), token_cell(one)) for one in stayed[:limit]]
    print_table([Numeric("id"), "reason", "needed by", "token"], rows)
    _say_rest(len(stayed), limit)


def _needers(token: StayedToken) -> str:
    ids = token.needed_by if token.reason == "merge" else []
    more = len(ids) - _NEEDERS_SHOWN
    return " ".join(map(str, ids[:_NEEDERS_SHOWN])) + f" and {more:,} more" * (more > 0)


def _say_rest(count: int, limit: int | None) -> None:
    if limit and count > limit:
        say(f"… and {count - limit:,} more. --limit 0 lists them all.", "dim")
