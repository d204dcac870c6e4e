"""The public Python API: the ways in, and every type that they return."""

from typing import TYPE_CHECKING

from lmhead_tui.api.audit import Audit
from lmhead_tui.api.display import make_displayable
from lmhead_tui.api.logits import fit_logits, reconstruct_tail
from lmhead_tui.api.opening import audit_tensor, diagnose, open_audit, repair
from lmhead_tui.api.results import Results
from lmhead_tui.audit.detail import VectorScore
from lmhead_tui.audit.standing import Standing
from lmhead_tui.audit.views import Neighbour, Pole, PoleToken, Script, Suggestion, Token, Vector
from lmhead_tui.detect.concentration import Concentration
from lmhead_tui.errors import LmheadError
from lmhead_tui.export.flags import Export
from lmhead_tui.features.adverts.result import Adverts, ScriptAdverts
from lmhead_tui.features.compare.lineage import Likeness
from lmhead_tui.features.compare.result import (
    ComparedHead,
    Comparison,
    DifferenceVector,
    Drift,
    MovedTheme,
    MovedToken,
    MovedTopic,
    PolePair,
    ShiftedToken,
    ShiftedTopic,
    Taught,
    TokenFate,
    TopicChanges,
    VectorFate,
    VectorPair,
)
from lmhead_tui.features.diagnose.changes import RepairStep
from lmhead_tui.features.diagnose.data_summary import DataSummary, ExampleToken, WrittenToken
from lmhead_tui.features.diagnose.result import (
    AddedToken,
    Awaits,
    Diagnosis,
    Fix,
    Problem,
    ProblemWithReason,
    RowState,
    Severity,
    Status,
    UncheckedRules,
)
from lmhead_tui.features.explain.result import ExplainedToken, Explanation, LogitPart, LogitRest
from lmhead_tui.features.importing.conflicts import ListedConflict
from lmhead_tui.features.importing.result import Imported, Unmatched
from lmhead_tui.features.logits.arrays import LogitFit, Reconstruction
from lmhead_tui.features.logits.contexts import LogitContext, PredictedToken, TrueNextToken
from lmhead_tui.features.logits.measures import ContextFit
from lmhead_tui.features.logits.result import (
    AlphaCorrelations,
    AlphaHistogram,
    LineFit,
    LogitBaseline,
    LogitFileSummary,
    MeanFit,
    NormalisedSpectrum,
    TrainingCheckpoint,
)
from lmhead_tui.features.logits.study import LogitSummary
from lmhead_tui.features.mixture.result import DomainShare, Mixture, Passage, Share, TopicShare
from lmhead_tui.features.prune.result import Cost, Costs
from lmhead_tui.features.prune.run import Pruning, StayedToken
from lmhead_tui.features.repair.result import (
    BeforeAfter,
    Repair,
    RepairProof,
    Unrepaired,
)
from lmhead_tui.features.scan.run import FileCount, FoundToken, Scan, ScannedFile
from lmhead_tui.features.topics.detail import TokenWithTopics, TopicScore
from lmhead_tui.features.topics.listing import Topic, TopicToken
from lmhead_tui.features.topics.overview import Theme
from lmhead_tui.features.trial.result import (
    BanTrial,
    FlaggedWords,
    LeftOut,
    TrialAnswer,
    TrialPrompt,
)
from lmhead_tui.features.verify.run import VerifiedToken
from lmhead_tui.review.decision import Signature
from lmhead_tui.signoff.conclusion import Conclusion, NextStep
from lmhead_tui.signoff.finding import CheckpointFinding
from lmhead_tui.signoff.findings import DecisionCounts
from lmhead_tui.signoff.gate import Check
from lmhead_tui.signoff.queue import QueueGroup
from lmhead_tui.signoff.review_state import AcceptedProblem, ReviewState
from lmhead_tui.signoff.signature import SignedState
from lmhead_tui.signoff.signing import SignOff
from lmhead_tui.signoff.summary import GlitchSummary, Summary, VcsSummary
from lmhead_tui.spectrum.curve import Curve
from lmhead_tui.spectrum.wps import WpsSummary
from lmhead_tui.version import __version__

if TYPE_CHECKING:
    from lmhead_tui.api.callback import LmheadCallback

__all__ = [
    "AcceptedProblem",
    "AddedToken",
    "Adverts",
    "AlphaCorrelations",
    "AlphaHistogram",
    "Audit",
    "Awaits",
    "BanTrial",
    "BeforeAfter",
    "Check",
    "CheckpointFinding",
    "ComparedHead",
    "Comparison",
    "Concentration",
    "Conclusion",
    "ContextFit",
    "Cost",
    "Costs",
    "Curve",
    "DataSummary",
    "DecisionCounts",
    "Diagnosis",
    "DifferenceVector",
    "DomainShare",
    "Drift",
    "ExampleToken",
    "ExplainedToken",
    "Explanation",
    "Export",
    "FileCount",
    "Fix",
    "FlaggedWords",
    "FoundToken",
    "GlitchSummary",
    "Imported",
    "LeftOut",
    "Likeness",
    "LineFit",
    "ListedConflict",
    "LmheadCallback",
    "LmheadError",
    "LogitBaseline",
    "LogitContext",
    "LogitFileSummary",
    "LogitFit",
    "LogitPart",
    "LogitRest",
    "LogitSummary",
    "MeanFit",
    "Mixture",
    "MovedTheme",
    "MovedToken",
    "MovedTopic",
    "Neighbour",
    "NextStep",
    "NormalisedSpectrum",
    "Passage",
    "Pole",
    "PolePair",
    "PoleToken",
    "PredictedToken",
    "Problem",
    "ProblemWithReason",
    "Pruning",
    "QueueGroup",
    "Reconstruction",
    "Repair",
    "RepairProof",
    "RepairStep",
    "Results",
    "ReviewState",
    "RowState",
    "Scan",
    "ScannedFile",
    "Script",
    "ScriptAdverts",
    "Severity",
    "Share",
    "ShiftedToken",
    "ShiftedTopic",
    "SignOff",
    "Signature",
    "SignedState",
    "Standing",
    "Status",
    "StayedToken",
    "Suggestion",
    "Summary",
    "Taught",
    "Theme",
    "Token",
    "TokenFate",
    "TokenWithTopics",
    "Topic",
    "TopicChanges",
    "TopicScore",
    "TopicShare",
    "TopicToken",
    "TrainingCheckpoint",
    "TrialAnswer",
    "TrialPrompt",
    "TrueNextToken",
    "UncheckedRules",
    "Unmatched",
    "Unrepaired",
    "VcsSummary",
    "Vector",
    "VectorFate",
    "VectorPair",
    "VectorScore",
    "VerifiedToken",
    "WpsSummary",
    "WrittenToken",
    "__version__",
    "audit_tensor",
    "diagnose",
    "fit_logits",
    "open_audit",
    "reconstruct_tail",
    "repair",
]

make_displayable(globals()[name] for name in __all__ if name in globals())


def __getattr__(name: str) -> object:
    """Import the callback on first use, since it needs transformers, which is slow to load."""
    if name == "LmheadCallback":
        from lmhead_tui.api.callback import LmheadCallback

        return LmheadCallback
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
