"""Get a trainer's batches, after the collator, without changing what it will train on."""

import random
from collections.abc import Iterator, Mapping
from itertools import islice, pairwise
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from lmhead_tui.process_wide import no_warnings
from lmhead_tui.reading.examples import IGNORED_LABEL, Tokenised, tokenised

Batch = dict[str, list[Any]]
"""A batch holds just the fields that the checks read, as lists."""

_FIELDS = ("input_ids", "labels", "attention_mask", "position_ids")
_MOST_ROWS = 256
_MOST_TOKENS = 1 << 17
_MOST_SECONDS = 120


def as_lists(batch: object) -> Batch:
    """Copy the fields that the checks read. Other kinds of batch give an empty one."""
    held = batch if isinstance(batch, Mapping) else {}
    tensors = {key: held[key] for key in _FIELDS if isinstance(held.get(key), torch.Tensor)}
    return {key: one.tolist() for key, one in tensors.items() if one.ndim == 2}


def draw_batches(loader: Any, batch_size: int) -> list[Batch] | None:
    """Return batches like the loader's own, or None if reading ahead could use up the data.

    They are made in a forked worker, so no random state, counter or cache of this process moves.
    A stream may read from a socket or an open file, so only the `datasets` library's is read.
    """
    dataset, order = loader.dataset, None
    if not isinstance(dataset, IterableDataset):
        order = random.Random(0).sample(range(len(dataset)), min(_MOST_ROWS, len(dataset)))
    elif not hasattr(dataset := getattr(dataset, "dataset", dataset), "n_shards"):
        return None  # accelerate wraps a stream, to give each process its share.
    copy = DataLoader(
        dataset,
        batch_size,
        sampler=order,
        collate_fn=lambda rows: as_lists(loader.collate_fn(rows)),
        num_workers=1,
        multiprocessing_context="fork",
        timeout=_MOST_SECONDS,
        generator=torch.Generator(),
    )
    batches: list[Batch] = []
    tokens = 0
    with no_warnings():
        for batch in islice(copy, -(-_MOST_ROWS // batch_size)):
            batches.append(batch)
            if (tokens := tokens + sum(map(len, batch.get("input_ids", ())))) > _MOST_TOKENS:
                break
    return batches


def has_next_token_labels(batch: Batch) -> bool:
    """Say whether its labels are its own ids, as in supervised fine-tuning and pretraining."""
    ids, labels = batch.get("input_ids"), batch.get("labels")
    if not ids or not labels or (len(ids), len(ids[0])) != (len(labels), len(labels[0])):
        return False
    pairs = (pair for rows in zip(ids, labels, strict=True) for pair in zip(*rows, strict=True))
    return all(label in (token_id, IGNORED_LABEL) for token_id, label in pairs)


def sequences(batch: Batch, pad_id: int | None) -> Iterator[Tokenised]:
    """Yield each example of a batch. Packed ones are parted where their positions start again."""
    for row, ids in enumerate(batch["input_ids"]):
        fields = {key: rows[row] for key, rows in batch.items() if row < len(rows)}
        starts = [at for at, position in enumerate(fields.get("position_ids", ())) if not position]
        for start, stop in pairwise(sorted({0, *starts, len(ids)})):
            one = tokenised(ids[start:stop], {k: v[start:stop] for k, v in fields.items()})
            if len(one.ids) > 1 and {*one.ids} != {pad_id}:
                yield one
