"""The checkpoint that is to be repaired, with all that is known of it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from lmhead_tui.analysis.markers import markers_of
from lmhead_tui.analysis.origin import Origin
from lmhead_tui.audit.state import AuditState
from lmhead_tui.checkpoint.chat.settings import ChatSettings
from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.head import Head
from lmhead_tui.checkpoint.repair_record import silenced_mask
from lmhead_tui.checkpoint.source import Source, open_source
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.checkpoint.writing.token_tensors import token_tensors
from lmhead_tui.checkpoint.writing.weights import WritableWeights, open_writable
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.features.diagnose.matrices import Matrices
from lmhead_tui.features.diagnose.result import RowState
from lmhead_tui.features.prune import configs
from lmhead_tui.progress import Progress, silent
from lmhead_tui.reading.texts import check_texts
from lmhead_tui.vocabulary.table import Vocabulary


@dataclass(frozen=True, eq=False)
class Subject:
    location: Location
    """What the user asked to repair."""
    origin: Origin
    """The files that are rewritten: for an adapter its merged model, and any mended packaging."""
    model: AuditState | None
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
        """Return the number of rows in the head."""
        return len(self.vocabulary)

    @property
    def to_run(self) -> Origin:
        """The model before the repair, under the origin that keeps it loaded."""
        return self.model.origin if self.model else self.origin

    @cached_property
    def markers(self) -> set[int]:
        """Return the ids of the stop tokens and the template's markers."""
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
        """The tokens that an earlier repair silenced."""
        mask = silenced_mask(self.origin.location, self.head.rows, self.vocabulary)
        return set(np.flatnonzero(mask).tolist())

    @cached_property
    def unhealthy(self) -> set[int]:
        """The suspects: verified glitches, and untrained rows that were not verified fine."""
        if not (model := self.model):
            return set()
        mask = model.verified | (model.analysis.glitches.untrained & ~model.proven_fine)
        return (
            set(np.flatnonzero(mask & ~self.vocabulary.is_kind("padding")).tolist()) - self.silenced
        )

    @cached_property
    def matrices(self) -> Matrices:
        """The head and the input embedding, as the diagnosis measures them."""
        return Evidence(self.to_run, self.model.analysis if self.model else None, silent).matrices

    def head_states(self, ids: Collection[int]) -> dict[int, RowState]:
        """Judge whether training changed these tokens' rows in the head."""
        return self.matrices.output_judge.states(np.array(sorted(ids), np.intp)) if ids else {}


def open_subject(
    origin: Origin, model: AuditState | None, location: Location, progress: Progress
) -> Subject:
    """Open the files of a model. One that cannot be written still gets a plan."""
    source, head = open_source(origin.checkpoint()), origin.head(progress)
    rows = head.rows.shape[0]
    try:
        weights = open_writable(source, "repair", progress)
        tensors, refusal = token_tensors(weights.tensors, head.facts.tensor, rows, "repair"), None
    except LmheadError as error:
        weights, tensors, refusal = None, [], str(error)
    settings: dict[str, configs.Settings] = {
        file: origin.source.files.json(file, progress)
        for file in ("config.json", "generation_config.json")
        if file in origin.source.files.names
    }
    for file, content in settings.items():
        with configs.understanding(file):
            configs.named_ids(content, rows)
    return Subject(
        location=location,
        origin=origin,
        model=model,
        head=head,
        vocabulary=model.vocabulary if model else origin.tokenizer(progress).vocabulary(rows)[0],
        tokenizer_source=origin.source.tokenizer_files,
        chat=origin.source.settings(progress),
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
