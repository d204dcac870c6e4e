"""Settle on a plan: verify the glitches, and leave out each default change that may do harm."""

from functools import partial

from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.features.repair.glitches import verify_suspects
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.planning import make_plan, not_glitches
from lmhead_tui.features.repair.request import Request
from lmhead_tui.features.repair.result import RepairProof
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.features.repair.trial import tried
from lmhead_tui.features.repair.withholding import for_doubt
from lmhead_tui.features.trial.result import UNMEASURED
from lmhead_tui.features.trial.words import affected_sentences
from lmhead_tui.progress import Progress


def settle(
    subject: Subject,
    diagnosis: Diagnosis,
    request: Request,
    device: str,
    progress: Progress,
) -> tuple[Plan, RepairProof | None]:
    """Give the plan, with what the model did under it if it could be run."""
    obstacle = _why_not_run(subject, request, device, progress)
    model, notes, proof = subject.model, [], None
    if model and not obstacle:
        flagged = model.with_verdict("flagged") if request.flagged else []
        try:
            apart = not_glitches(subject, diagnosis, request).difference(flagged)
            verify_suspects(subject, apart, progress)
        except LmheadError as error:
            notes.append(f"Its glitches could not be verified, so no more are retired. {error}")
    replan = partial(make_plan, subject, diagnosis, request, progress=progress)
    plan = replan({})
    if obstacle or not subject.weights:
        if withheld := for_doubt(plan):
            plan = replan(withheld)
        if obstacle:
            notes.append(f"No glitch was verified, and no step was tried on the model. {obstacle}")
        if plan.named:
            notes.append(UNMEASURED)
    elif plan.steps or request.run:
        plan, proof = tried(plan, replan, device, request.reveal, progress)
    if model:
        untried = set() if proof else plan.glitches & plan.rows.silence
        notes += affected_sentences(model, plan.named | untried, request.reveal)
    plan.notes += notes
    return plan, proof


def _why_not_run(subject: Subject, request: Request, device: str, progress: Progress) -> str | None:
    """Load the model, or say why it is not run."""
    try:
        request.policy.open(subject.to_run, device, progress)
    except LmheadError as error:
        if request.run:
            raise
        return str(error)
    return None
