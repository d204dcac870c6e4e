"""The words that a change affects: those whose usual spelling holds a changed token.

They are the words of lmhead's built-in English texts, the vocabulary's earliest whole words (a
tokenizer numbers the frequent ones first, whatever its languages), and the words that `verify`
finds for a piece. No model is run.
"""

from collections import Counter
from collections.abc import Collection
from importlib.resources import files
from itertools import islice

import regex

from lmhead_tui.audit.state import AuditState
from lmhead_tui.cache.entry import Contents
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.verify.words import Word, words_with
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_VERSION = 2
_FROM_VOCABULARY, _NAMED = 5000, 10
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_WHOLE_WORD = regex.compile(r" [\p{L}\p{M}]{4,}| ?[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2,}")


def own_words(model: AuditState, ids: Collection[int]) -> list[Word]:
    """Give the tokens that are words themselves: text of two bytes or more, not all white space."""
    is_text, tokens = model.vocabulary.is_kind("text"), model.vocabulary.tokens
    texts = {key: tokens[key].decode(errors="ignore") for key in sorted(ids) if is_text[key]}
    return [
        Word(text, (key,))
        for key, text in texts.items()
        if text.strip() and len(text.encode()) == len(tokens[key]) > 1
    ]


def affected_words(
    model: AuditState, ids: Collection[int], progress: Progress = silent
) -> list[Word]:
    """Give the words that are spelled with any of these tokens, the most common first."""
    if not (chosen := set(ids)):
        return []
    common = [word for word in _common_words(model) if not chosen.isdisjoint(word.ids)]
    rarer = [
        word
        for key, words in words_with(model, chosen, progress).items()
        for word in words
        if word.text.strip() != model.vocabulary.text_of(key).strip()
    ]
    return list(dict.fromkeys([*common, *rarer]))


def is_hidden(model: AuditState, word: Word, reveal: bool) -> bool:
    """Say whether a word holds a sensitive token, or spells one in other pieces."""
    has_hit = not model.sensitivity.hits.keys().isdisjoint(word.ids)
    return not reveal and (has_hit or model.prose(word.text, False) != word.text)


def affected_sentences(model: AuditState, ids: Collection[int], reveal: bool) -> list[str]:
    """Count and name the words that the model loses its usual spelling of, if there are any."""
    try:
        found = affected_words(model, ids)
    except LmheadError as error:
        return [f"The words that this affects could not be found. {error}"]
    # In a polluted vocabulary the earliest whole words include spam, which nobody would miss.
    adverts = {(key,) for key, hit in model.sensitivity.hits.items() if hit.tier == "advert"}
    forms: dict[str, list[Word]] = {}
    for word in found:
        if word.ids not in adverts:
            forms.setdefault(word.text.strip().casefold(), []).append(word)
    if not forms:
        return []
    shown = [
        literal(same[0].text.strip())
        for same in forms.values()
        if not any(is_hidden(model, word, reveal) for word in same)
    ]
    counts = {"more": len(shown[_NAMED:]), "hidden as sensitive": len(forms) - len(shown)}
    named = [*shown[:_NAMED], *(f"{count:,} {label}" for label, count in counts.items() if count)]
    return [
        f"This affects {counted(len(forms), 'word')}, which the model can then only spell in other "
        f"pieces: {', '.join(named)}."
    ]


def _common_words(model: AuditState) -> list[Word]:
    def compute() -> Contents:
        if (encoder := model.origin.tokenizer().encoder) is None:
            return Contents({"words": []}, {})
        forms = _forms(model)
        encoded = encoder.encode_batch_fast(forms, add_special_tokens=False)
        pairs = zip(forms, encoded, strict=True)
        return Contents({"words": [[form, one.ids] for form, one in pairs]}, {})

    stored = model.origin.derived("common-words", _VERSION, None, compute).facts["words"]
    return [Word(text, tuple(ids)) for text, ids in stored]


def _forms(model: AuditState) -> list[str]:
    texts = (files("lmhead_tui.reading") / "builtin").iterdir()
    prose = " ".join(text.read_text("utf-8") for text in sorted(texts, key=str))
    english = [word for word, _ in Counter(_WORD.findall(prose.lower())).most_common()]
    forms = [f" {word}" for word in english]
    whole_words = filter(_WHOLE_WORD.fullmatch, model.vocabulary.texts)
    forms += islice(whole_words, _FROM_VOCABULARY)
    forms += [space + word.capitalize() for word in english for space in (" ", "")]
    return [*dict.fromkeys(forms)]


def added_tokens(model: AuditState) -> dict[int, str]:
    """Give the added tokens' texts by id, without runs of spaces, which are plain text."""
    encoder = model.origin.tokenizer().encoder
    added = encoder.get_added_tokens_decoder() if encoder else {}
    return {
        key: token.content
        for key, token in added.items()
        if key < model.rows and token.content.strip(" \t\n▁")
    }
