"""`lmhead sign`: put a name to a model and its review."""

from typing import Annotated

import typer

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.cli.app import as_typed, command
from lmhead_tui.cli.options import AsJson, Base, Endpoint, ModelName, Run
from lmhead_tui.cli.output import print_facts, print_json, tell
from lmhead_tui.cli.watching import opened, opened_base, watching
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.review.decision import checked_prose
from lmhead_tui.signoff.signing import sign_off


@command
def sign(
    model: ModelName,
    *,
    statement: Annotated[
        str, typer.Option("--statement", metavar="TEXT", help="What you are signing for.")
    ] = "",
    against: Base = None,
    run: Run = None,
    endpoint: Endpoint = None,
    as_json: AsJson = False,
    settings: OpenOptions,
) -> None:
    """Record who signs the model off, and when, with the hashes of its files and its review.

    The signer is LMHEAD_REVIEWER, or your login name. It first checks the Hub for a newer commit,
    and does what `check` does.
    """
    checked_prose(statement, "statement")
    policy = RunPolicy(run, endpoint)
    audited = opened(model, settings.up_to_date())
    base = opened_base(against, settings)
    with watching() as progress:
        signature = sign_off(audited, statement, progress=progress, against=base, policy=policy)
    name = as_typed(model, settings)
    if not signature.check_passed:
        check = f"lmhead check {as_typed(model, settings, against)}"
        tell(f"Warning: You signed a model that fails the check. `{check}` says why.")
    if as_json:
        print_json(signature)
        return
    facts = {
        "Signed": audited.label,
        "By": signature.reviewer,
        "At": signature.signed_at,
        "Statement": signature.statement,
        "Files": signature.files_hash,
        "Head": signature.head_hash,
        "Review": signature.review_hash,
    }
    print_facts((name, value) for name, value in facts.items() if value)
    tell(f"To share the signature, run `lmhead export {name} -o review.json`.")
