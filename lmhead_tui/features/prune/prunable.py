"""A checkpoint that can be pruned. Opening one refuses every other kind, before any long work."""

import re
from dataclasses import dataclass

import numpy as np
from tokenizers import models

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.checkpoint.tokenizer.converted import is_python_code
from lmhead_tui.checkpoint.writing.token_tensors import token_tensors
from lmhead_tui.checkpoint.writing.weights import WritableWeights, open_writable
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune import configs
from lmhead_tui.features.prune.bpe import Bpe
from lmhead_tui.features.prune.result import Reason
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary

_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_MODEL_SETTINGS = re.compile(r"(?!adapter_|tokenizer_)(\w+_)?config\.json")


@dataclass(frozen=True, eq=False)
class Prunable:
    weights: WritableWeights
    tokenizer_source: Source
    token_tensors: list[StoredTensor]
    settings: dict[str, configs.Settings]
    """The model's and the tokenizer's JSON files, by name."""
    bpe: Bpe
    protected: dict[int, Reason]

    @property
    def config(self) -> Config:
        """Return the model's config.json."""
        return Config(self.settings.get("config.json", {}))


def protected_tokens(bpe: Bpe, vocabulary: Vocabulary, named: list[int]) -> dict[int, Reason]:
    """The tokens that no order removes, each with its weightiest reason. Configs name `named`."""
    one_byte = np.diff(vocabulary.offsets) == 1
    weightiest_last: dict[Reason, list[int]] = {
        "added": list(bpe.added),
        "config": [*named, *bpe.named_ids()],
        "character": bpe.characters(),
        "byte": np.flatnonzero(one_byte | vocabulary.is_kind("byte")).tolist(),
        "special": np.flatnonzero(vocabulary.is_kind("special")).tolist(),
    }
    return {token_id: reason for reason, ids in weightiest_last.items() for token_id in ids}


def open_prunable(
    origin: Origin, head: str, vocabulary: Vocabulary, progress: Progress
) -> Prunable:
    """Open a checkpoint for pruning, or refuse it. `head` is the name of the head's tensor."""
    source, rows = open_source(origin.checkpoint()), len(vocabulary)
    other = origin.options.tokenizer
    tokenizer_source = open_source(locate(other)) if other else source
    weights = open_writable(source, "prune", progress)
    settings = {
        name: source.json(name, progress)
        for name in source.names
        if _MODEL_SETTINGS.fullmatch(name)
    } | {
        name: tokenizer_source.json(name, progress)
        for name in _TOKENIZER_SETTINGS
        if name in tokenizer_source.names
    }
    bpe = _bpe(origin, tokenizer_source, settings.get("tokenizer_config.json", {}), progress)
    tensors = token_tensors(weights.tensors, head, rows, "prune")
    named = []
    for name, content in settings.items():
        with configs.understanding(name):
            named += configs.named_ids(content, rows)
    protected = protected_tokens(bpe, vocabulary, named)
    prunable = Prunable(weights, tokenizer_source, tensors, settings, bpe, protected)
    if (size := prunable.config.vocab_size) not in (None, rows):
        raise LmheadError(
            f"{source.describe('config.json')} gives a vocab_size of {size:,}, and the head has "
            f"{rows:,} rows. Correct the config, or open the folder that it belongs to."
        )
    for name, content in settings.items():
        configs.check_renumberable(name, content, rows)
    return prunable


def _bpe(origin: Origin, source: Source, config: configs.Settings, progress: Progress) -> Bpe:
    progress("Reading the tokenizer", 0, 0)
    encoder = origin.tokenizer(progress).encoder
    if encoder is None or is_python_code(config):
        kind = "is Python code, which reads files that lmhead cannot rewrite"
    elif not isinstance(encoder.model, models.BPE):
        kind = f"is {type(encoder.model).__name__}"
    else:
        return Bpe(encoder, source.json("tokenizer.json", progress))
    raise LmheadError(
        f"Only BPE tokenizers can be pruned, and that of {source.label} {kind}. "
        "Ban tokens with `lmhead export` instead."
    )
