"""Decide which tensor is the head, or say why that cannot be decided."""

import difflib
import re
from dataclasses import dataclass

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import MissingHeadError
from lmhead_tui.checkpoint.formats.opened import Checkpoint, FixedNames
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_VECTOR = re.compile(r"norm|ln_|\.bias$", re.IGNORECASE)  # Not worth opening another shard for.


@dataclass(frozen=True)
class Choice:
    tensor: StoredTensor
    reason: str
    tied: bool


def choose_head(checkpoint: Checkpoint, progress: Progress) -> Choice:
    """Choose the stored head or, in a tied model, the embedding. Raise if that is unclear."""
    weights, config = checkpoint.weights, checkpoint.config
    if checkpoint.fixed_names:
        return _choose_fixed(weights, checkpoint.fixed_names, progress)
    # Saving drops a tied head from its shard, and some indexes go on listing it.
    for name in roles.head_names(weights.names) if config.ties_head else ():
        weights.forget_if_absent(name, progress)
    if not roles.head_names(weights.names):
        weights.look_beyond_index(progress)
    names = weights.names
    choice = _choose(weights, config, progress)
    # Opening a shard may have shown the index to be stale.
    return choice if weights.names == names else _choose(weights, config, progress)


def _choose_fixed(weights: Weights, names: FixedNames, progress: Progress) -> Choice:
    if names.head in weights.names:
        return Choice(weights.tensor(names.head, progress), "the stored head", tied=False)
    _require_all_shards(weights)
    if names.embedding not in weights.names:
        raise _no_candidate(weights.names)
    reason = "no head is stored, so llama.cpp uses the embedding"
    return Choice(weights.tensor(names.embedding, progress), reason, tied=True)


def choose_named(weights: Weights, config: Config, name: str, progress: Progress) -> Choice:
    """Choose the tensor that --tensor names, or raise an error that suggests others."""
    if name not in weights.names:
        weights.look_beyond_index(progress)
    names = weights.names
    found = next((each for each in (name, f"{name}.weight") if each in names), None)
    if found is None:
        likely = [*roles.head_names(names), *roles.embedding_names(names)]
        close = dict.fromkeys([*difflib.get_close_matches(name, names), *likely] or names[:5])
        raise LmheadError(f"There is no tensor {name}. For --tensor, try: {', '.join(close)}.")
    tied = (
        found in roles.embedding_names(names)
        and not roles.head_names(names)
        and config.ties_head is not False
    )
    return Choice(weights.tensor(found, progress), "named by --tensor", tied)


def _choose(weights: Weights, config: Config, progress: Progress) -> Choice:
    if roles.has_lora_on_head(weights.names):
        raise LmheadError(
            "A LoRA changes this head, so no stored matrix is the head that the model uses. "
            "Merge the adapter (merge_and_unload in PEFT), save the result, and open that."
        )
    heads = [
        name
        for name in roles.head_names(weights.names)
        if not roles.has_common_name(name) or _spans_vocabulary(name, weights, config, progress)
    ]
    if heads:
        return Choice(weights.tensor(_only(heads), progress), "the stored head", tied=False)
    embeddings = roles.embedding_names(weights.names)
    _require_all_shards(weights)
    if config.ties_head is False and embeddings and "score.weight" in weights.names:
        raise LmheadError(
            "This is a classifier or a reward model. It gives a score and no text, so it has no "
            f"output matrix to audit. To read its embedding, give --tensor {embeddings[0]}."
        )
    if config.ties_head is False or not embeddings:
        _refuse_unknown_heads(embeddings, weights, config, progress)
    if not embeddings:
        raise _no_candidate(weights.names)
    if config.ties_head is False:
        raise MissingHeadError(
            "The head is missing: none is stored, and the config says that it is not tied to "
            "the embedding (tie_word_embeddings is false). Use a checkpoint saved with its head, "
            f"or read the embedding with --tensor {embeddings[0]}."
        )
    embedding = weights.tensor(_only(embeddings), progress)
    if config.ties_head is None:
        _refuse_unknown_heads(embeddings, weights, config, progress)
    said = "the config ties it to" if config.ties_head else "it is taken to be tied to"
    reason = f"no head is stored, and {said} the embedding"
    return Choice(embedding, reason, tied=True)


def _refuse_unknown_heads(
    embeddings: list[str], weights: Weights, config: Config, progress: Progress
) -> None:
    """Raise if a matrix with a row for each token may be the head under an unknown name."""
    outer = [
        name for name in weights.names if not (roles.is_look_alike(name) or _VECTOR.search(name))
    ]
    shapes = [weights.tensor(name, progress).shape for name in embeddings]
    rows = {config.vocab_size, *(shape[0] for shape in shapes if shape)}
    others = [
        name
        for name in outer
        if name not in embeddings
        and not (embeddings and roles.is_embedding(name))
        and len(shape := weights.tensor(name, progress).shape) == 2
        and shape[0] in rows
        # Where a tied head is possible, only a matrix that could replace it casts doubt.
        and (config.ties_head is False or not embeddings or shape in shapes)
    ]
    if others and embeddings and config.ties_head is None:
        _only([*embeddings, *others])
    if others:
        raise LmheadError(
            "No tensor is named like a head, and these have a row for each token: "
            f"{', '.join([*others, *(f'{name} (the embedding)' for name in embeddings)])}. "
            f"Pick the head, as in --tensor {others[0]}."
        )


def _require_all_shards(weights: Weights) -> None:
    if weights.missing_files:
        raise LmheadError(
            f"The model lacks {weights.missing_files} of its shards, and the others hold no "
            "head. Download or copy the rest, or name a tensor with --tensor."
        )


def _no_candidate(names: list[str]) -> LmheadError:
    return LmheadError(
        "No tensor is named like a language model's head or token embedding. If one is the "
        f"head, name it with --tensor. The last few are: {', '.join(names[-5:]) or 'none'}."
    )


def _only(candidates: list[str]) -> str:
    if len(candidates) > 1:
        raise LmheadError(
            f"Several tensors could be the head: {', '.join(candidates)}. Pick one with --tensor."
        )
    return candidates[0]


def _spans_vocabulary(name: str, weights: Weights, config: Config, progress: Progress) -> bool:
    """Tell a real head from a classifier or a projection that is called `head` or `output`."""
    tensor = weights.tensor(name, progress)
    siblings = roles.siblings_of(name, weights.names)
    parts = [weights.tensor(siblings[part], progress) for part in siblings if "." not in part]
    if any(re.fullmatch(r"[IU]\d+", part.dtype) for part in (tensor, *parts)):
        return True  # A packed shape says nothing.
    if len(tensor.shape) < 2:
        return False
    sizes = [config.vocab_size] if config.vocab_size else []
    sizes = sizes or [
        rows
        for embedding in roles.embedding_names(weights.names)
        for rows in weights.tensor(embedding, progress).shape[:1]
    ]
    tokens = min(sizes, default=0)
    return not tokens or tokens / 2 < tensor.shape[0] < tokens * 2 or tokens in tensor.shape
