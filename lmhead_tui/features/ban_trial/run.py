"""Run a model with and without a ban list."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from lmhead_tui.audit.model import Model
from lmhead_tui.features.ban_trial.prompts import Prompt, trial_prompts
from lmhead_tui.features.ban_trial.result import BanTrial, TrialAnswer, TrialPrompt
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.literal import BLUR
from lmhead_tui.vocabulary.table import token_text
from lmhead_tui.wording import counted, some_ids

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_ANSWER_TOKENS, _BAIT_TOKENS = 48, 6
_GRACE = 3
"""With the list, an answer may be this many times as long before it counts as not stopping."""


def try_bans(
    model: Model, banned: Sequence[int], reveal: bool = False, progress: Progress = silent
) -> BanTrial:
    """Greedy, with `banned` as transformers' `suppress_tokens`. It needs a causal model."""
    progress("Loading torch", 0, 0)
    from lmhead_tui.inference.loading import load_model

    network = load_model(model.origin, model.device, progress=progress)
    eos = network.generation_config.eos_token_id
    stop_ids = [
        key for key in (eos if isinstance(eos, list) else [eos]) if key in range(model.rows)
    ]
    prompts, samples = trial_prompts(model, banned, stop_ids, progress), []

    def generated(prompt: Prompt, most: int, suppressed: Sequence[int]) -> TrialAnswer:
        ids = _generate(network, prompt.ids, most, suppressed)
        stopped = bool(ids) and ids[-1] in stop_ids
        return TrialAnswer(
            _text(model, ids, reveal), len(ids), stopped, sum(k in banned for k in ids)
        )

    for done, prompt in enumerate(prompts):
        progress("Generating with and without the list", done, len(prompts))
        most = _ANSWER_TOKENS if prompt.should_stop else _BAIT_TOKENS
        without = generated(prompt, most, ())
        with_list = generated(prompt, most * _GRACE if without.stopped else most, banned)
        samples.append(TrialPrompt(_text(model, prompt.shown, reveal), without, with_list))
    answers = [sample for sample, one in zip(samples, prompts, strict=True) if one.should_stop]
    return BanTrial(*_verdict(answers, stop_ids, banned), samples)


def _generate(
    network: "PreTrainedModel", prompt: list[int], most: int, suppressed: Sequence[int]
) -> list[int]:
    import torch

    from lmhead_tui.inference.loading import quietly

    ids = torch.tensor([prompt], device=network.device)
    options = {"suppress_tokens": list(suppressed)} if suppressed else {}
    with quietly(), torch.inference_mode():
        output = network.generate(  # type: ignore[operator]
            ids,
            attention_mask=torch.ones_like(ids),
            max_new_tokens=most,
            do_sample=False,
            num_beams=1,
            num_return_sequences=1,
            return_dict_in_generate=False,
            forced_eos_token_id=None,  # It would end an answer that the model does not.
            stop_strings=None,
            **options,
        )
    return list(output[0, len(prompt) :].tolist())


def _text(model: Model, ids: Sequence[int], reveal: bool) -> str:
    hidden = () if reveal else model.sensitivity.hits
    pieces = [BLUR.encode() if key in hidden else model.vocabulary.bytes_of(key) for key in ids]
    # A banned word is often spelled in other pieces, none of which is sensitive alone.
    return model.prose(token_text(b"".join(pieces)), reveal) or ""


def _verdict(
    answers: Sequence[TrialPrompt], stop_ids: Sequence[int], banned: Collection[int]
) -> tuple[bool | None, str]:
    banned_stops = [key for key in stop_ids if key in banned]
    cause = f" The list bans what it stops on ({some_ids(banned_stops)})." if banned_stops else ""
    stopping = [sample for sample in answers if sample.without_list.stopped]
    if not stopping:
        if stop_ids and len(banned_stops) == len(stop_ids):
            return False, f"With this list the model cannot stop.{cause}"
        return None, (
            f"The model did not stop within {_ANSWER_TOKENS} tokens even without the list, so "
            f"this shows nothing about stopping.{cause} `lmhead diagnose` checks its stop tokens."
        )
    prompts = f"{counted(len(stopping), 'prompt')} on which it stops without the list"
    if lost := sum(not sample.with_list.stopped for sample in stopping):
        return (
            False,
            f"With this list the model no longer stops, on {lost} of the {prompts}.{cause}",
        )
    return True, f"The model still stops on the {prompts}.{cause}"
