"""Retire tokens in a tokenizer.json: each keeps its id, under a name that no text holds."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from lmhead_tui.checkpoint.repair_record import placeholder
from lmhead_tui.features.repair.result import Stay
from lmhead_tui.features.repair.tokenizer.bpe import without, without_orphans
from lmhead_tui.features.repair.tokenizer.isolation import isolating_pattern
from lmhead_tui.vocabulary.spelling import METASPACE

Settings = dict[str, Any]
"""A tokenizer.json, as the tokenizers library writes it."""


@dataclass(frozen=True)
class Retirement:
    settings: Settings
    retired: dict[int, str] = field(default_factory=dict)
    """Each retired id, with the piece that it had."""
    stayed: dict[int, Stay] = field(default_factory=dict)
    descendants: list[int] = field(default_factory=list)
    """The kept tokens that were merged from a retired one."""
    orphans: list[int] = field(default_factory=list)
    """The descendants that only the pre-tokenizer's rule keeps."""
    has_rule: bool = False


def retire(
    settings: Settings, ids: Collection[int], unhealthy: Collection[int], merges_only: bool
) -> Retirement:
    """Retire as many of `ids` as possible. No character is left to fall back on `unhealthy`."""
    model = settings["model"]
    pieces = _pieces(model)
    is_bpe = model["type"] == "BPE"
    marks_words = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    supported = model["type"] == "Unigram" or (is_bpe and not marks_words)
    added = {token["id"]: token["content"] for token in settings["added_tokens"]}
    id_of = {piece: token_id for token_id, piece in pieces.items()}

    def has_bytes(char: str) -> bool:
        spelled = [id_of.get(f"<0x{byte:02X}>") for byte in char.encode()]
        # An ASCII byte's piece is never trained, since its character always stands in for it.
        usable = model.get("byte_fallback") and not char.isascii() and char != METASPACE
        return bool(usable) and all(one is not None and one not in unhealthy for one in spelled)

    def obstacle(token_id: int) -> Stay | None:
        if (piece := pieces.get(token_id)) is None:
            return None
        if not supported:
            return Stay.TOKENIZER
        if model.get("byte_fallback") and len(piece) == 6 and piece.startswith("<0x"):
            return Stay.CHARACTER
        needed = piece if len(piece) == 1 else [char for char in piece if char not in id_of]
        return None if token_id in added or all(map(has_bytes, needed)) else Stay.CHARACTER

    stayed = {token_id: why for token_id in ids if (why := obstacle(token_id))}
    going = {i: pieces.get(i) or added[i] for i in sorted(ids) if i not in stayed}
    if not going:
        return Retirement(settings, stayed=stayed)
    if not is_bpe:
        return Retirement(_renamed(settings, going), going, stayed)

    ranks = {(left, right): rank for rank, (left, right) in enumerate(model["merges"])}
    new = (without_orphans if merges_only else without)(ranks, going.values())
    stayed |= {i: Stay.MERGED_FROM for i, piece in going.items() if piece not in new.retired}
    going = {i: piece for i, piece in going.items() if piece in new.retired}
    changed = _renamed(settings, going)
    changed["model"]["merges"] = new.merges
    if has_rule := bool(new.descendants) and not merges_only:
        vocab, whole = model["vocab"], model["ignore_merges"]
        pattern = isolating_pattern(new.descendants, vocab, ranks, whole)
        changed["pre_tokenizer"] = _then_isolate(settings["pre_tokenizer"], pattern)
        changed["model"]["ignore_merges"] = True
    descendants, orphans = (
        sorted(map(id_of.__getitem__, one)) for one in (new.descendants, new.orphans)
    )
    return Retirement(changed, going, stayed, descendants, orphans, has_rule)


def with_special(settings: Settings, ids: Collection[int]) -> Settings:
    """Return the settings with these tokens marked special, so that they are never split."""
    added = {token["id"]: token for token in settings["added_tokens"]}
    pieces = _pieces(settings["model"]) if ids else {}
    for token_id in ids:
        flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        plain = {"id": token_id, "content": pieces.get(token_id), **flags}
        added[token_id] = added.get(token_id, plain) | {"special": True}
    return settings | {"added_tokens": [added[token_id] for token_id in sorted(added)]}


def _pieces(model: Settings) -> dict[int, str]:
    if model["type"] == "Unigram":
        return {token_id: piece for token_id, (piece, _) in enumerate(model["vocab"])}
    return {token_id: piece for piece, token_id in model["vocab"].items()}


def _renamed(settings: Settings, retired: Mapping[int, str]) -> Settings:
    def name(token_id: int, piece: str) -> str:
        return placeholder(token_id) if token_id in retired else piece

    model = dict(settings["model"])
    if model["type"] == "Unigram":
        model["vocab"] = [
            [name(i, piece), score] for i, (piece, score) in enumerate(model["vocab"])
        ]
    else:
        model["vocab"] = {name(i, piece): i for piece, i in model["vocab"].items()}
    added = [one | {"content": name(one["id"], one["content"])} for one in settings["added_tokens"]]
    return settings | {"model": model, "added_tokens": added}


def _then_isolate(pre_tokenizer: Settings | None, pattern: str) -> Settings:
    steps = [pre_tokenizer] if pre_tokenizer else []
    if pre_tokenizer and pre_tokenizer["type"] == "Sequence":
        steps = pre_tokenizer["pretokenizers"]
    split = {
        "type": "Split",
        "pattern": {"Regex": pattern},
        "behavior": "Isolated",
        "invert": False,
    }
    return {"type": "Sequence", "pretokenizers": [*steps, split]}
