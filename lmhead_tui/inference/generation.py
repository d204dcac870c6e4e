"""Greedy generation, by transformers' own loop, which knows every architecture's cache."""

import copy
from collections.abc import Callable, Collection, Sequence

import torch
from transformers import GenerationConfig

from lmhead_tui.inference.network import Network

_GREEDY = {
    "do_sample": False,
    "num_beams": 1,
    "num_return_sequences": 1,
    "return_dict_in_generate": False,
    "use_cache": True,
    "forced_eos_token_id": None,  # It would end an answer that the model does not.
    "stop_strings": None,
    "max_time": None,
}


def greedy(
    network: Network,
    prompts: Sequence[list[int]],
    most: int,
    suppress: Collection[int],
    own_settings: bool,
    on_step: Callable[[], None],
) -> list[list[int]]:
    """Give each prompt's continuation. What follows a stop id is padding."""
    model, width = network.model, max(map(len, prompts))
    ids = torch.tensor([prompt[:1] * (width - len(prompt)) + prompt for prompt in prompts])
    mask = torch.arange(width) >= width - torch.tensor(list(map(len, prompts)))[:, None]
    own = model.generation_config
    settings = copy.deepcopy(own) if own_settings else GenerationConfig()
    vars(settings).update(_GREEDY, eos_token_id=own.eos_token_id, pad_token_id=prompts[0][0])
    settings.suppress_tokens = [*(settings.suppress_tokens or ()), *suppress] or None

    def step(_: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        on_step()
        return scores

    # `generate` fills in whatever a config that it is given leaves unset from the model's own.
    model.generation_config = settings
    try:
        output = model.generate(
            ids.to(network.device),
            attention_mask=mask.long().to(network.device),
            max_new_tokens=most,
            logits_processor=[step],
        )
    finally:
        model.generation_config = own
    return list(output[:, width:].tolist())
