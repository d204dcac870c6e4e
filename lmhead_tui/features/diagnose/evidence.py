"""What the rules read of one checkpoint. Each part is worked out once, when first asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.markers import Chat, Marker, MarkerFinder, read_chat, stop_ids
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.analysis.result import Analysis
from lmhead_tui.checkpoint.chat.settings import ChatSettings
from lmhead_tui.checkpoint.chat.turns import Turns
from lmhead_tui.checkpoint.facts import MissingHeadError
from lmhead_tui.checkpoint.limits import MAX_ROWS
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.pieces import without_added_tokens
from lmhead_tui.features.diagnose.quoting import quote_text, quote_token
from lmhead_tui.features.diagnose.result import Awaits
from lmhead_tui.features.diagnose.turn_ends import TurnEnd, turn_end
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary, token_text
from lmhead_tui.wording import some_of

if TYPE_CHECKING:
    from lmhead_tui.checkpoint.head import Head
    from lmhead_tui.checkpoint.tokenizer.loading import TokenizerSource
    from lmhead_tui.features.diagnose.matrices import Matrices

_MOST_PIECES = 32


class CannotCheckError(Exception):
    """A rule applies but cannot run, so the model is `unchecked`. Its text says why."""

    def __init__(self, reason: str, awaits: Awaits | None = None) -> None:
        super().__init__(reason)
        self.awaits = awaits


class NotApplicableError(CannotCheckError):
    """A rule has nothing to say of this kind of checkpoint, as of the rows of a tokenizer."""


@dataclass(frozen=True, eq=False)
class Evidence:
    origin: Origin
    analysis: Analysis | None
    """This is the head's analysis, or None if the head cannot be analysed."""
    progress: Progress

    @cached_property
    def head(self) -> "Head | None":
        """Return the head as it is stored, or None for a tokenizer alone or a missing head."""
        origin = self.origin
        if origin.options.fold_norm:
            origin = Origin(origin.location, replace(origin.options, fold_norm=False))
        try:
            return origin.head(self.progress) if origin.has_weights else None
        except MissingHeadError:
            return None

    @property
    def tokenizer(self) -> "TokenizerSource":
        """Return the checkpoint's tokenizer."""
        return self.origin.tokenizer(self.progress)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Return the vocabulary, from the analysis if there is one."""
        if self.analysis:
            return self.analysis.vocabulary
        return self.tokenizer.vocabulary(self.head.rows.shape[0] if self.head else None)[0]

    @cached_property
    def finder(self) -> MarkerFinder:
        """Return the finder of template markers in this vocabulary."""
        return MarkerFinder(self.vocabulary)

    @cached_property
    def chat(self) -> Chat | LmheadError:
        """The chat settings, or the error raised while reading them."""
        try:
            return read_chat(self.origin, self.progress)
        except LmheadError as error:
            return error

    @property
    def known_settings(self) -> ChatSettings:
        """Return the chat settings, or empty ones if they cannot be read."""
        return self.chat.settings if isinstance(self.chat, Chat) else ChatSettings()

    def need_model(self) -> None:
        """End the rule's check if only a tokenizer was given."""
        if not self.origin.has_weights:
            raise NotApplicableError("Only a tokenizer was given.")

    def need_head(self) -> "Head":
        """Return the head, or end the rule's check if there is none."""
        self.need_model()
        if not self.head:
            raise CannotCheckError("There is no head.")
        return self.head

    def need_settings(self) -> ChatSettings:
        """Return the chat settings, or end the rule's check if they cannot be read."""
        if not self.origin.source.is_whole:
            raise CannotCheckError("A head in memory comes with no config or chat template.")
        if not isinstance(self.chat, Chat):
            raise CannotCheckError("The settings cannot be read.")
        return self.chat.settings

    def need_template(self) -> None:
        """End the check if the template fails. Call it last, so that other findings are kept."""
        self.need_settings()
        if isinstance(self.chat, Chat) and self.chat.fault:
            raise CannotCheckError("The chat template cannot be rendered.")

    @property
    def _turns(self) -> list[Turns]:
        """Return the sample chat as each working template renders it."""
        return [turns for _, turns in self.chat.rendered] if isinstance(self.chat, Chat) else []

    @property
    def conversations(self) -> list[str]:
        """Return the texts of the sample chats, from each template that renders."""
        return [text for turns in self._turns for text in turns.texts]

    @cached_property
    def turn_ends(self) -> list[TurnEnd]:
        """Return how each working template ends an assistant's turn."""
        return [turn_end(turns, self.finder) for turns in self._turns]

    @cached_property
    def markers(self) -> list[Marker]:
        """Return the markers that the templates write in a plain conversation."""
        frame = "\n".join(text for turns in self._turns for text in turns.frame)
        return list(dict.fromkeys(self.finder.find(frame)))

    @property
    def turn_end_ids(self) -> list[int | None]:
        """Return the id of each marker that ends a turn, or None where it is no one token."""
        return [end.marker.id for end in self.turn_ends if end.marker]

    @cached_property
    def stops(self) -> list[int]:
        """The rows on which some engine stops, or that end a turn."""
        ids = dict.fromkeys([*self.turn_end_ids, *stop_ids(self.known_settings, self.finder)])
        return [one for one in ids if one is not None and one < len(self.vocabulary)]

    @cached_property
    def chat_ids(self) -> list[int]:
        """Return the ids of the stop tokens and the template's markers."""
        return sorted({*self.stops, *(one.id for one in self.markers if one.id is not None)})

    def named_id(self, name: str) -> int | None:
        """The row of the tokenizer's pad_token or the like."""
        return self.finder.id_of(self.known_settings.named_tokens.get(name, ""))

    @cached_property
    def appended(self) -> NDArray[np.bool_]:
        """A mask of the tokens that were put after the tokenizer's own vocabulary."""
        mask, gguf = np.zeros(len(self.vocabulary), np.bool_), self.known_settings.gguf
        if not gguf and (encoder := self.tokenizer.encoder):
            added = [one for one in encoder.get_added_tokens_decoder() if one < len(mask)]
            mask[[one for one in added if encoder.model.id_to_token(one) is None]] = True
            return mask
        if gguf:
            plain = np.fromiter(map(gguf.is_plain, range(len(mask))), np.bool_)
        else:
            plain = ~self.vocabulary.is_kind("special", "padding")
        plain &= ~self.vocabulary.is_kind("padding")
        mask[np.flatnonzero(plain).max(initial=-1) + 1 :] = True
        return mask & ~self.vocabulary.is_kind("padding", "byte")

    @cached_property
    def matrices(self) -> "Matrices":
        """Return the measurements of the head and the input embedding. This loads torch."""
        head = self.need_head()
        from lmhead_tui.features.diagnose.matrices import Matrices

        in_chat = np.isin(np.arange(len(self.vocabulary)), self.chat_ids)
        location, vocabulary = self.origin.location, self.vocabulary
        return Matrices(
            head, location, vocabulary, self.appended, in_chat, self._spellings, self.progress
        )

    def _spellings(self, token_id: int) -> list[list[int]]:
        """An added token's text, as it is and after a space, in the tokenizer's own tokens."""
        if not (self.appended[token_id] and (encoder := self.tokenizer.encoder)):
            return []
        text, rows = self.vocabulary.text_of(token_id), len(self.vocabulary)
        found = (without_added_tokens(encoder, one) for one in (text, f" {text}"))
        return [ids for ids in found if 1 < len(ids) <= _MOST_PIECES and max(ids) < rows]

    def need_embedding(self) -> None:
        """End the rule's check if a separate input embedding is stored but cannot be read."""
        head = self.need_head()
        if not self.matrices.inputs and head.embedding_shape(self.progress):
            raise CannotCheckError("The input embedding cannot be read beside the head.")

    def need_trained_head(self) -> "Matrices":
        """Return the matrices, or end the rule's check if the head is noise."""
        if self.matrices.head_is_noise:
            raise NotApplicableError("The head has no trained rows to compare with.")
        return self.matrices

    def name(self, token_id: int) -> str:
        """Name a token for a message, as in "<|im_end|> (2)"."""
        if token_id < len(self.vocabulary):
            text = self.vocabulary.text_of(token_id)
            return f"{quote_token(token_id, text)} ({token_id})" if text else f"row {token_id}"
        piece = self.piece(token_id)
        return f"{quote_text(piece)} ({token_id})" if piece else f"id {token_id}"

    def piece(self, token_id: int) -> str:
        """A token's text, even past the head's last row. Empty if there is no such token."""
        if token_id < len(self.vocabulary):
            return self.vocabulary.text_of(token_id)
        beyond, place = self._beyond_head, token_id - len(self.vocabulary)
        return token_text(beyond[place] or b"") if place < len(beyond) else ""

    @cached_property
    def _beyond_head(self) -> Sequence[bytes | None]:
        count = min(self.tokenizer.count_ids(), MAX_ROWS)
        rows = len(self.vocabulary)
        return self.tokenizer.list_tokens(count).tokens[rows:] if count > rows else []

    @cached_property
    def input_rows(self) -> int:
        """Return how many ids the model can read, which is its embedding's number of rows."""
        head = self.need_head()
        return (head.embedding_shape(self.progress) or head.rows.shape)[0]

    @cached_property
    def ids_without_row(self) -> list[int]:
        """Return the ids of the tokens that lie past the input embedding's last row.

        The head is not the limit: some models read tokens that they cannot write, as for images.
        """
        count = len(self.vocabulary) + len(self._beyond_head)
        return [one for one in range(self.input_rows, count) if self.piece(one)]

    def names(self, ids: Sequence[int]) -> str:
        """Name the first few of these tokens for a message, and count the rest."""
        return some_of([self.name(one) if place < 5 else "" for place, one in enumerate(ids)])
