"""Tiny models whose writing is known: one that copies text, and one that recites a fixed answer."""

from itertools import pairwise

import torch

from lmhead_tui.inference.local import LocalRunner
from tests.tiny import UNTRAINED, id_of

_LONGEST_MATCH = 60


def copy_text(monkeypatch, misread=UNTRAINED, mute=()):
    """Make every loaded model go on as its text did the last time, through its own tokenizer.

    It takes the `misread` tokens for another, and writes the `mute` ones a character at a time.
    """
    misread, mute = dict.fromkeys(map(id_of, misread), id_of(" cat")), {*map(id_of, mute)}

    def predict(runner, ids):
        text, logits = runner.decode([misread.get(i, i) for i in ids]), torch.zeros(runner.rows)
        ends = (text[-length:] for length in range(_LONGEST_MATCH, 0, -1))
        if end := next((end for end in ends if end in text[:-1]), None):
            following = text[text[:-1].rindex(end) + len(end) :]
            logits[runner.encode(following[0])[0]] = 10
            if (whole := runner.encode(following)[0]) not in mute:
                logits[whole] = 20
        return logits

    def logit_batches(runner, sequences, counts, progress=None):
        for place, (ids, count) in enumerate(zip(sequences, counts, strict=True)):
            starts = [ids[: len(ids) - back] for back in reversed(range(count))]
            yield [place], torch.stack([predict(runner, start) for start in starts])

    monkeypatch.setattr(LocalRunner, "logit_batches", logit_batches)


def reciting(ids):
    """Give an `edit` for an untied `write_source`, so that `ids` follow one another."""

    def edit(embedding, head):
        for place, (given, written) in enumerate(pairwise(ids)):
            embedding[given] = head[written] = 0
            embedding[given, place], head[written, place] = 30, 4

    return edit
