"""The same text gets other tokens than it does from the base's tokenizer."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import Evidence, NotApplicableError
from lmhead_tui.features.diagnose.gguf import ids_unlike_source
from lmhead_tui.features.diagnose.loaded import (
    ORDINARY_TEXTS,
    PROSE,
    UNUSUAL_TEXTS,
    Codec,
    file_codec,
    first_difference,
    sampled_words,
    users_codec,
)
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.restoring import base_steps_fix
from lmhead_tui.features.diagnose.result import Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule

NAME = "tokenizer-changed"
_TOKENS_AT_ONCE = 256
_REMEDY = "Use the base's tokenizer files and settings, with only your own tokens added."


def check(case: Case) -> Iterator[Problem]:
    if not (base := case.base):
        raise NotApplicableError("No base was given.")
    case.need_thorough()
    if gguf := case.known_settings.gguf:
        texts = *ORDINARY_TEXTS, *UNUSUAL_TEXTS, "".join(sampled_words(base.vocabulary).values())
        yield from ids_unlike_source(NAME, case, gguf, texts)
        return
    now, before = users_codec(case), users_codec(base)
    if text := next(_respelled(case, base, now, before), None):
        old, new = before.encode(text), now.encode(text)
        yield Problem(
            NAME,
            Severity.ERROR,
            "The same text gets other ids than from the base's tokenizer, and no added, retired "
            "or pruned token explains it. The model will read text that it was not trained on.",
            _REMEDY,
            fix=base_steps_fix(case),
            evidence=(
                f"Text: {quote_text(text)}",
                *first_difference({"The base": (base, old), "This model": (case, new)}),
            ),
            cause="The merges, the normalizer, the pre-tokenizer or the class has changed.",
        )
    elif (was := _around(base, before)) != (around := _around(case, now)):
        # Where the template writes BOS, sound releases differ on whether the tokenizer does too.
        opening = was[0] or around[0]
        in_template = any(chat.startswith(opening) for chat in case.conversations)
        is_moved = in_template and not (was[0] and around[0]) and was[1] == around[1]
        yield Problem(
            NAME,
            Severity.WARNING if is_moved else Severity.ERROR,
            "The tokenizer puts other special tokens around a text than the base's does.",
            _REMEDY,
            fix=None if is_moved else base_steps_fix(case),
            evidence=tuple(
                f"{label}: {quote_text('TEXT'.join(parts))}"
                for label, parts in (("The base", was), ("This model", around))
            ),
            cause="add_bos_token, add_eos_token or the post-processor has changed.",
        )


def _respelled(case: Case, base: Evidence, now: Codec, before: Codec) -> Iterator[str]:
    """Yield the texts whose tokens differ for no good reason. Moved ids have their own rule."""
    own, theirs = case.vocabulary.ids_by_bytes.keys(), base.vocabulary.ids_by_bytes.keys()
    added, gone = own - theirs, theirs - own
    added |= {one for one in _special(case) - _special(base) if not one.strip().isalpha()}
    # transformers and tokenizer.json disagree on some sound bases, and a model may follow either.
    references = [before, *filter(None, [file_codec(base)])]

    def differs(text: str) -> bool:
        new = _tokens(case, now.encode(text))
        return all(new != _tokens(base, one.encode(text)) for one in references)

    def is_explained(text: str) -> bool:
        return not added.isdisjoint(_tokens(case, now.encode(text))) or (
            not gone.isdisjoint(_tokens(base, before.encode(text)))
            # A retired token may have been only a step on the way to a longer one.
            or any(token in text.encode() for token in gone)
        )

    for group in _texts(base, is_same=now.is_like(before)):
        if differs("\n".join(group)):
            yield from (text for text in group if differs(text) and not is_explained(text))


def _texts(base: Evidence, is_same: bool) -> Iterator[list[str]]:
    """Groups of texts: a few sentences, and then, unless nothing differs, each token's own."""
    yield from ([text] for text in (*ORDINARY_TEXTS, *UNUSUAL_TEXTS, *base.conversations))
    ids = np.flatnonzero(base.vocabulary.is_kind("text", "special")).tolist()
    texts = (base.vocabulary.text_of(one) for one in ids if not is_same)
    while group := list(islice(texts, _TOKENS_AT_ONCE)):
        yield group


def _special(evidence: Evidence) -> set[bytes]:
    vocabulary = evidence.vocabulary
    return set(map(vocabulary.bytes_of, np.flatnonzero(vocabulary.is_kind("special")).tolist()))


def _tokens(evidence: Evidence, ids: list[int]) -> list[bytes]:
    tokens = evidence.vocabulary.tokens
    return [tokens[one] if one < len(tokens) else evidence.piece(one).encode() for one in ids]


def _around(evidence: Evidence, codec: Codec) -> tuple[str, str]:
    """The text of what the tokenizer puts before and after a text."""
    framed, plain = codec.frame(PROSE), codec.encode(PROSE)
    start = next((at for at in range(len(framed)) if framed[at:][: len(plain)] == plain), 0)
    before, after = framed[:start], framed[start + len(plain) :]
    return "".join(map(evidence.piece, before)), "".join(map(evidence.piece, after))


RULE = Rule(NAME, check)
