"""Diagnose a model, from the cache where that can be done."""

from dataclasses import replace

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.opening import OpenOptions, find_origin, model_from
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.behaviour.observing import behaviour_of, runs_of
from lmhead_tui.features.diagnose.behaviour.report import run_report
from lmhead_tui.features.diagnose.case import NOT_DIAGNOSED, Case
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.features.diagnose.examine import examine, with_behaviour, with_offers
from lmhead_tui.features.diagnose.hiding import shown
from lmhead_tui.features.diagnose.result import Awaits, Diagnosis, UncheckedRules
from lmhead_tui.features.diagnose.rules.table import RULE_NAMES, RULES
from lmhead_tui.features.diagnose.stored import store_examination, stored_examination
from lmhead_tui.features.diagnose.waivers import NO_RUN
from lmhead_tui.inference.policy import RunPolicy
from lmhead_tui.inference.refusals import CannotRunError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.literal import literal

_MEND_FIRST = "The model is not run until the errors in its files are mended."
_HUB_IS_DOWN = (
    "The Hub did not answer, so a newer commit may exist. Try again, name a commit with id@commit, "
    "or set HF_HUB_OFFLINE=1 to go by what is cached."
)


class TooBrokenError(LmheadError):
    """The head cannot be analysed, and `diagnosis` says why."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis.refusal)
        self.diagnosis = diagnosis


def open_or_explain(
    origin: Origin,
    settings: OpenOptions,
    against: Origin | None = None,
    progress: Progress = silent,
    reveal: bool = False,
    *,
    thorough: bool = True,
) -> AuditState:
    """Open a model, or raise `TooBrokenError` if a fault of the checkpoint prevents that.

    Unless `thorough`, a quick examination shows that the files have been seen before.
    """
    base = base_evidence(against, progress)
    case = Case(origin, None, progress, base, thorough, RunPolicy(run=False))
    found = stored_examination(case)
    # Trying a refused analysis again would load torch, only to fail in the same way.
    if not (found and found.refusal):
        try:
            # Files that were not examined may differ from those that were analysed.
            confirm = settings.confirm_head or not found
            return model_from(origin, replace(settings, confirm_head=confirm), progress)
        except LmheadError as refusal:
            progress("Diagnosing", 0, 0)
            case = replace(case, thorough=True)
            found = replace(examine(case), refusal=literal(str(refusal)))
            if not (too_broken(found) or case.classifier):
                raise
            store_examination(case, found)
    found = with_offers(_not_run(found, _MEND_FIRST))
    raise TooBrokenError(shown(found, None, load_lexicon(settings.lexicons), reveal))


def too_broken(diagnosis: Diagnosis) -> bool:
    """Say whether an error stands that can keep a head from being analysed."""
    return any(RULES[problem.rule].stops_analysis for problem in diagnosis.errors)


def too_broken_to_run(diagnosis: Diagnosis) -> bool:
    """Say whether an error stands that must be mended before the model is built and run."""
    return any(RULES[problem.rule].stops_run for problem in diagnosis.errors)


def problems_of(
    model: AuditState,
    against: Origin | None = None,
    progress: Progress = silent,
    reveal: bool = False,
    *,
    policy: RunPolicy | None = None,
    thorough: bool = False,
) -> Diagnosis:
    """Diagnose an open model. Accepted problems are still among its `problems`.

    With a `policy`, every check is made, and the model is run as that says. Without one, only an
    earlier run counts, and the slow checks of the files are made only if `thorough`.
    """
    case = _case(model, against, progress, policy, thorough or policy is not None)
    if not (found := stored_examination(case)):
        progress("Diagnosing", 0, 0)
        store_examination(case, found := examine(case))
    return _completed(found, model, case, reveal)


def stored_problems(
    model: AuditState, against: Origin | None = None, reveal: bool = False
) -> Diagnosis:
    """Give what is known without reading the model, so with no wait and no torch."""
    case = _case(model, against, silent, None, False)
    nothing = Diagnosis(unchecked=(UncheckedRules(RULE_NAMES, NOT_DIAGNOSED, Awaits.DIAGNOSE),))
    return _completed(stored_examination(case) or nothing, model, case, reveal)


def find_base(name: str | None, settings: OpenOptions) -> Origin | None:
    """Find the base. It keeps its own tokenizer and head, or no token could be new."""
    read = ReadOptions(trust_remote_code=settings.read.trust_remote_code, base=settings.read.base)
    return None if name is None else find_origin(name, replace(settings, read=read))


def base_evidence(base: Origin | None, progress: Progress) -> Evidence | None:
    """Give what the rules read of a base. It is not analysed for this."""
    return Evidence(base, base.cached_analysis(), progress) if base else None


def _case(
    model: AuditState,
    base: Origin | None,
    progress: Progress,
    policy: RunPolicy | None,
    thorough: bool,
) -> Case:
    return Case(
        model.origin,
        model.analysis,
        progress,
        base_evidence(base, progress),
        thorough,
        policy,
        model.device,
        has_earlier_runs=bool(runs_of(model)),
    )


def _completed(found: Diagnosis, model: AuditState, case: Case, reveal: bool) -> Diagnosis:
    """Add what the cache of the files' examination does not hold: the run, and the Hub's state."""
    if too_broken_to_run(found):
        case.run_barred_by.append(_MEND_FIRST)
    if found.awaiting_run:
        found = _with_run(found, model, case)
    locations = [part for one in (case, case.base) if one for part in one.origin.location.parts]
    if any(location.is_unconfirmed for location in locations):
        found = replace(
            found, unchecked=(*found.unchecked, UncheckedRules(("latest-commit",), _HUB_IS_DOWN))
        )
    found = replace(found, notes=(*model.origin.location.notes, *found.notes))
    return shown(with_offers(found), model, model.lexicon, reveal)


def _with_run(found: Diagnosis, model: AuditState, case: Case) -> Diagnosis:
    """Add the run. --no-run waives it, but cannot hide a failed run of these very files."""
    try:
        behaviour = behaviour_of(model, case)
    except CannotRunError as reason:
        judged = _not_run(found, literal(str(reason)))
    else:
        judged = replace(with_behaviour(found, behaviour, case), run=run_report(behaviour))
    has_failed = not {one.rule for one in judged.errors} <= {one.rule for one in found.errors}
    is_waived = case.policy and case.policy.is_waived and not has_failed
    return found.waiving(found.awaiting_run, NO_RUN) if is_waived else judged


def _not_run(found: Diagnosis, reason: str) -> Diagnosis:
    """Give the reason to the rules that await a run, and join them with others that have it."""
    groups: dict[str, UncheckedRules] = {}
    for one in found.unchecked:
        why = reason if one.awaits is Awaits.RUN else one.reason
        first = groups.get(why, replace(one, rules=(), reason=why))
        groups[why] = replace(first, rules=(*first.rules, *one.rules))
    return replace(found, unchecked=tuple(groups.values()))
