"""Decide which tensor is the head, or say why that cannot be decided."""

import difflib
import re
from dataclasses import dataclass

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.config import Config
from lmhead_tui.checkpoint.facts import MissingHeadError
from lmhead_tui.checkpoint.formats.weights import Weights
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress


@dataclass(frozen=True)
class Choice:
    tensor: StoredTensor
    reason: str
    tied: bool


def choose_head(
    weights: Weights, config: Config, base_model: str | None, progress: Progress
) -> Choice:
    """`base_model` is given for an adapter, which holds a head only if it saved one."""
    # Saving drops a tied head from its shard, and some indexes go on listing it.
    for name in roles.head_names(weights.names) if config.ties_head else ():
        weights.forget_if_absent(name, progress)
    if not roles.head_names(weights.names):
        weights.look_beyond_index(progress)
    names = weights.names
    choice = _choose(weights, config, base_model, progress)
    # Opening a shard may have shown the index to be stale.
    return choice if weights.names == names else _choose(weights, config, base_model, progress)


def choose_in_gguf(weights: Weights, progress: Progress) -> Choice:
    """GGUF fixes its tensors' names, so no other tensor is a candidate."""
    if "output.weight" in weights.names:
        return Choice(weights.tensor("output.weight", progress), "the stored head", tied=False)
    _require_all_shards(weights)
    if "token_embd.weight" not in weights.names:
        raise _no_candidate(weights.names)
    reason = "no head is stored, so llama.cpp uses the embedding"
    return Choice(weights.tensor("token_embd.weight", progress), reason, tied=True)


def choose_named(weights: Weights, config: Config, name: str, progress: Progress) -> Choice:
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


def _choose(weights: Weights, config: Config, base_model: str | None, progress: Progress) -> Choice:
    if roles.has_lora_on_head(weights.names):
        adapted = f"the head of {base_model}" if base_model else "this head"
        raise LmheadError(
            f"A LoRA changes {adapted}, so no stored matrix is the head that the model uses. "
            "Merge the adapter (merge_and_unload in PEFT), save the result, and open that."
        )
    heads = [
        name
        for name in roles.head_names(weights.names)
        if not roles.has_common_name(name) or _spans_vocabulary(name, weights, config, progress)
    ]
    if heads:
        reason = "the adapter's saved head" if base_model else "the stored head"
        return Choice(weights.tensor(_only(heads), progress), reason, tied=False)
    if base_model:
        raise _headless_adapter(weights.names, base_model)
    embeddings = roles.embedding_names(weights.names)
    _require_all_shards(weights)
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
        _only([embedding.name, *_twins_of(embedding, weights, progress)])
    said = "the config ties it to" if config.ties_head else "it is taken to be tied to"
    reason = f"no head is stored, and {said} the embedding"
    return Choice(embedding, reason, tied=True)


def _twins_of(embedding: StoredTensor, weights: Weights, progress: Progress) -> list[str]:
    """Matrices of the embedding's shape: one may be a head under a name that we do not know."""
    for name in weights.names:
        if "head" in name and not roles.is_look_alike(name):
            weights.tensor(name, progress)
    return [
        tensor.name
        for tensor in weights.seen
        if tensor.shape == embedding.shape
        and not (roles.is_embedding(tensor.name) or roles.is_look_alike(tensor.name))
    ]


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
    """False for a classifier or a projection that happens to be called `head` or `output`."""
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


def _headless_adapter(names: list[str], base_model: str) -> LmheadError:
    message = f"This is an adapter with no head of its own. Open its base model, {base_model}."
    if any(roles.embedding_names(name.split(".")) for name in names):
        message += (
            " The adapter changes the embedding, so if the base model's head is tied to that, "
            "merge the adapter (merge_and_unload in PEFT) and open the result instead."
        )
    return LmheadError(message)
