"""Flagged tokens as the arguments or request body that keep a program from generating them."""

import json
from collections.abc import Sequence

from lmhead_tui.export.rows import ExportedToken
from lmhead_tui.export.source import Source
from lmhead_tui.wording import counted, some_ids

VLLM_MOST = 1024
"""MAX_NUM_LOGIT_BIAS_TOKENS in vLLM's GPU sampler."""


def for_transformers(rows: Sequence[ExportedToken], source: Source) -> str:
    # `generate` refuses keys that it does not know. This one it takes as free text, and ignores.
    label = {"transformers_version": f"any. {source}"}
    return json.dumps({"suppress_tokens": [row.id for row in rows]} | label) + "\n"


def for_llama_cpp(rows: Sequence[ExportedToken], source: Source) -> str:
    return _request([[row.id, False] for row in rows], source)


def for_vllm(rows: Sequence[ExportedToken], source: Source) -> str:
    return _request({row.id: -100 for row in rows}, source)


def risks(rows: Sequence[ExportedToken], exact: Sequence[bytes]) -> list[str]:
    """What banning these would break besides. `exact` is every token's bytes, by id."""
    special = [row.id for row in rows if row.kind == "special"]
    pieces = [
        row.id
        for row in rows
        if row.kind == "byte" or (row.kind != "special" and len(exact[row.id]) == 1)
    ]
    return [
        f"This bans {counted(len(ids), noun)} ({some_ids(ids)}). {harm}"
        for ids, noun, harm in (
            (special, "special token", "The model may be unable to end a turn, or to stop."),
            (pieces, "byte token", "Other words and characters are spelled with those bytes."),
        )
        if ids
    ]


def _request(logit_bias: object, source: Source) -> str:
    """Both servers pass over a field that they do not know."""
    return json.dumps({"logit_bias": logit_bias, "lmhead": str(source)}) + "\n"
