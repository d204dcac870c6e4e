"""Diagnose a model, from the cache where that can be done."""

from collections.abc import Iterable
from dataclasses import asdict, replace

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.audit.acceptance import acceptance_of
from lmhead_tui.audit.model import Model
from lmhead_tui.audit.opening import Settings, find_origin, model_from
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.detect.lexicon.sources import load_lexicon
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.features.diagnose.examine import examine
from lmhead_tui.features.diagnose.hiding import shown
from lmhead_tui.features.diagnose.result import Diagnosis, ProblemWithReason
from lmhead_tui.features.diagnose.rules.table import RULES, checked_rules
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.literal import literal

_VERSION = 5
"""Raise it whenever a rule, a threshold or a message changes."""
_REFUSED = "diagnosis-unanalysed"


class TooBrokenError(LmheadError):
    """The head cannot be analysed, and an error in `diagnosis` says why."""

    def __init__(self, diagnosis: Diagnosis) -> None:
        super().__init__(diagnosis.refusal)
        self.diagnosis = diagnosis


def open_or_explain(
    origin: Origin,
    settings: Settings,
    against: Origin | None = None,
    progress: Progress = silent,
    reveal: bool = False,
) -> Model:
    """Open a model, or raise `TooBrokenError` if a fault of the checkpoint prevents that."""
    stored = origin.derived_slot(_REFUSED, _VERSION, _stamps(origin, against)).read()
    if stored:  # Trying the analysis again would load torch, only to fail in the same way.
        found = Diagnosis.from_cache(stored.facts)
    else:
        try:
            return model_from(origin, settings, progress)
        except LmheadError as refusal:
            found = _cached(origin, against, refusal, progress)
    raise TooBrokenError(shown(found, None, load_lexicon(settings.lexicons), reveal))


def too_broken(diagnosis: Diagnosis) -> bool:
    """Say whether an error stands that can keep a head from being analysed."""
    return any(RULES[problem.rule].stops_analysis for problem in diagnosis.errors)


def problems_of(
    model: Model, against: Origin | None = None, progress: Progress = silent, reveal: bool = False
) -> Diagnosis:
    """The diagnosis of an open model, with accepted problems still among its `problems`."""
    found = _cached(model.origin, against, model.analysis, progress)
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
    ignored = checked_rules(ignore)
    progress("Finding the model", 0, 0)
    origin, base = find_origin(name, settings), find_base(against, settings)
    try:
        model = open_or_explain(origin, settings, base, progress, reveal)
    except TooBrokenError as error:
        return error.diagnosis.without(ignored)
    diagnosis = problems_of(model, base, progress, reveal).without(ignored)
    return with_acceptances(diagnosis, model, reveal)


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
    origin: Origin, base: Origin | None, analysed: Analysis | LmheadError, progress: Progress
) -> Diagnosis:
    def compute() -> Contents:
        analysis = analysed if isinstance(analysed, Analysis) else None
        progress("Diagnosing", 0, 0)
        earlier = Evidence(base, base.cached_analysis(), progress) if base else None
        case = Case(origin, analysis, progress, earlier)
        diagnosis = examine(case)
        if isinstance(analysed, LmheadError):
            if not too_broken(diagnosis):
                raise analysed
            diagnosis = replace(diagnosis, refusal=literal(str(analysed)))
        if isinstance(case.chat, LmheadError):
            raise _NotToKeepError(diagnosis)
        return Contents(asdict(diagnosis), {})

    kind = _REFUSED if isinstance(analysed, LmheadError) else "diagnosis"
    try:
        return Diagnosis.from_cache(
            origin.derived(kind, _VERSION, _stamps(origin, base), compute).facts
        )
    except _NotToKeepError as carrier:
        return carrier.diagnosis


def _stamps(origin: Origin, base: Origin | None) -> list[tuple[str, str]]:
    return [(one.location.stamp, one.key) for one in (origin, base) if one]
