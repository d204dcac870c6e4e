"""Turn passages into text in which hidden words are blurred, however the model spelled them."""

from collections.abc import Sequence

import regex

from lmhead_tui.audit.model import Model
from lmhead_tui.detect.lexicon.scan import find_sensitive
from lmhead_tui.vocabulary.literal import BLUR
from lmhead_tui.vocabulary.table import Vocabulary

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}\p{Cf}]+")
_LONGEST_PHRASE = 3


def plain_text(model: Model, ids: Sequence[int]) -> str:
    """Give the text of the ids, with nothing hidden."""
    return b"".join(map(model.vocabulary.bytes_of, ids)).decode(errors="replace")


def shown_texts(model: Model, passages: Sequence[Sequence[int]]) -> list[str]:
    """Give each passage's text, without the words that hold a hidden token or that are listed.

    Most of the lexicon's words are no single token, so each word and short phrase is looked up as
    if it were one.
    """
    texts = [plain_text(model, ids) for ids in passages]
    words = [[match.span() for match in _WORD.finditer(text)] for text in texts]
    blurred = [_hidden_spans(model, ids) for ids in passages]
    for count in range(1, _LONGEST_PHRASE + 1):
        phrases = [
            (place, (first[0], last[1]))
            for place, spans in enumerate(words)
            for first, last in zip(spans, spans[count - 1 :], strict=False)
            if count == 1 or not _touches((first[0], last[1]), blurred[place])
        ]
        spelled = [f" {texts[place][start:stop]}".encode() for place, (start, stop) in phrases]
        for at in _listed(model, spelled):
            blurred[phrases[at][0]].append(phrases[at][1])
    return list(map(model.sensitivity.conceal, map(_with_blurs, texts, words, blurred)))


def _listed(model: Model, spelled: list[bytes]) -> list[int]:
    """Give the places of the spellings that the lexicon lists, unless the user unblurred them."""
    if not spelled:
        return []
    unblurred = {
        model.vocabulary.bytes_of(key) for key in model.listed.keys() - model.sensitivity.hits
    }
    hits = find_sensitive(Vocabulary.from_tokens(spelled, ["text"] * len(spelled)), model.lexicon)
    return [at for at in hits if spelled[at] not in unblurred]


def _hidden_spans(model: Model, ids: Sequence[int]) -> list[tuple[int, int]]:
    """Give where the hidden tokens stand in the text, in characters."""
    starts = [len(plain_text(model, ids[:at])) for at in range(len(ids) + 1)]
    return [
        (
            starts[at] + model.vocabulary.bytes_of(key).startswith(b" "),
            max(starts[at + 1], starts[at] + 1),
        )
        for at, key in enumerate(ids)
        if model.is_hidden(key)
    ]


def _touches(span: tuple[int, int], others: Sequence[tuple[int, int]]) -> bool:
    return any(start < span[1] and span[0] < stop for start, stop in others)


def _with_blurs(text: str, words: list[tuple[int, int]], spans: list[tuple[int, int]]) -> str:
    """Blur the spans, and the rest of any word that one of them touches."""
    parts, done = list[str](), 0
    for start, stop in sorted([*spans, *(word for word in words if _touches(word, spans))]):
        if start > done or not parts:
            parts += [text[done:start], BLUR]
        done = max(done, stop)
    return "".join([*parts, text[done:]])
