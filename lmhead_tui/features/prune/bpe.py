"""A BPE tokenizer as a graph: what each token is merged from, and what is left without some."""

import copy
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from tokenizers import Tokenizer

from lmhead_tui.checkpoint.writing.tokenizer import full_settings
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune.numbering import JsonSlot, Numbering, id_slots
from lmhead_tui.vocabulary.merges import Pair, apply_merges


class Bpe:
    def __init__(self, encoder: Tokenizer, stored: Mapping[str, Any]) -> None:
        self.encoder = encoder
        self._settings = full_settings(encoder, stored)
        self._model = self._settings["model"]
        self._ids: dict[str, int] = self._model["vocab"]
        self._prefix: str = self._model["continuing_subword_prefix"] or ""
        self._ranks: dict[Pair, int] = {
            (left, right): rank for rank, (left, right) in enumerate(self._model["merges"])
        }
        self.added: set[int] = set(encoder.get_added_tokens_decoder())

    @cached_property
    def parts(self) -> dict[int, set[int]]:
        """The tokens that each merged token is directly made of."""
        return {
            token_id: {self._ids[piece] for pair in pairs for piece in pair}
            for token_id, pairs in self._merges_in_use.items()
        }

    def last_merges_first(self) -> list[int]:
        """The merged tokens, from the last that the tokenizer learned to the first."""
        merges = self._merges_in_use
        return sorted(merges, key=lambda token_id: -self._ranks[merges[token_id][0]])

    def characters(self) -> list[int]:
        """The tokens of one character that byte fallback cannot stand in for."""
        suffix = self._model["end_of_word_suffix"] or ""
        return [
            token_id
            for piece, token_id in self._ids.items()
            if len(piece.removeprefix(self._prefix).removesuffix(suffix) or piece) == 1
            and not (self._model["byte_fallback"] and self._has_bytes_of(piece))
        ]

    def named_ids(self) -> list[int]:
        """The ids that the post-processor and padding put into a text."""
        return [holder[key] for holder, key in _places(self._settings)]

    def pruned(self, numbering: Numbering) -> Tokenizer:
        """Return the tokenizer without the removed tokens, and with the rest renumbered."""
        ids = numbering.of_names(self._ids)
        merges = [pair for pair in self._ranks if ids.keys() >= {*pair, self._joined(pair)}]
        settings: dict[str, Any] = copy.deepcopy(self._settings | {"model": None})
        settings["model"] = self._model | {"vocab": ids, "merges": merges}
        settings["added_tokens"] = [
            token | {"id": numbering.new(token["id"])}
            for token in settings["added_tokens"]
            if token["id"] not in numbering.removed
        ]
        numbering.renumber(_places(settings))
        pruned = Tokenizer.from_str(json.dumps(settings))
        # The library numbers added tokens itself, whatever ids the file gives them.
        if pruned.get_vocab() != numbering.of_names(self.encoder.get_vocab()):
            raise LmheadError(
                "The tokenizer's ids have gaps or repeats that its added tokens would not keep "
                "once renumbered. Save it again with transformers, and prune that copy."
            )
        return pruned

    @cached_property
    def _merges_in_use(self) -> dict[int, list[Pair]]:
        """Tokenizers converted from SentencePiece or tiktoken list every split of a token.

        Only one of them ever happens: nothing outside a token's span has a part in making it, so
        it is made in any text as it is alone. Where that cannot be traced, all are taken to count.
        """
        listed: dict[str, list[Pair]] = {}
        for pair in self._ranks:
            listed.setdefault(self._joined(pair), []).append(pair)
        return {
            self._ids[piece]: [last] if pairs[1:] and (last := self._last_merge(piece)) else pairs
            for piece, pairs in listed.items()
        }

    def _last_merge(self, piece: str) -> Pair | None:
        """Return the merge that completes a piece, or None if no merges lead to it."""
        symbols, applied = apply_merges(piece, self._ranks)
        return applied[-1].pair if applied and symbols == [piece] else None

    def _joined(self, pair: Pair) -> str:
        return pair[0] + pair[1][len(self._prefix) :]

    def _has_bytes_of(self, piece: str) -> bool:
        return all(f"<0x{byte:02X}>" in self._ids for byte in piece.encode())


def _places(settings: dict[str, Any]) -> Iterator[JsonSlot]:
    if settings["padding"]:
        yield settings["padding"], "pad_id"
    processors = [settings["post_processor"] or {}]
    for processor in processors:
        processors += processor.get("processors", ())
        for key in processor.keys() & {"sep", "cls", "special_tokens"}:
            yield from id_slots(processor, key)
