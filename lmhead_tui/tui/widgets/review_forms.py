"""Questions about the review as a whole: carrying one over, standing decisions and signing."""

from collections.abc import Callable
from functools import partial

from lmhead_tui.audit.standing import remove_standing
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.importing.carry_over import carry_over, earlier_review
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.review.decision import Verdict, checked_prose, current_reviewer
from lmhead_tui.signoff.by_filter import decide_by_filter
from lmhead_tui.signoff.finding import TokenKind
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import GOOD, WARNING
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.wording import counted, listed

_VERDICTS: dict[str, Verdict] = {"dismiss": "dismissed", "flag": "flagged"}
_REMOVE = "remove the standing decision"
_FILTER_HINT = "Filter words, such as `likely` or `advert han`."
_SHARED_ACCOUNTS = {"root", "admin", "user", "ubuntu", "ec2-user", "jovyan", "runner", "vscode"}


def offer_earlier_review(host: Host, model: AuditState) -> None:
    """Offer to carry over the review of another model that has the same vocabulary."""
    if (offer := earlier_review(model)) is None:
        return

    def carry() -> None:
        result = carry_over(model, offer)
        undo = f"{host.keymap.label('undo')} undoes it."
        host.say(" ".join([f"Carried over {result.taken()}.", *result.remarks(), undo]))

    held = [
        (offer.decisions + offer.standing, "decision", "decisions"),
        (offer.accepted, "accepted problem", "accepted problems"),
        (offer.proven_glitches, "verified glitch", "verified glitches"),
    ]
    made = f"{listed([counted(*one) for one in held if one[0]])} on {offer.model}"
    host.confirm(f"An earlier review has {made}, whose tokens are the same. Carry it over?", carry)


def ask_for_standing(
    host: Host,
    session: Session,
    kind: TokenKind | None = None,
    done: Callable[[], None] | None = None,
) -> None:
    """Ask for a standing decision. The form opens with the usual one for `kind`, if it has one."""
    model, advice = session.model, kind.advice if kind else None
    verb = next((v for v, verdict in _VERDICTS.items() if advice and verdict == advice.verdict), "")

    def submit(words: str, choice: str, reason: str) -> None:
        if choice == _REMOVE:
            host.say(f"Removed the standing decision on {remove_standing(model, words).filter}.")
            return
        unseen = set(filter(session.is_hidden, [*model.sensitivity.hits, *session.suggested]))
        made, remarks = decide_by_filter(
            model, words, _VERDICTS[choice], reason, session.base, unseen=unseen
        )
        host.say(" ".join([made, *remarks]))
        if done:
            done()

    fields = [
        Field("All that are", kind.name if kind and advice else "", _FILTER_HINT),
        Field("Decision", verb, "It covers later checkpoints too.", [*_VERDICTS, _REMOVE]),
        Field("Reason", advice.reason if advice else "", "The report lists it."),
    ]
    host.ask(fields, submit)


def ask_to_sign(host: Host, session: Session) -> None:
    """Ask for a name and a statement, and sign. As `lmhead sign` does, it runs the model."""
    from lmhead_tui.signoff.signing import SignOff, sign_off

    def submit(name: str, statement: str) -> None:
        checked_prose(name, "name", required=True)
        checked_prose(statement, "statement")
        host.refuse_while_busy()
        sign = partial(sign_off, session.model, statement, against=session.base, reviewer=name)
        host.run_job(lambda progress: sign(progress=progress, policy=RunPolicy()), signed)

    def signed(signature: SignOff) -> None:
        session.refresh()
        report = f"{host.keymap.label('report')} writes the report."
        if signature.check_passed:
            host.say(f"Signed by {signature.reviewer}. {report}", GOOD)
        else:
            host.say(f"Signed by {signature.reviewer}, though it is not ready. {report}", WARNING)

    def ask() -> None:
        # An account that people share, as in a container, says nothing about who signs.
        name = "" if current_reviewer() in _SHARED_ACCOUNTS else current_reviewer()
        fields = [
            Field("Your name", name, "The report shows who signed."),
            Field("Statement", hint="Optional: what you are signing for."),
        ]
        host.ask(fields, submit)

    if not (session.status.errors or session.check.undecided or session.check.conflicts):
        ask()
    else:
        host.confirm("An error or an undecided finding remains. Sign all the same?", ask)
