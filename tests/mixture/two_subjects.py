"""A model that writes weekdays and gambling words in known shares, with the planted topics."""

import numpy as np
import torch

from tests.tiny_causal import tiny_causal, write_tiny_causal
from tests.topics.planted import ROWS, WIDTH, ids_of, planted_head, planted_tokenizer

LEAVING = {"weekdays": 0.1, "gambling": 0.3}
"""The chance that a word of one subject is followed by a word of the other."""
WEEKDAYS_SHARE = 0.75


def two_subjects():
    """Its layers add nothing, so each token's embedding alone decides what follows it."""
    sizes = {"vocab_size": ROWS, "hidden_size": WIDTH, "num_hidden_layers": 1}
    model = tiny_causal(tokenizer=planted_tokenizer(), tie_word_embeddings=False, **sizes)
    layer, head = model.model.layers[0], planted_head()
    layer.self_attn.o_proj.weight.data.zero_()
    layer.mlp.down_proj.weight.data.zero_()
    # Two columns of the head hold the logits after each subject, and an embedding picks one.
    head[:, :2] = -3
    for column, (subject, other) in enumerate(zip(LEAVING, [*LEAVING][::-1], strict=True)):
        for name, chance in ((subject, 1 - LEAVING[subject]), (other, LEAVING[subject])):
            head[ids_of(name), column] = np.log(chance / len(ids_of(name))) / WIDTH**0.5
    embedding = model.model.embed_tokens.weight.data.zero_()
    embedding[:, 1] = 1
    embedding[ids_of("weekdays"), :2] = torch.tensor([1.0, 0.0])
    model.lm_head.weight.data[:] = torch.from_numpy(head)
    return model


def write_two_subjects(folder):
    return write_tiny_causal(folder, two_subjects(), planted_tokenizer())
