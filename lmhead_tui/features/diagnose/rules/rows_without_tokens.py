"""Rows that training has shaped have no token, since the tokenizer is not the one trained with."""

from collections.abc import Iterator

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.restoring import base_tokenizer_fix
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.tokenless import tokenless_rows
from lmhead_tui.wording import counted, some_ids

NAME = "rows-without-tokens"
# Such a model has rows for image, audio or time codes, which no text spells.
_OTHER_MODALITIES = ("vision_config", "audio_config", "vq_config", "codec_config", "num_mel_bins")


def check(case: Case) -> Iterator[Problem]:
    if not (ids := tokenless_rows(case).learned):
        return
    config, evidence = case.known_settings.config, list[str]()
    if case.base and (known := [one for one in ids if case.base.piece(one)]):
        evidence.append(f"In the base they are {case.base.names(known)}")
    is_usual = not evidence and any(map(config.get, _OTHER_MODALITIES))
    highest = int(np.flatnonzero(~case.vocabulary.is_kind("padding")).max())
    yield Problem(
        NAME,
        Severity.WARNING if is_usual else Severity.ERROR,
        f"No token belongs to {counted(len(ids), 'learned row')} ({some_ids(ids)}). The model "
        "can write these ids, which decode to nothing, and no text encodes to them.",
        "Restore the tokenizer of the training run, which has these tokens. Do not silence or "
        "cut off the rows: that destroys what they learned.",
        tuple(ids),
        base_tokenizer_fix(case, tuple(ids)),
        (f"The tokenizer's last id is {highest}, of {len(case.vocabulary):,} rows.", *evidence),
        "Tokens were added for training, and the merge or the export saved an older tokenizer.",
    )


RULE = Rule(NAME, check)
