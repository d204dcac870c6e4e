"""The checkpoint that is to be repaired, with all that is known of it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from lmhead_tui.analysis.markers import markers_of
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.model import Model
from lmhead_tui.checkpoint.chat.settings import ChatSettings, read_chat_settings
from lmhead_tui.checkpoint.head import Head
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.checkpoint.repair_record import silenced_mask
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.checkpoint.writing.token_tensors import token_tensors
from lmhead_tui.checkpoint.writing.weights import WritableWeights, open_writable
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.prune import configs
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.texts import check_texts
from lmhead_tui.vocabulary.table import Vocabulary


@dataclass(frozen=True, eq=False)
class Subject:
    origin: Origin
    model: Model | None
    """None if the head holds NaN or Inf, and so has no analysis."""
    head: Head
    vocabulary: Vocabulary
    tokenizer_source: Source
    chat: ChatSettings
    settings: dict[str, configs.Settings]
    """config.json and generation_config.json, where they exist."""
    weights: WritableWeights | None
    token_tensors: list[StoredTensor]
    cannot_write: str | None
    """Why there are no `weights`."""

    @property
    def rows(self) -> int:
        return len(self.vocabulary)

    @cached_property
    def markers(self) -> set[int]:
        return set(markers_of(self.origin, self.vocabulary))

    @cached_property
    def named(self) -> set[int]:
        """The tokens that a config gives a role, such as padding or the start of an image."""
        ids = {i for one in self.settings.values() for i in configs.named_ids(one, self.rows)}
        for text in self.chat.named_tokens.values():
            ids.update(self.vocabulary.ids_by_bytes.get(text.encode(), ()))
        if encoder := self.origin.tokenizer().encoder:
            ids.update(encoder.encode("").ids)
        return ids

    @cached_property
    def silenced(self) -> set[int]:
        """By an earlier repair."""
        mask = silenced_mask(self.origin.location, self.head.rows, self.vocabulary)
        return set(np.flatnonzero(mask).tolist())

    @cached_property
    def unhealthy(self) -> set[int]:
        """The glitches: those that are proven, and the likely ones that are not proven fine."""
        if not (model := self.model):
            return set()
        mask = model.glitch_suspects
        return (
            set(np.flatnonzero(mask & ~self.vocabulary.is_kind("padding")).tolist()) - self.silenced
        )


def open_subject(origin: Origin, model: Model | None, progress: Progress) -> Subject:
    source, head = open_source(origin.checkpoint()), origin.head(progress)
    rows = head.rows.shape[0]
    other = origin.options.tokenizer
    try:
        weights = open_writable(source, "repair", progress)
        tensors, refusal = token_tensors(weights.tensors, head.facts.tensor, rows, "repair"), None
    except LmheadError as error:
        weights, tensors, refusal = None, [], str(error)
    settings: dict[str, configs.Settings] = {
        name: source.json(name, progress)
        for name in ("config.json", "generation_config.json")
        if name in source.names
    }
    for name, content in settings.items():
        with configs.understanding(name):
            configs.named_ids(content, rows)
    return Subject(
        origin=origin,
        model=model,
        head=head,
        vocabulary=model.vocabulary if model else origin.tokenizer(progress).vocabulary(rows)[0],
        tokenizer_source=open_source(locate(other)) if other else source,
        chat=read_chat_settings(origin.location, origin.options, progress),
        settings=settings,
        weights=weights,
        token_tensors=tensors,
        cannot_write=refusal,
    )


@cache
def ordinary_paragraphs() -> list[str]:
    """The built-in English text."""
    texts = ("".join(text.passages(1 << 20)) for text in check_texts((), silent))
    return [paragraph for text in texts for paragraph in text.split("\n\n") if paragraph.strip()]
