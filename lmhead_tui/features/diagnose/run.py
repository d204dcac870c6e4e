"""Diagnose a model, from the cache where that can be done."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.audit.acceptance import acceptance_of
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, find_origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.features.diagnose.examine import examine, from_facts
from lmhead_tui.features.diagnose.hiding import shown
from lmhead_tui.features.diagnose.result import Diagnosis, ProblemWithReason
from lmhead_tui.features.diagnose.rules import missing_head, non_finite, random_head
from lmhead_tui.features.diagnose.rules.table import checked_rules
from lmhead_tui.progress import Progress, silent

_VERSION = 4
"""Raise it whenever a rule, a threshold or a message changes."""
_STOP_AN_ANALYSIS = {missing_head.NAME, non_finite.NAME, random_head.NAME}


def problems_of(
    model: Model, against: Origin | None = None, progress: Progress = silent, reveal: bool = False
) -> Diagnosis:
    """The diagnosis of an open model, with accepted problems still among its `problems`."""
    found = _cached(model.origin, against, lambda: model.analysis, progress)
    return shown(found, model, model.lexicon, reveal)


def diagnose(
    name: str,
    settings: Settings,
    against: str | None = None,
    ignore: Iterable[str] = (),
    progress: Progress = silent,
    reveal: bool = False,
) -> Diagnosis:
    """The diagnosis of any checkpoint, even one whose head is missing or holds NaN."""
    ignored, lexicon = checked_rules(ignore), load_lexicon(settings.lexicons)
    progress("Finding the model", 0, 0)
    origin, base = find_origin(name, settings), find_base(against, settings)
    found = _cached(origin, base, lambda: origin.analysis(settings.device, progress), progress)
    analysis = origin.cached_analysis()
    model = Model(origin, analysis, lexicon, settings.device) if analysis else None
    diagnosis = shown(found, model, lexicon, reveal).without(ignored)
    return with_acceptances(diagnosis, model, reveal) if model else diagnosis


def find_base(name: str | None, settings: Settings) -> Origin | None:
    """The base keeps its own tokenizer and head, or no token could be new."""
    read = ReadOptions(trust_remote_code=settings.read.trust_remote_code)
    return None if name is None else find_origin(name, replace(settings, read=read))


def with_acceptances(diagnosis: Diagnosis, model: Model, reveal: bool) -> Diagnosis:
    problems, accepted = [], []
    for problem in diagnosis.problems:
        if acceptance := acceptance_of(model, problem.rule, problem.ids, problem.severity):
            accepted.append(
                ProblemWithReason(problem, model.prose(acceptance.reason, reveal) or "")
            )
        else:
            problems.append(problem)
    return replace(diagnosis, problems=tuple(problems), accepted=tuple(accepted))


class _NotToKeepError(Exception):
    """Carries a diagnosis past the cache, since the next try may be able to read more."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        self.diagnosis = diagnosis


def _cached(
    origin: Origin, base: Origin | None, analyse: Callable[[], Analysis], progress: Progress
) -> Diagnosis:
    def compute() -> Contents:
        try:
            analysis, refusal = analyse(), None
        except LmheadError as error:
            analysis, refusal = None, error
        progress("Diagnosing", 0, 0)
        earlier = Evidence(base, base.cached_analysis(), progress) if base else None
        case = Case(origin, analysis, progress, earlier)
        diagnosis = examine(case)
        if refusal and _STOP_AN_ANALYSIS.isdisjoint(one.rule for one in diagnosis.problems):
            raise refusal
        if isinstance(case.chat, LmheadError):
            raise _NotToKeepError(diagnosis)
        return Contents(asdict(diagnosis), {})

    stamps = [(one.location.stamp, one.key) for one in (origin, base) if one]
    try:
        return from_facts(origin.derived("diagnosis", _VERSION, stamps, compute).facts)
    except _NotToKeepError as carrier:
        return carrier.diagnosis
