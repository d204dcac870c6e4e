"""The new rows of each tensor that has an entry for every token."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer

from lmhead_tui.checkpoint import roles
from lmhead_tui.checkpoint.formats.safetensors_file import DTYPES
from lmhead_tui.checkpoint.rows import Rows, TensorRows
from lmhead_tui.checkpoint.stored import StoredTensor
from lmhead_tui.checkpoint.writing.shard import EditedTensor, Part
from lmhead_tui.detect.glitch.result import Reason
from lmhead_tui.features.diagnose.changes import RowChanges
from lmhead_tui.features.repair.silent_row import silent_row
from lmhead_tui.features.repair.subject import Subject
from lmhead_tui.progress import Progress, silent

_UNUSED_ROWS = 16
_BIAS_MARGIN = 20.0
_OWN_SHARE, _STOP_SHARE = 0.75, 0.9
_MEAN_SAMPLE = 2048


@dataclass(frozen=True)
class NewRows:
    edits: dict[str, EditedTensor]
    head: dict[int, torch.Tensor]
    """The head's changed rows, as they are stored."""


def new_rows(subject: Subject, changes: RowChanges, progress: Progress) -> NewRows:
    maker, old_head = _RowMaker(subject, changes), subject.head.facts.tensor
    targets = {tensor.name: tensor for tensor in subject.token_tensors}
    targets.setdefault(changes.head, targets[old_head])
    edits, head = {}, {}
    for done, (name, tensor) in enumerate(targets.items()):
        progress("Making rows", done, len(targets))
        is_copy = tensor.shape == targets[old_head].shape and not roles.is_look_alike(name)
        rows = maker.rows_of(tensor, name == changes.head or (changes.tied and is_copy), progress)
        if rows or name != tensor.name:
            edits[name] = EditedTensor(tensor.name, subject.rows, _parts(rows, subject.rows))
        if name == changes.head:
            head = rows
    return NewRows(edits, head)


class _RowMaker:
    def __init__(self, subject: Subject, changes: RowChanges) -> None:
        self._subject, self._changes = subject, changes

    def rows_of(
        self, tensor: StoredTensor, is_head: bool, progress: Progress
    ) -> dict[int, torch.Tensor]:
        """Make one tensor's changed rows, by id."""
        changes, count, dtype = self._changes, self._subject.rows, DTYPES[tensor.dtype]
        old: Rows = tensor.open(progress)
        if old.shape[0] != count:  # A bias of the shape (1, V).
            old = TensorRows(old.read(0, old.shape[0]).reshape(count, -1))
        is_bias = old.shape[1] == 1 and dtype.is_floating_point

        def take(ids: list[int]) -> torch.Tensor:
            return old.take(torch.tensor(ids, dtype=torch.long)).float()

        broken = {i for i in changes.non_finite if not take([i]).isfinite().all()}
        quiet = broken | {i for i in changes.silence if is_head or is_bias or i >= count}
        rows = {}
        if quiet:
            if is_head:
                filler = self._silent
            elif is_bias:
                filler = take(self._trained_ids).amin(0) - _BIAS_MARGIN
            else:
                filler = take(self._trained_ids[:: 1 + count // _MEAN_SAMPLE]).mean(0)
            rows = dict.fromkeys(quiet, filler.to(dtype))
        for token_id, (sources, weights) in self._mixtures.items():
            mixed = weights @ take(sources) if dtype.is_floating_point else take(sources)[-1]
            rows[token_id] = mixed.to(dtype)
        return rows

    @cached_property
    def _trained(self) -> NDArray[np.bool_]:
        subject, changes = self._subject, self._changes
        unfit = {*subject.unhealthy, *subject.silenced, *changes.fresh, *changes.damaged}
        mask = subject.vocabulary.is_kind("text")
        mask[[token_id for token_id in unfit if token_id < subject.rows]] = False
        return mask if mask.any() else ~mask

    @cached_property
    def _trained_ids(self) -> list[int]:
        return list(np.flatnonzero(self._trained).tolist())

    @cached_property
    def _silent(self) -> torch.Tensor:
        unused: list[int] = []
        if model := self._subject.model:
            glitches = model.analysis.glitches
            like_unused = model.likely & (glitches.reason_codes & Reason.LIKE_UNUSED.value > 0)
            ids = set(np.flatnonzero(like_unused).tolist()) - self._subject.silenced
            unused = sorted(ids, key=lambda i: -glitches.scores[i])[:_UNUSED_ROWS]
        head = next(
            t for t in self._subject.token_tensors if t.name == self._subject.head.facts.tensor
        )
        return silent_row(head.open(silent), self._trained, unused)

    @cached_property
    def _mixtures(self) -> dict[int, tuple[list[int], torch.Tensor]]:
        """Each fresh row as a weighted mean of trained ones, so it is never likelier than they are.

        It is mostly its text's pieces. One more token, another for each row, tells it apart.
        """
        fresh = self._changes.fresh
        others = np.random.default_rng(0).permutation(self._trained_ids).tolist() if fresh else []
        mixtures = {}
        for place, (token_id, stop) in enumerate(sorted(fresh.items())):
            other = others[place % len(others)]
            own = [stop] if stop is not None else self._pieces(token_id) or [other]
            share = _OWN_SHARE if stop is None else _STOP_SHARE
            weights = torch.tensor([*[share / len(own)] * len(own), 1 - share])
            mixtures[token_id] = [*own, other], weights
        return mixtures

    def _pieces(self, token_id: int) -> list[int]:
        """The trained tokens that spell the words in a token's text."""
        if not (encoder := self._subject.origin.tokenizer().encoder):
            return []
        rows, vocabulary = self._subject.rows, self._subject.vocabulary
        text = vocabulary.text_of(token_id) if token_id < rows else encoder.id_to_token(token_id)
        words = re.sub(r"[\W_]+", " ", text or "").rstrip() or text or ""
        ids = self._plain_encoder.encode(words, add_special_tokens=False).ids
        return [piece for piece in ids if piece < rows and self._trained[piece]]

    @cached_property
    def _plain_encoder(self) -> Tokenizer:
        encoder = self._subject.origin.tokenizer().encoder
        assert encoder
        return Tokenizer.from_str(json.dumps(json.loads(encoder.to_str()) | {"added_tokens": []}))


def _parts(rows: Mapping[int, torch.Tensor], old_rows: int) -> list[Part]:
    stored: dict[int, bytes] = {}  # Thousands of silenced ids share one row.
    parts: list[Part] = []
    start = 0
    for token_id, row in sorted(rows.items()):
        if id(row) not in stored:
            stored[id(row)] = row.contiguous().view(torch.uint8).numpy().tobytes()
        parts += [range(start, token_id)] * (start < token_id) + [stored[id(row)]]
        start = token_id + 1
    return parts + [range(start, old_rows)] * (start < old_rows)
