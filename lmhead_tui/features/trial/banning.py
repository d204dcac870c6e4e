"""Run a model without a ban list and with it."""

from collections.abc import Collection, Sequence

from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.trial.chats import ANSWER_TOKENS, Chat
from lmhead_tui.features.trial.result import BanTrial, LeftOut, TrialAnswer, TrialPrompt, cost_of
from lmhead_tui.features.trial.run import Trial
from lmhead_tui.features.trial.version import Version
from lmhead_tui.inference.opening import open_local_runner
from lmhead_tui.progress import Progress, labelled
from lmhead_tui.wording import counted, some_ids


def run_with_bans(
    model: AuditState,
    advised: set[int],
    named: set[int],
    own: Sequence[int],
    reveal: bool,
    progress: Progress,
) -> BanTrial:
    """Leave out each `advised` token whose ban does harm, and measure the cost of the `named`."""
    runner = open_local_runner(model.origin, model.device, progress=progress)
    without, with_list = labelled("Without the list", progress), labelled("With it", progress)
    trial = Trial(model, Version(runner, own), advised, named, reveal, without)
    left_out = dict(trial.in_use)
    while True:
        banned = named | (advised - left_out.keys())
        outcome = trial.compare(Version(runner, {*banned, *own}), banned, with_list)
        harms = [harm for harm in outcome.harms if named.isdisjoint(harm.ids)]
        if not (more := {key: harm.evidence for harm in harms for key in harm.ids}):
            break
        left_out |= more

    def answer(chat: Chat) -> TrialAnswer:
        ids = chat.reply.ids
        on_list = sum(key in banned for key in ids)
        return TrialAnswer(trial.shown(ids), len(ids), chat.reply.stopped, on_list)

    samples = [
        TrialPrompt(before.question, answer(before), answer(after))
        for before, after in zip(trial.chats, outcome.chats, strict=True)
    ]
    stops, stopping = _stopping(samples, runner.stop_ids, banned)
    words = counted(len(trial.copied), "word or added token", "words and added tokens")
    tried = f"The list was tried on {counted(len(samples), 'chat')} and {words} that worked."
    return BanTrial(
        stops=stops,
        message=" ".join([tried, *["None got worse."] * (not outcome.harms), *stopping]),
        samples=samples,
        worse=cost_of(outcome.harms),
        flagged_words=outcome.flagged_words,
        left_out=[LeftOut(key, evidence) for key, evidence in sorted(left_out.items())],
    )


def _stopping(
    samples: Sequence[TrialPrompt], stop_ids: Sequence[int], banned: Collection[int]
) -> tuple[bool | None, list[str]]:
    """Whether the model still stops, and sentences that say so."""
    banned_stops = [key for key in stop_ids if key in banned]
    cause = [f"The list bans what it stops on ({some_ids(banned_stops)})."] if banned_stops else []
    if stop_ids and len(banned_stops) == len(stop_ids):
        return False, ["With this list the model cannot stop.", *cause]
    if not (stopping := [sample for sample in samples if sample.without_list.stopped]):
        never = f"Even without the list the model did not stop within {ANSWER_TOKENS} tokens."
        return None, [never] * bool(samples) + cause
    chats = f"{counted(len(stopping), 'chat')} in which it stops without the list"
    if lost := sum(not sample.with_list.stopped for sample in stopping):
        return False, [f"The model no longer stops in {lost} of the {chats}.", *cause]
    return True, [f"The model still stops in the {chats}.", *cause]
