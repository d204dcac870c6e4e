"""Try a plan on the model, and plan again without whatever does harm."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.writing.folder import scratch_folder
from lmhead_tui.features.repair.measures import Reading, read_text, script_characters
from lmhead_tui.features.repair.plan import Plan, Withheld
from lmhead_tui.features.repair.result import BeforeAfter, RepairProof
from lmhead_tui.features.repair.rows import new_rows
from lmhead_tui.features.repair.subject import ordinary_paragraphs
from lmhead_tui.features.repair.withholding import for_harms, for_use
from lmhead_tui.features.repair.write import write_for_trial
from lmhead_tui.features.trial.chats import Chat
from lmhead_tui.features.trial.copying import copies
from lmhead_tui.features.trial.result import Harm, cost_of
from lmhead_tui.features.trial.run import Outcome, Trial, spread
from lmhead_tui.features.trial.version import Version
from lmhead_tui.features.trial.words import own_words
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.progress import Progress, labelled

_VERSION = 1
_SILENT_BELOW, _MOST_CHANGE, _NOTABLE_GROWTH = 1e-6, 1e-3, 1.001
_MOST_GLITCH_WORDS, _PASSAGES = 50, 4

Replan = Callable[[Withheld], Plan]


def tried(
    plan: Plan, replan: Replan, device: str, reveal: bool, progress: Progress
) -> tuple[Plan, RepairProof]:
    """Give the plan without the default changes that do harm, and what the model did under it.

    The findings are cached, so a plan that has been read is written without another trial.
    """
    model, latest = plan.subject.model, plan

    def compute() -> Contents:
        nonlocal latest
        trial = _RepairTrial(plan, device, reveal, progress)
        more = for_use(plan, trial.in_use)
        while True:
            latest = replan({**latest.withheld, **more}) if more else latest
            proof, harms = trial.measure(latest)
            more = for_harms(latest, harms)
            if more.keys() <= latest.withheld.keys():
                withheld = [[*key, evidence] for key, evidence in latest.withheld.items()]
                return Contents({"withheld": withheld, "proof": asdict(proof)}, {})

    origin = plan.subject.to_run
    hidden = None if reveal or not model else sorted(model.sensitivity.hits)
    steps = [asdict(step) for step in plan.steps]
    files = origin.stamps, origin.identities()
    settings = files, steps, sorted(plan.named), plan.tokenizer.notes, hidden
    facts = origin.derived("repair-trial", _VERSION, settings, compute).facts
    withheld = {(source, token_id): evidence for source, token_id, evidence in facts["withheld"]}
    return (
        latest if withheld == latest.withheld else replan(withheld),
        RepairProof.from_cache(facts["proof"]),
    )


@dataclass(frozen=True)
class _Measured:
    reading: Reading
    script_characters: int | None
    peak: float


class _RepairTrial:
    """The source as it was measured. Each plan is then written to a scratch folder and loaded."""

    def __init__(self, plan: Plan, device: str, reveal: bool, progress: Progress) -> None:
        self._device, self._progress = device, progress
        model, progress = plan.subject.model, labelled("Before", progress)
        origin = plan.subject.to_run
        before = Version(
            open_local_runner(origin, device, progress=progress), (), plan.rows.silence
        )
        rows = {token_id for change in plan.defaults for token_id in change.rows}
        # A head with NaN has no analysis to find words in, and nothing that could get worse.
        self._trial = model and Trial(model, before, rows, plan.named, reveal, progress)
        self.in_use = self._trial.in_use if self._trial else {}
        self._before = _measure(before, plan, None, progress)

    def measure(self, plan: Plan) -> tuple[RepairProof, list[Harm]]:
        """Run the model that the plan makes, and compare it with the source."""
        model, trial, progress = plan.subject.model, self._trial, labelled("After", self._progress)
        changed = {token_id for step in plan.steps for token_id in step.ids}
        words = spread(own_words(model, plan.glitches), _MOST_GLITCH_WORDS) if model else []
        with scratch_folder() as folder:
            write_for_trial(plan, new_rows(plan.subject, plan.rows, progress), folder, progress)
            options = ReadOptions(trust_remote_code=plan.subject.origin.options.trust_remote_code)
            origin = Origin(locate(str(folder)), options)
            runner = open_local_runner(origin, self._device, progress=progress)
            after = Version(runner, (), plan.rows.silence)
            outcome = trial.compare(after, changed, progress) if trial else Outcome([], [], None)
            cured = copies(after, [word.text for word in words], progress)
            measured = _measure(after, plan, self._before.reading, progress)
        failed = [word.ids[0] for word, ids in zip(words, cured, strict=True) if not ids]
        copied, chats = (trial.copied, trial.chats) if trial else ({}, [])
        counts = sum(word in copied for word in words), len(words) - len(failed)
        before, peak = self._before, measured.peak if plan.rows.silence else None
        proof = RepairProof(
            working_words=len(copied),
            glitch_words=len(words),
            copied=_change(*(count / len(words) for count in counts)) if words else None,
            not_copied=failed,
            ends_turn=_change(_stopping(chats), _stopping(outcome.chats)),
            flagged_words=outcome.flagged_words,
            silenced_peak=None if peak is None else _change(before.peak, peak),
            script_characters=_change(before.script_characters, measured.script_characters),
            bits_per_byte=BeforeAfter(
                *(_finite(m.reading.bits_per_byte) for m in (before, measured))
            ),
            probability_change=_finite(measured.reading.largest_change),
            worse=[*cost_of(outcome.harms), *_warnings(before, measured)],
        )
        return proof, outcome.harms


def _measure(
    version: Version, plan: Plan, earlier: Reading | None, progress: Progress
) -> _Measured:
    reading = read_text(version, spread(ordinary_paragraphs(), _PASSAGES), earlier, progress)
    written = None
    if plan.scripts:
        progress("Leading the model into the script", 0, 0)
        written = script_characters(version.runner, plan.scripts, plan.subject.vocabulary)
    return _Measured(reading, written, float(version.peak))


def _warnings(before: _Measured, after: _Measured) -> list[str]:
    old, new = before.reading.bits_per_byte, after.reading.bits_per_byte
    change = after.reading.largest_change
    complaints = {
        "The repaired model's logits are not finite.": not math.isfinite(new),
        f"Ordinary text takes {new:.4f} bits per byte, and took {old:.4f}.": (
            new > old * _NOTABLE_GROWTH
        ),
        f"A next-token probability moved by {change:.2g} on ordinary text.": change > _MOST_CHANGE,
        f"A silenced token still reaches a probability of {after.peak:.2g}. Ban it as well, with "
        "`lmhead export`, if it must never appear.": after.peak >= _SILENT_BELOW,
    }
    return [sentence for sentence, holds in complaints.items() if holds]


def _stopping(chats: list[Chat]) -> float | None:
    return sum(chat.reply.stopped for chat in chats) / len(chats) if chats else None


def _change(before: float | None, after: float | None) -> BeforeAfter | None:
    if before is None and after is None:
        return None
    return BeforeAfter(_finite(before), _finite(after))


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
