"""An audit in a few plain sentences: what blocks, what was found and decided, and what is next."""

from collections.abc import Iterator
from dataclasses import dataclass

from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.adverts.run import find_adverts
from lmhead_tui.features.diagnose.result import Status
from lmhead_tui.features.trial.measured import what_flags_achieve
from lmhead_tui.features.verify.ability import can_verify
from lmhead_tui.signoff.findings import required_ids, token_findings, undecided
from lmhead_tui.signoff.gate import Check
from lmhead_tui.wording import counted, listed


@dataclass(frozen=True)
class NextStep:
    """Something to do next, and the way to it from each front end."""

    text: str
    command: str
    action: str | None = None
    """The name of the explorer's action that does it, as in the keymap."""

    @property
    def takes_base(self) -> bool:
        """Whether the command has --against, without which it may ask for other decisions."""
        return self.command.split()[0] not in ("verify", "reviews", "export")


@dataclass(frozen=True)
class Conclusion:
    """An audit in words. Its headline and its counts are the gate's."""

    blocked: bool
    headline: str
    found: list[str]
    decided: list[str]
    next_steps: list[NextStep]


def conclude(model: AuditState, check: Check, base: AuditState | None = None) -> Conclusion:
    """Put a check into words: what was found, what was decided, and what to do next."""
    return Conclusion(
        blocked=not check.passed,
        headline=check.headline,
        found=list(_found(model, check, base)),
        decided=list(_decided(model, check, base)),
        next_steps=list(_steps(model, check)),
    )


def _found(model: AuditState, check: Check, base: AuditState | None) -> Iterator[str]:
    errors = sum(one.severity == "error" for one in check.problems)
    counts = {"error": errors, "warning": len(check.problems) - errors}
    if check.problems:
        yield f"The checkpoint has {listed([counted(n, name) for name, n in counts.items() if n])}."
    elif model.has_weights and (check.unchecked or check.waived):
        yield "The checks that were made found nothing wrong, but some were not made."
    elif model.has_weights:
        yield "No problem was found in the checkpoint."
    findings = token_findings(model, base=base)
    if required := [found.count() for found in findings if found.required]:
        yield f"Among its {counted(model.rows, 'token')}, the findings are {listed(required)}."
    else:
        yield f"None of its {counted(model.rows, 'token')} needs a decision."
    if others := [found.count() for found in findings if not found.required]:
        yield f"Listed, with no decision needed: {listed(others)}."
    adverts = find_adverts(model)
    yield adverts.sentences[0]
    if not adverts.count:
        yield adverts.sentences[-1]  # It says that word lists cannot rule spam out.


def _decided(model: AuditState, check: Check, base: AuditState | None) -> Iterator[str]:
    counts, decisions = check.findings, model.decisions
    found = set(required_ids(model, base))
    settled = sorted(found - set(undecided(model, found)))
    if settled:
        yield (
            f"{counted(counts.found, 'finding')}: {counts.flagged:,} flagged for removal, "
            f"{counts.dismissed:,} dismissed as fine and {counts.undecided:,} undecided."
        )
        made = [decisions[key] for key in settled]
        standing = sum(one.standing is not None for one in made)
        bulk = sum(one.bulk and one.standing is None for one in made)
        ways = {
            "by a standing decision": standing,
            "in bulk": bulk,
            "one by one": len(made) - standing - bulk,
        }
        unseen = sum(one.hidden for one in made)
        proven = int((model.verified | model.proven_fine)[settled].sum())
        yield (
            f"Decided {listed([f'{way} ({n:,})' for way, n in ways.items() if n])}. "
            f"The text was hidden for {_or_none(unseen)} of them, "
            f"and {_or_none(proven)} had been verified on the model."
        )
    elif counts.found:
        yield "No finding has been decided yet."
    flagged = len(model.with_verdict("flagged"))
    if others := flagged - counts.flagged:
        yield f"With {counted(others, 'other flag')}, a ban list holds {counted(flagged, 'token')}."
    yield from what_flags_achieve(model)
    if accepted := [one.rule for one in check.problems if one.accepted]:
        yield f"Accepted with a reason: {listed(list(dict.fromkeys(accepted)))}."
    if check.signed and check.signed.signature:
        yield check.signed.message


def _or_none(count: int) -> str:
    return f"{count:,}" if count else "none"


def _steps(model: AuditState, check: Check) -> Iterator[NextStep]:
    errors = [one for one in check.problems if one.blocks]
    if any(one.repairable for one in errors):
        yield NextStep("Repair the errors that can be repaired", "repair", "repair")
    if not all(one.repairable for one in errors):
        yield NextStep(
            "Follow each error's remedy, or accept it with a reason", "diagnose", "dismiss"
        )
    if check.status is Status.UNCHECKED:
        yield NextStep("Make the checks that remain", "diagnose", "run")
    runs = can_verify(model)
    if runs and any(
        one.glitch_likely and one.repeat_probability is None for one in check.undecided
    ):
        yield NextStep("Verify which likely glitches are real", "verify", "verify_top")
    if check.undecided:
        yield NextStep("Decide the tokens in the review queue", "queue", "queue")
    if any(one.filter for one in check.conflicts):
        yield NextStep("Make each disputed standing decision again", "reviews", "standing")
    if not check.passed:
        return
    if not (check.signed and check.signed.valid):
        yield NextStep("Sign the review", "sign", "sign")
    if model.with_verdict("flagged"):
        use = "a ban list" if runs else "the flagged tokens"
        command = "export --format transformers" if runs else "export"
        text = f"Export {use}, since a flag alone does not change the model"
        yield NextStep(text, command, "ban_list" if runs else "export")
        if runs:
            yield NextStep(
                "Or write a model without those tokens. It can still spell the words in pieces",
                "repair --flagged",
                "repair",
            )
    yield NextStep("Hand over the report", "report", "report")
