"""A short name for a topic, from its tokens and their form. It never spells a hidden token."""

import math
from collections import Counter
from collections.abc import Callable

from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.topics.result import LEADING, Topics
from lmhead_tui.features.topics.themes import Group
from lmhead_tui.vocabulary.literal import literal, short_token
from lmhead_tui.vocabulary.scripts import NO_SCRIPT

_WORDS, _LONGEST_WORD, _ENOUGH_CHARACTERS = 3, 18, 26
_STEM = 4
_SHARED_AFFIX = 0.6
# With this share hidden, the rest of a topic is likely to be words that the lexicon lacks.
_MOSTLY_HIDDEN = 0.2


def topic_name(
    model: AuditState, topics: Topics, index: int, is_hidden: Callable[[int], bool]
) -> str:
    """Give a name that is safe to print."""
    ids = topics.members.ids_of(index, LEADING).tolist()
    hidden = [token_id for token_id in ids if is_hidden(token_id)]
    listed = [token_id for token_id in hidden if token_id in model.sensitivity.hits]
    if len(listed) >= _MOSTLY_HIDDEN * len(ids):
        return _name_by_meaning(model, listed)
    text_of, group = model.vocabulary.text_of, topics.group_of(index)
    gives_away = _spells_one_of(model, hidden)
    words: list[str] = []
    for token_id in _most_telling_first(model, ids, group):
        word = text_of(token_id).strip() or text_of(token_id)
        if token_id in hidden or gives_away(word) or any(_same_stem(word, w) for w in words):
            continue
        words.append(word)
        if len(words) == _WORDS or len(", ".join(words)) >= _ENOUGH_CHARACTERS:
            break
    name = ", ".join(map(_shortened, words)) or "hidden tokens"
    form = _form(model, ids, group)
    if not form or gives_away(form):
        return name
    return f"{literal(form)}: {name}"


def shown_words(model: AuditState, ids: list[int], is_hidden: Callable[[int], bool]) -> list[str]:
    """The tokens of text as literal words, without the hidden ones and any that spell them."""
    hidden = [token_id for token_id in ids if is_hidden(token_id)]
    gives_away, vocabulary = _spells_one_of(model, hidden), model.vocabulary
    texts = [vocabulary.text_of(key) for key in ids if vocabulary.kind_of(key) == "text"]
    return [_shortened(text.strip() or text) for text in texts if not gives_away(text)]


def _spells_one_of(model: AuditState, hidden: list[int]) -> Callable[[str], bool]:
    """A test of whether a word holds a hidden token's text, or most of it."""
    texts = (model.vocabulary.text_of(key).casefold() for key in hidden)
    secrets = [text.strip() or text for text in texts]

    def spells(word: str) -> bool:
        folded = word.casefold()
        bare = folded.strip()
        return any(one in folded or (len(bare) >= _STEM and bare in one) for one in secrets)

    return spells


def _name_by_meaning(model: AuditState, ids: list[int]) -> str:
    """The hits' commonest category and glosses, leaving out a gloss that uses a hidden word."""
    hits = [model.sensitivity.hits[token_id] for token_id in ids]
    category = Counter(hit.category for hit in hits).most_common(1)[0][0]
    glosses = Counter(hit.gloss for hit in hits if hit.category == category)
    conceal = model.sensitivity.conceal
    safe = [gloss for gloss, _ in glosses.most_common() if conceal(gloss) == gloss != category]
    meaning = ", ".join(safe[: 1 if len(", ".join(safe[:2])) > _ENOUGH_CHARACTERS else 2])
    return literal(f"{conceal(category)}: {meaning or 'hidden words'}")


def _most_telling_first(model: AuditState, ids: list[int], group: Group) -> list[int]:
    """Strong members that are common whole words. Tokenizers give common tokens low ids."""

    def cost(ranked: tuple[int, int]) -> float:
        rank, token_id = ranked
        text = model.vocabulary.text_of(token_id)
        piece = not text.startswith(" ") and group in ("subjects", "names and places", "languages")
        foreign = not text.isascii() and group != "languages"
        unreadable = model.vocabulary.kind_of(token_id) == "byte"
        return rank / 3 + math.log2(token_id + 2000) + 2 * piece + 3 * foreign + 9 * unreadable

    return [token_id for _, token_id in sorted(enumerate(ids), key=cost)]


def _same_stem(one: str, other: str) -> bool:
    length = min(len(one), len(other), _STEM) if one.isalpha() and other.isalpha() else None
    return one.casefold()[:length] == other.casefold()[:length]


def _shortened(word: str) -> str:
    return short_token(word, _LONGEST_WORD)


def _form(model: AuditState, ids: list[int], group: Group) -> str:
    """The script of a language, or the ending that most of the words share."""
    if group == "languages":
        script = Counter(map(model.analysis.forms.script_of, ids)).most_common(1)[0][0]
        return "" if script in ("Latin", NO_SCRIPT) else script
    words = {model.vocabulary.text_of(token_id).strip().casefold() for token_id in ids}
    for length in (4, 3, 2):
        endings = Counter(w[-length:] for w in sorted(words) if len(w) > length and w.isalpha())
        for ending, count in endings.most_common(1):
            if count >= max(_SHARED_AFFIX * len(words), 6):
                return f"-{ending}"
    return ""
