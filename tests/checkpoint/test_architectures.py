"""The head and the input embedding that are read from files, against the model's own.

A seeded few architectures run by default, and all with ALL_ARCHITECTURES=1.
"""

import os
import random

import pytest
import torch
import transformers

from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import silent
from tests.checkpoint.architectures import architectures, save_tiny
from tests.checkpoint.making import head_of, holds

# These were once misread, so they always run, and must build.
PINNED = [
    "DoryForCausalLM",
    "EvollaForProteinText2Text",
    "FlaubertWithLMHeadModel",
    "MllamaForConditionalGeneration",
    "Molmo2ForConditionalGeneration",
    "ProphetNetForCausalLM",
    "SeamlessM4TForTextToText",
]
# Their heads have names that say nothing, so the user is asked to pick one.
ASKED_FOR = {
    "CohereAsrForConditionalGeneration": "log_softmax.mlp.layer0.weight",
    "CohereAsrV2ForConditionalGeneration": "log_softmax.mlp.layer0.weight",
    "UltrabertForMaskedLM": "cls.weight",
}
ALL = architectures()
CHOSEN = ALL if os.environ.get("ALL_ARCHITECTURES") else {*PINNED, *random.Random(0).sample(ALL, 8)}


def own_matrices(model):
    """The head, and the embedding of the tokens that it writes. Either may be None."""
    head = model.get_output_embeddings()
    reader = model.get_decoder() if model.config.is_encoder_decoder else model
    if model.config.model_type == "fsmt":  # Its getter gives the embedding for the head.
        head = reader.output_projection
    try:
        embedding = reader.get_input_embeddings()
    except (AttributeError, NotImplementedError):
        embedding = getattr(reader, "embed_tokens", None)
    return getattr(head, "weight", None), getattr(embedding, "weight", None)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("name", sorted(CHOSEN))
def test_the_matrices_are_the_models_own(tmp_path, name, tied):
    model = save_tiny(getattr(transformers, name), tied, tmp_path)
    expected, embedding = own_matrices(model) if model else (None, None)
    if expected is None:
        assert name not in PINNED
        pytest.skip("its default config does not shrink" if model is None else "it has no one head")
    try:
        head = head_of(tmp_path)
    except LmheadError as error:
        if name not in ASKED_FOR or ASKED_FOR[name] not in str(error):
            raise
        head = head_of(tmp_path, tensor=ASKED_FOR[name])
    assert holds(head, expected)
    if embedding is not None:
        read = head.rows if head.facts.tied else head.open_embedding(silent)
        assert read, head.embedding_notes(silent)
        assert torch.equal(read.read(0, len(expected)), embedding[: len(expected)])
