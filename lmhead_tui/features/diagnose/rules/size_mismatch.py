"""The config promises another number of rows than is stored."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "size-mismatch"
# With any of these, the model's code works out its rows from more than vocab_size.
_OWN_SIZING = (
    "auto_map",
    "decoder_vocab_size",
    "draft_vocab_size",
    "embedding_size",
    "pad_vocab_size_multiple",
    "padded_vocab_size",
    "tgt_vocab_size",
    "vision_config",
)


def check(case: Case) -> Iterator[Problem]:
    rows, config = case.need_head().rows.shape[0], case.need_settings().config
    stated = config.vocab_size
    if not (stated and config.get("architectures")) or any(map(config.get, _OWN_SIZING)):
        return
    if {rows, case.input_rows} != {stated} and not case.origin.options.tensor:
        stored = f"the head has {rows:,} rows"
        if case.input_rows != rows:
            stored += f" and the input embedding {case.input_rows:,}"
        yield Problem(
            NAME,
            Severity.ERROR,
            f"vocab_size is {stated:,}, but {stored}, so the model will not load.",
            f"Set vocab_size to {rows} in config.json."
            if case.input_rows == rows
            else "Resize both together, with resize_token_embeddings, and save the model again.",
        )


RULE = Rule(NAME, check, stops_run=True)
