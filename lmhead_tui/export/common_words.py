"""The common words that a ban affects: those whose usual spelling holds a banned token.

They are the words of lmhead's built-in English texts, and the vocabulary's earliest whole words,
since a tokenizer numbers the frequent ones first, whatever its languages.
"""

from collections import Counter
from collections.abc import Collection
from importlib.resources import files
from itertools import islice

import regex

from lmhead_tui.audit.model import Model
from lmhead_tui.cache.entry import Contents
from lmhead_tui.errors import LmheadError
from lmhead_tui.vocabulary.literal import literal
from lmhead_tui.wording import counted

_VERSION = 1
_FROM_VOCABULARY, _NAMED = 5000, 10
_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")
_WHOLE_WORD = regex.compile(r" [\p{L}\p{M}]{4,}| ?[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{2,}")


def common_word_warnings(model: Model, banned: Collection[int], reveal: bool) -> list[str]:
    try:
        spellings = _spellings(model) if banned else []
    except LmheadError as error:
        return [f"The words that this ban affects could not be found. {error}"]
    chosen, hits = {*banned}, model.sensitivity.hits
    # In a polluted vocabulary the earliest whole words include spam, which nobody would miss.
    adverts = {key for key, hit in hits.items() if hit.tier == "advert"}
    affected = [
        (word, ids)
        for word, ids in spellings
        if not chosen.isdisjoint(ids) and not (len(ids) == 1 and ids[0] in adverts)
    ]
    if not affected:
        return []
    hidden = {
        word.casefold()
        for word, ids in affected
        if not reveal and (not hits.keys().isdisjoint(ids) or model.prose(word, False) != word)
    }
    # One form of each word is named: the first that is affected.
    forms = {word.casefold(): word for word, _ in reversed(affected)}
    words = [*dict.fromkeys(word.casefold() for word, _ in affected)]
    named = [literal(forms[word]) for word in words if word not in hidden][:_NAMED]
    rest = [f"{len(hidden):,} hidden as sensitive"] if hidden else []
    if more := len(words) - len(hidden) - len(named):
        rest.insert(0, f"{more:,} more")
    return [
        f"This affects {counted(len(words), 'common word')}, which the model can then only spell "
        f"in other pieces: {', '.join([*named, *rest])}."
    ]


def _spellings(model: Model) -> list[tuple[str, list[int]]]:
    """Each form of each word with its tokens, the most common first."""

    def compute() -> Contents:
        if (encoder := model.origin.tokenizer().encoder) is None:
            raise LmheadError("The tokenizer cannot encode text.")
        forms = _forms(model)
        encoded = encoder.encode_batch_fast(forms, add_special_tokens=False)
        pairs = zip(forms, encoded, strict=True)
        return Contents({"spellings": [[form.strip(), one.ids] for form, one in pairs]}, {})

    return list(model.origin.derived("common-words", _VERSION, None, compute).facts["spellings"])


def _forms(model: Model) -> list[str]:
    texts = (files("lmhead_tui.reading") / "builtin").iterdir()
    prose = " ".join(text.read_text("utf-8") for text in sorted(texts, key=str))
    english = [word for word, _ in Counter(_WORD.findall(prose.lower())).most_common()]
    forms = [f" {word}" for word in english]
    whole_words = filter(_WHOLE_WORD.fullmatch, model.vocabulary.texts)
    forms += islice(whole_words, _FROM_VOCABULARY)
    forms += [space + word.capitalize() for word in english for space in (" ", "")]
    return [*dict.fromkeys(forms)]
