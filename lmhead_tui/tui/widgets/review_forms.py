"""Questions about the review as a whole: carrying one over, standing decisions and signing."""

from collections.abc import Callable

from lmhead_tui.audit.model import Model
from lmhead_tui.audit.standing import decide_standing, remove_standing
from lmhead_tui.features.importing.carry_over import carry_over, earlier_review
from lmhead_tui.review.decision import Verdict
from lmhead_tui.signoff.finding import TokenKind
from lmhead_tui.signoff.gate import check_model
from lmhead_tui.signoff.signing import sign_off
from lmhead_tui.tui.text import GOOD, WARNING
from lmhead_tui.tui.widgets.form import Field
from lmhead_tui.tui.widgets.host import Host
from lmhead_tui.wording import counted

_VERDICTS: dict[str, Verdict] = {"dismiss": "dismissed", "flag": "flagged"}
_REMOVE = "remove the standing decision"
_FILTER_HINT = "Such as likely, or advert han."


def offer_earlier_review(host: Host, model: Model) -> None:
    if (offer := earlier_review(model)) is None:
        return

    def carry() -> None:
        result = carry_over(model, offer)
        undo = f"{host.keymap.label('undo')} undoes it."
        host.say(" ".join([f"Carried over {result.taken()}.", *result.remarks(), undo]))

    made = f"{counted(offer.decisions + offer.standing, 'decision')} on {offer.model}"
    host.confirm(f"There is a review of this vocabulary, with {made}. Carry it over?", carry)


def ask_for_standing(
    host: Host, model: Model, kind: TokenKind | None = None, done: Callable[[], None] | None = None
) -> None:
    """The form opens with the usual decision on `kind`, if it has one."""
    advice = kind.advice if kind else None
    verb = next((v for v, verdict in _VERDICTS.items() if advice and verdict == advice.verdict), "")

    def submit(words: str, choice: str, reason: str) -> None:
        if choice == _REMOVE:
            host.say(f"Removed the standing decision on {remove_standing(model, words).filter}.")
            return
        made = decide_standing(model, words, _VERDICTS[choice], reason)
        covers = f"{made.verdict.capitalize()} {counted(made.covers, 'token')}"
        host.say(" ".join([f"{covers}, and any later ones that are {made.filter}.", *made.remarks]))
        if done:
            done()

    fields = [
        Field("All that are", kind.name if kind and advice else "", _FILTER_HINT),
        Field("Decision", verb, "← and → choose.", [*_VERDICTS, _REMOVE]),
        Field("Reason", advice.reason if advice else "", "The report lists it."),
    ]
    host.ask(fields, submit)


def ask_to_sign(host: Host, model: Model) -> None:
    def submit(statement: str) -> None:
        signature = sign_off(model, statement)
        report = f"{host.keymap.label('export')} writes the report."
        if signature.check_passed:
            host.say(f"Signed by {signature.reviewer}. {report}", GOOD)
        else:
            host.say(f"Signed by {signature.reviewer}. The check fails. {report}", WARNING)

    def ask() -> None:
        host.ask([Field("Statement", hint="Optional. You sign in your own name.")], submit)

    if check_model(model).passed:
        ask()
    else:
        host.confirm("The check does not pass yet. Sign all the same?", ask)
