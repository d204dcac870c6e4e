"""The examples do not teach the model to stop."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.data.case import DataCase, data_rule
from lmhead_tui.features.diagnose.data.examples import Example, TrainingData, share
from lmhead_tui.features.diagnose.result import Problem, Severity

NAME = "stop-not-in-data"
_TOO_FEW = 0.1
"""With a smaller share of its examples ending in a stop, a model learns to run on."""


def check(case: DataCase) -> Iterator[Problem]:
    """Chats and completions must teach the stop. Plain text often does not, and only warns."""
    data, stops = case.data, frozenset(case.stops)
    is_plain = 2 * len(data.answers) < len(data.examples)
    judged = data.examples if is_plain else data.answers
    kept = [one for one in judged if one.keeps_stop(stops)]
    lost = [one for one in judged if not one.keeps_stop(stops)]
    too_few = len(kept) < _TOO_FEW * len(judged)
    if lost and (too_few or not is_plain):
        cause, remedy = _cause(case, data, lost)
        if is_plain:
            harm = "They look like plain text. If they are tasks, the model will not learn to stop."
        elif too_few:
            harm = "A model that is trained on them will not stop."
        else:
            harm = "The others teach the model nothing about stopping."
        yield Problem(
            NAME,
            Severity.ERROR if too_few and not is_plain else Severity.WARNING,
            f"{share(kept, judged)} keep their stop. {harm}",
            remedy,
            evidence=(f"The first without one is {lost[0].place}.",),
            cause=cause,
        )
    elif not is_plain and (bare := [one for one in judged if one.stop_is_assumed]):
        yield Problem(
            NAME,
            Severity.WARNING,
            f"{share(bare, judged)} have no stop of their own. TRL's SFTTrainer appends one, "
            "and it was counted here. transformers' Trainer does not.",
            "If your own code tokenises the examples, append tokenizer.eos_token to each.",
        )


def _cause(case: DataCase, data: TrainingData, lost: list[Example]) -> tuple[str, str]:
    """Return why most of these examples lose their stop, and what to do about it."""
    stops, pad = frozenset(case.stops), case.named_id("pad_token")
    masked = [one.ids[places[0]] for one in lost if (places := one.stop_places(stops))]
    if 2 * len(masked) >= len(lost):
        if pad in masked:
            return (
                f"{case.name(masked[0])} is both the stop and the padding token, and the labels "
                "leave out padding.",
                "Set tokenizer.pad_token to a token that nothing else uses, or use a collator "
                "that masks padding by its position, such as DataCollatorForSeq2Seq.",
            )
        return (
            f"The stop, {case.name(masked[0])}, lies outside the assistant's mask or the labels.",
            "Move it inside the template's {% generation %} block, or give it a label.",
        )
    if cut := [len(one.ids) + len(one.cut_off) for one in lost if stops & {*one.cut_off}]:
        return (
            f"The maximum length, {data.max_length:,} tokens, cuts it off.",
            f"Raise the maximum length to {max(cut):,}, or leave out the longer examples.",
        )
    longest = max(len(one.ids) for one in data.examples)
    at_limit = [one for one in lost if len(one.ids) == longest]
    if not data.max_length and 2 * len(at_limit) > len(lost):
        return (
            f"{share(at_limit, lost)} without one end at {longest:,} tokens, so a maximum length "
            "may have cut it off.",
            "Raise the maximum length, or leave out the longer examples.",
        )
    names = f" The model stops on {case.names(case.stops)}." if stops else ""
    return (
        f"No stop token follows the answers.{names}",
        "End each answer with the tokenizer's eos token, in the chat template or in the text.",
    )


RULE = data_rule(NAME, check)
