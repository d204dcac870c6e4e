"""The one status of a model, which every command, the report and the explorer show."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.opening import OpenOptions, model_from
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.facts import ChangedFilesError
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Awaits, Diagnosis, Problem, Severity, Status
from lmhead_tui.features.diagnose.rules.table import checked_rules
from lmhead_tui.features.diagnose.run import (
    TooBrokenError,
    open_or_explain,
    problems_of,
    stored_problems,
)
from lmhead_tui.features.diagnose.waivers import NO_RUN, with_waivers
from lmhead_tui.features.importing.conflicts import list_conflicts
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.progress import Progress, silent
from lmhead_tui.signoff.findings import required_ids, undecided
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted, listed, some_of

if TYPE_CHECKING:
    from lmhead_tui.features.diagnose.examine_data import GivenData


def diagnose(
    origin: Origin,
    settings: OpenOptions,
    against: Origin | None = None,
    *,
    ignore: Collection[str] = (),
    policy: RunPolicy | None = None,
    data: "GivenData | None" = None,
    reveal: bool = False,
    progress: Progress = silent,
) -> Diagnosis:
    """Make every check of any checkpoint, even one whose head is missing or holds NaN."""
    from lmhead_tui.features.diagnose.examine_data import with_data, without_data

    ignore, policy = checked_rules(ignore), policy or RunPolicy()
    try:
        model = open_or_explain(origin, settings, against, progress, reveal)
    except TooBrokenError as error:
        found = without_data(error.diagnosis) if data else error.diagnosis
        return with_status(found, None, ignore=ignore)
    found = problems_of(model, against, progress, reveal, policy=policy)
    if data:
        found = with_data(found, model, against, data, policy, reveal, progress)
    base = None
    if against and with_status(found, model, ignore=ignore).status is Status.REVIEW:
        with suppress(LmheadError):  # A base that cannot be analysed passes no finding on.
            base = model_from(against, settings, progress)
    return with_status(found, model, base, ignore, reveal)


def diagnose_open(
    model: AuditState,
    base: AuditState | None = None,
    *,
    ignore: Collection[str] = (),
    policy: RunPolicy | None = None,
    thorough: bool = False,
    data: "GivenData | None" = None,
    reveal: bool = False,
    progress: Progress = silent,
    covers: Callable[[str], bool] = lambda category: True,
) -> Diagnosis:
    """Diagnose an open model. `policy` and `thorough` are as in `problems_of`."""
    ignore, against = checked_rules(ignore), base.origin if base else None
    try:
        found = problems_of(model, against, progress, reveal, policy=policy, thorough=thorough)
        if data:  # The readers of data sets are imported only here, to keep the first paint quick.
            from lmhead_tui.features.diagnose.examine_data import with_data

            found = with_data(found, model, against, data, policy, reveal, progress)
    except ChangedFilesError as error:  # The rest of a summary still holds for what was opened.
        found = _changed(error)
    return with_status(found, model, base, ignore, reveal, covers)


def current_status(
    model: AuditState, base: AuditState | None = None, reveal: bool = False
) -> Diagnosis:
    """Give the status from stored results alone. It is quick, and notices edited files."""
    try:
        model.take_in_edits()
        model.origin.refuse_changed_files()
        found = stored_problems(model, base.origin if base else None, reveal)
    except LmheadError as error:
        found = _changed(error)
    return with_status(found, model, base, reveal=reveal)


def with_status(
    found: Diagnosis,
    model: AuditState | None,
    base: AuditState | None = None,
    ignore: Collection[str] = (),
    reveal: bool = False,
    covers: Callable[[str], bool] = lambda category: True,
) -> Diagnosis:
    """Apply the waivers, and set the status. `model` is None if it is too broken to analyse."""
    found = with_waivers(found, model, ignore, reveal)
    if found.errors:
        return replace(found, status=Status.BROKEN, headline=_broken(found))
    if found.unchecked or not model:
        return replace(found, status=Status.UNCHECKED, headline=_unchecked(found))
    waivers = listed(list(_waivers(found, model)))
    warnings = len(found.problems)
    passed = "every check passed" + f", with {counted(warnings, 'warning')}" * bool(warnings)
    left, disputes = undecided(model, required_ids(model, base, covers)), list_conflicts(model)
    if left or disputes:
        what = counted(len(left or disputes), "finding awaits", "findings await")
        checks = f" The checks passed, but {waivers}." if waivers else f" {passed.capitalize()}."
        return replace(found, status=Status.REVIEW, headline=f"Review: {what} a decision.{checks}")
    headline = f"Ready, but {waivers}." if waivers else f"Ready: {passed}."
    if flagged := len(model.with_verdict("flagged")):
        tokens = counted(flagged, "token is", "tokens are")
        headline += f" {tokens} flagged, so the ban list or a repair must be used."
    return replace(found, status=Status.READY, headline=headline)


def _changed(error: LmheadError) -> Diagnosis:
    message = f"The files have changed. {literal(str(error))}"
    return Diagnosis((Problem("files-changed", Severity.ERROR, message, "Open the model again."),))


def _broken(found: Diagnosis) -> str:
    first, *others = found.errors
    more = f" ({counted(len(others), 'more error')})" if others else ""
    sentence = re.split(r"(?<=[^.])\. ", first.message, maxsplit=1)[0].removesuffix(".")
    return f"Broken: {_continued(sentence)}{more}."


def _unchecked(found: Diagnosis) -> str:
    if not found.unchecked:
        return "Unchecked: the head cannot be analysed."
    first = min(found.unchecked, key=lambda one: one.awaits is not Awaits.DIAGNOSE)
    if first.awaits:
        what = "the model has not been run" if first.awaits is Awaits.RUN else "checks remain"
        return f"Unchecked: {what}. {first.reason}"
    return f"Unchecked: {_continued(first.reason)} Not checked: {some_of(first.rules)}."


def _continued(sentence: str) -> str:
    """The sentence as it reads after a colon. A name such as NaN keeps its capitals."""
    return sentence[0].lower() + sentence[1:] if sentence.split()[0].istitle() else sentence


def _waivers(found: Diagnosis, model: AuditState) -> Iterator[str]:
    if not model.has_weights:
        yield "only a tokenizer was given"
    if any(one.reason == NO_RUN for one in found.waived):
        yield "the model was not run"
    waived = [name for one in found.waived if one.reason != NO_RUN for name in one.rules]
    ways = {
        "not checked": waived,
        "ignored": [one.rule for one in found.ignored if one.is_error],
        "accepted": [one.problem.rule for one in found.accepted if one.problem.is_error],
    }
    for way, rules in ways.items():
        if names := list(dict.fromkeys(rules)):
            yield f"{some_of(names)} {'was' if len(names) == 1 else 'were'} {way}"
