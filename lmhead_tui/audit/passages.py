"""Turn passages into text in which hidden words are blurred, however the model spelled them."""

import codecs
from collections.abc import Sequence
from itertools import groupby

import regex

from lmhead_tui.audit.state import AuditState
from lmhead_tui.vocabulary.literal import BLUR
from lmhead_tui.vocabulary.table import Vocabulary

_WORD = regex.compile(r"[\p{L}\p{M}\p{N}\p{Cf}]+")
_LONGEST_PHRASE = 3

Span = tuple[int, int]


def plain_text(model: AuditState, ids: Sequence[int]) -> str:
    """Give the text of the ids, with nothing hidden."""
    return b"".join(map(model.vocabulary.bytes_of, ids)).decode(errors="replace")


def shown_texts(model: AuditState, passages: Sequence[Sequence[int]]) -> list[str]:
    """Give each passage's text, without the words that hold a hidden token or that are listed."""
    texts = [plain_text(model, ids) for ids in passages]
    return _shown(model, texts, [_hidden_tokens(model, ids) for ids in passages])


def shown_prose(model: AuditState, texts: Sequence[str]) -> list[str]:
    """Blur the hidden and listed words in texts whose tokens are not known."""
    return _shown(model, texts, [[] for _ in texts])


def hidden_places(model: AuditState, ids: Sequence[int]) -> set[int]:
    """Give the places of the tokens that spell any part of a word which is blurred."""
    (spans,) = _blurred_spans(model, [plain_text(model, ids)], [_hidden_tokens(model, ids)])
    return {at for at, span in enumerate(_token_spans(model, ids)) if _touches(span, spans)}


def _hidden_tokens(model: AuditState, ids: Sequence[int]) -> list[Span]:
    spans = zip(ids, _token_spans(model, ids), strict=True)
    return [span for key, span in spans if model.is_hidden(key)]


def _shown(model: AuditState, texts: Sequence[str], hidden: list[list[Span]]) -> list[str]:
    blurred = _blurred_spans(model, texts, hidden)
    return list(map(model.sensitivity.conceal, map(_with_blurs, texts, blurred)))


def _blurred_spans(
    model: AuditState, texts: Sequence[str], hidden: list[list[Span]]
) -> list[list[Span]]:
    """Add the listed words to each text's `hidden` spans, and the rest of any word they touch.

    Most of the lexicon's words are no single token, so each word and short phrase is looked up as
    if it were one.
    """
    words = [[match.span() for match in _WORD.finditer(text)] for text in texts]
    phrases = [
        (place, count, (first[0], last[1]))
        for count in range(1, _LONGEST_PHRASE + 1)
        for place, spans in enumerate(words)
        for first, last in zip(spans, spans[count - 1 :], strict=False)
    ]
    spelled = [f" {texts[place][start:stop]}".encode() for place, _, (start, stop) in phrases]
    listed = [phrases[at] for at in _listed(model, spelled)]
    blurred = [[*spans] for spans in hidden]
    for _, same_length in groupby(listed, key=lambda phrase: phrase[1]):
        # A phrase that is listed only for a word in it would blur that word's neighbours too.
        fresh = [
            (place, span)
            for place, count, span in same_length
            if count == 1 or not _touches(span, blurred[place])
        ]
        for place, span in fresh:
            blurred[place].append(span)
    return [
        [*spans, *(word for word in own if _touches(word, spans))]
        for spans, own in zip(blurred, words, strict=True)
    ]


def _listed(model: AuditState, spelled: list[bytes]) -> list[int]:
    """Give the places of the spellings that the lexicon lists, unless the user unblurred them."""
    if not spelled:
        return []
    from lmhead_tui.detect.lexicon.scan import find_sensitive

    unblurred = {
        model.vocabulary.bytes_of(key) for key in model.listed.keys() - model.sensitivity.hits
    }
    hits = find_sensitive(Vocabulary.from_tokens(spelled, ["text"] * len(spelled)), model.lexicon)
    return [at for at in hits if spelled[at] not in unblurred]


def _token_spans(model: AuditState, ids: Sequence[int]) -> list[Span]:
    """Give where each token stands in the text, in characters and without a leading space."""
    decoder, spans, done = codecs.getincrementaldecoder("utf-8")("replace"), [], 0
    for token in map(model.vocabulary.bytes_of, ids):
        start, done = done, done + len(decoder.decode(token))
        spans.append((start + token.startswith(b" "), max(done, start + 1)))
    return spans


def _touches(span: Span, others: Sequence[Span]) -> bool:
    return any(start < span[1] and span[0] < stop for start, stop in others)


def _with_blurs(text: str, spans: list[Span]) -> str:
    parts, done = list[str](), 0
    for start, stop in sorted(spans):
        if start > done or not parts:
            parts += [text[done:start], BLUR]
        done = max(done, stop)
    return "".join([*parts, text[done:]])
