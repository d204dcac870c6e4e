"""One string has two ids."""

from collections.abc import Iterator

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.wording import counted, some_of

NAME = "duplicate-token"


def check(case: Case) -> Iterator[Problem]:
    settings = case.need_settings()
    if settings.gguf:
        yield from _in_gguf(case, settings.gguf.pieces)
    elif encoder := case.tokenizer.encoder:
        # No loader refuses these, but each text is encoded as one of its ids only.
        ids = sorted(
            listed
            for listed, text in settings.listed_tokens.items()
            if encoder.token_to_id(text) not in (listed, None)
        )
        if ids:
            texts = some_of([f"{quote_text(settings.listed_tokens[one])} ({one})" for one in ids])
            yield Problem(
                NAME,
                Severity.WARNING,
                f"tokenizer_config.json lists {texts}, but the tokenizer encodes the same text as "
                "another id. Loaders may disagree about which row to use.",
                "Load the tokenizer, check its added tokens, and save it again.",
                tuple(ids),
            )


def _in_gguf(case: Case, pieces: list[bytes]) -> Iterator[Problem]:
    groups: dict[bytes, list[int]] = {}
    if len(set(pieces)) < len(pieces):
        for token_id, piece in enumerate(pieces):
            groups.setdefault(piece, []).append(token_id)
    # llama.cpp gives each empty token a name of its own.
    if repeated := [ids for piece, ids in groups.items() if piece and len(ids) > 1]:
        examples = some_of([f"{case.name(ids[0])} again as {ids[1]}" for ids in repeated])
        yield Problem(
            NAME,
            Severity.ERROR,
            f"The vocabulary repeats {counted(len(repeated), 'string')}: {examples}. "
            "llama.cpp aborts on loading such a file.",
            "Give each repeated token a string of its own in the source tokenizer, and convert "
            "the model again.",
            tuple(sorted(one for ids in repeated for one in ids)),
        )


RULE = Rule(NAME, check)
