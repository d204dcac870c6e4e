"""A checkpoint's head and input embedding, measured as the rules ask."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from lmhead_tui.checkpoint.facts import Location
from lmhead_tui.checkpoint.head import Head
from lmhead_tui.checkpoint.repair_record import read_record, row_hash, silenced_mask, untrained_rows
from lmhead_tui.detect.glitch.unused import never_in_utf8
from lmhead_tui.features.diagnose.noise import is_noise
from lmhead_tui.features.diagnose.survey import Ids, Mask, Matrix, batches, differing_rows, survey
from lmhead_tui.features.diagnose.training import RowJudge
from lmhead_tui.features.diagnose.unused import UnusedGroup, unused_groups
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary

_QUANTISED = re.compile(r"[IT]?Q(\d)|(?:MX|NV)FP(4)|[IU](8)")
_FLOAT8_ERROR = 0.04

_PUSHED_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Matrices:
    head: Head
    location: Location
    vocabulary: Vocabulary
    appended: Mask
    in_chat: Mask
    spellings: Callable[[int], list[list[int]]]
    progress: Progress

    @cached_property
    def outputs(self) -> Matrix:
        """Return the measurements of the head."""
        return survey(self.head.rows, self._original, self.progress)

    @cached_property
    def inputs(self) -> Matrix | None:
        """Return those of the input embedding, or None if it is the head or cannot be read."""
        rows = self.head.open_embedding(self.progress)
        return survey(rows, self._original, self.progress) if rows else None

    @cached_property
    def head_is_noise(self) -> bool:
        """Return whether the head's rows look like random numbers."""
        return is_noise(self.outputs)

    @cached_property
    def embedding_is_noise(self) -> bool:
        """Return whether a separate input embedding looks like random numbers."""
        return self.inputs is not None and is_noise(self.inputs)

    @cached_property
    def quantisation(self) -> float:
        """The error of a stored row as a share of its length, which halves with each bit."""
        dtype = self.head.facts.dtype
        if match := _QUANTISED.match(dtype):
            return 1.3 / 2 ** int("".join(match.groups("")))
        return _FLOAT8_ERROR if dtype.startswith("F8") else 0

    @cached_property
    def silenced(self) -> Mask:
        """Return a mask of the rows that a repair silenced."""
        return silenced_mask(self.location, self.head.rows, self.vocabulary)

    @cached_property
    def never_seen(self) -> Mask:
        """Return a mask of the tokens that no valid UTF-8 text can hold."""
        return never_in_utf8(self.vocabulary)

    @cached_property
    def unused(self) -> list[UnusedGroup]:
        """Return the tight groups of head rows that training never used."""
        special = self.vocabulary.is_kind("special") & ~self.appended
        masks = self.never_seen, special, self.vocabulary.is_kind("padding")
        usable = self.outputs.finite & ~self.silenced
        return unused_groups(self.outputs, *(np.flatnonzero(mask & usable) for mask in masks))

    @cached_property
    def output_judge(self) -> RowJudge:
        """Return the judge of whether training changed a row of the head."""
        return self._judge(self.outputs, self.unused)

    @cached_property
    def input_judge(self) -> RowJudge | None:
        """Return the same judge for a separate input embedding, or None if there is none."""
        if not (inputs := self.inputs):
            return None
        groups = [UnusedGroup.of(inputs, group.ids) for group in self.unused]
        tight = [group for group in groups if group.is_tight(inputs)]
        return self._judge(inputs, tight)

    def _judge(self, matrix: Matrix, unused: list[UnusedGroup]) -> RowJudge:
        reserved = self.appended | self.vocabulary.is_kind("special", "padding")
        newcomers = self.appended & ~self.in_chat
        return RowJudge(matrix, unused, reserved, newcomers, self.quantisation, self.spellings)

    def pushed_down(self, ids: Ids) -> Mask:
        """Say which rows lie so far toward the unused rows that they are not sampled.

        The way is measured from the mean row and from zero, since rows start at either.
        """
        head, unused = self.outputs, self.unused[0].centre
        pushed = [np.zeros(0, np.bool_)]
        for rows in map(head.take, batches(ids)):
            ways = [(start, unused - start) for start in (head.mean, 0 * head.mean)]
            shares = [(rows - start) @ way / (way @ way) for start, way in ways]
            pushed.append(np.minimum(*shares) >= _PUSHED_SHARE)
        return np.concatenate(pushed)

    def made_by_repair(self, ids: Collection[int]) -> list[int]:
        """Return the ids whose rows a repair made up, and that no training has changed since."""
        hashes = untrained_rows(read_record(self.location))
        listed = [token_id for token_id in ids if token_id in hashes]
        rows = self.head.rows.take(torch.tensor(listed)) if listed else ()
        return [key for key, row in zip(listed, rows, strict=True) if row_hash(row) == hashes[key]]

    def unlike_embedding(self) -> Ids | None:
        """The head's rows that differ from the embedding's. None if the two cannot be compared."""
        if not self.inputs or self.inputs.rows.shape != self.head.rows.shape:
            return None
        return differing_rows(self.head.rows, self.inputs.rows, 2 * self.quantisation)

    @cached_property
    def _original(self) -> Mask:
        mask = ~(self.appended | self.vocabulary.is_kind("padding"))
        return mask if mask.any() else ~mask
