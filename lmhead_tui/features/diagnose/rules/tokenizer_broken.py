"""The tokenizer does not load, or text does not survive it."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.chat.faults import readable
from lmhead_tui.checkpoint.facts import UnreachableError
from lmhead_tui.checkpoint.tokenizer.converted import GENERIC_CLASS, has_code
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import CannotCheckError
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.features.diagnose.fit import transformers_config
from lmhead_tui.features.diagnose.gguf import tokenizer_fields
from lmhead_tui.features.diagnose.loaded import (
    ORDINARY_TEXTS,
    PROSE,
    TOKENIZER_CONFIG,
    TOKENIZER_JSON,
    UNUSUAL_TEXTS,
    Codec,
    TokenizerLoadError,
    continues_text,
    file_codec,
    first_difference,
    is_loaded_by_transformers,
    loaded_tokenizer,
    sampled_words,
    users_codec,
)
from lmhead_tui.features.diagnose.quoting import quote_text
from lmhead_tui.features.diagnose.restoring import base_tokenizer_fix
from lmhead_tui.features.diagnose.result import Fix, Problem, Severity
from lmhead_tui.features.diagnose.rule import Rule
from lmhead_tui.features.diagnose.stripped import stripped_tokens
from lmhead_tui.process_wide import quiet_transformers
from lmhead_tui.wording import counted

NAME = "tokenizer-broken"
_ITS_OWN = "Use the tokenizer that the model was trained with."
_NO_SPACES = str.maketrans("", "", " \n")
_MOST_ADDED, _FEWEST_WORDS = 1000, 100
# Shares of whole-word tokens that their own text does not give. Released tokenizers have almost
# none, and vocabularies that were extended without their merges have up to a tenth or so.
_SOME_SPLIT, _MANY_SPLIT = 0.05, 0.25


def check(case: Case) -> Iterator[Problem]:
    if gguf := case.known_settings.gguf:
        yield from tokenizer_fields(NAME, gguf)
    elif problem := _unloadable(case):
        yield problem
        return
    case.need_thorough()
    yield from _stripped(case)
    codec = users_codec(case)
    losses = list(_losses(case, codec))
    clash = _clash(case, codec) if is_loaded_by_transformers(case) else None
    # A class that overrules a sound file is the cause of any loss.
    yield from [clash] if clash and clash.is_error else [*losses, *filter(None, [clash])]
    if not (losses or (clash and clash.is_error)):
        yield from _added_tokens(case, codec)
        if case.origin.has_weights:
            yield from _made_up_tokens(case, codec)
            yield from _framing(case, codec)


def _unloadable(case: Case) -> Problem | None:
    if not is_loaded_by_transformers(case):
        return None
    files, cause = case.origin.source.tokenizer_files, "A copy or a save left files out or cut off."
    try:
        case.origin.tokenizer(case.progress)
        case.need_thorough()
        loaded_tokenizer(case)
    except UnreachableError:
        raise
    except LmheadError as error:
        if isinstance(error, TokenizerLoadError):
            cause = "A file of the tokenizer is damaged, or names a class that does not fit it."
            try:
                transformers_config(case)  # AutoTokenizer reads it too.
            except LmheadError:
                raise CannotCheckError("The config cannot be read.") from error
        elif case.origin.options.tokenizer or has_code(files, case.progress):
            raise
        is_there = any(map(names.is_vocabulary, files.names))
        return Problem(
            NAME,
            Severity.ERROR,
            "The tokenizer does not load." if is_there else "No tokenizer lies beside the weights.",
            f"{_ITS_OWN} Copy its files here, or name it with --tokenizer.",
            fix=base_tokenizer_fix(case),
            evidence=(quote_text(str(error).replace(files.describe(""), "")),) * is_there,
            cause=cause,
        )
    return None


def _stripped(case: Case) -> Iterator[Problem]:
    if ids := stripped_tokens(case):
        # Such a token is also cut out of longer words, so a short one spoils most text.
        is_common = any(case.piece(one) in text for one in ids for text in ORDINARY_TEXTS)
        if is_common and is_loaded_by_transformers(case):  # Its config may overrule the file.
            is_common = not loaded_tokenizer(case).added_tokens_decoder.keys().isdisjoint(ids)
        yield Problem(
            NAME,
            Severity.ERROR if is_common else Severity.WARNING,
            f"Answers can hold {case.names(ids)}, but such a token is marked special, so engines "
            "drop it from replies.",
            "Mark each as not special (USER_DEFINED in a GGUF file), or have the engine keep "
            "special tokens (skip_special_tokens=False).",
            cause="Words, or tags for reasoning or tool calls, were added as special tokens.",
        )


def _losses(case: Case, codec: Codec) -> Iterator[Problem]:
    if changed := _changed_texts(case, codec):
        text = changed[0]
        yield Problem(
            NAME,
            Severity.ERROR,
            "Text comes back changed from being encoded and decoded.",
            _ITS_OWN,
            evidence=(
                f"Given: {quote_text(readable(text))}",
                f"Back: {quote_text(readable(codec.round_trip(text)))}",
            ),
            cause="The normalizer, the pre-tokenizer or the decoder does not fit the vocabulary.",
        )
        return
    words = sampled_words(case.vocabulary) if _uses_merges(case) else {}
    split = sorted(words.keys() - set(codec.encode("".join(words.values()))))
    if (share := len(split) / max(len(words), _FEWEST_WORDS)) > _SOME_SPLIT:
        yield Problem(
            NAME,
            Severity.ERROR if share > _MANY_SPLIT else Severity.WARNING,
            f"Of the words that have a token of their own, {share:.0%} are encoded in pieces "
            "instead. The model seldom saw them spelled that way.",
            _ITS_OWN,
            evidence=(f"Split: {case.names(split)}",),
            cause="Merges are missing or out of order, or text is normalised or split differently.",
        )


def _changed_texts(case: Case, codec: Codec) -> list[str]:
    """A tokenizer with a token for every byte must give back any text, and others only words."""
    vocabulary = case.vocabulary
    single = set(
        map(vocabulary.bytes_of, np.flatnonzero(np.diff(vocabulary.offsets) == 1).tolist())
    )
    has_bytes = all(bytes([byte]) in single for byte in range(0x80, 0xC0))
    is_cased = has_bytes and case.finder.id_of(" The") is not None

    def comparable(text: str) -> str:
        # Sound tokenizers compose accents, and some fold runs of spaces or add one at the start.
        text = re.sub(r"[^\S\n]+", " ", unicodedata.normalize("NFKC", text)).strip()
        return text if is_cased else text.casefold()

    if has_bytes:
        texts = [*ORDINARY_TEXTS, UNUSUAL_TEXTS[1]]
    else:  # It may be for another script, or for proteins.
        texts = [PROSE] if case.finder.id_of(" the") is not None else []
    changed = [text for text in texts if comparable(codec.round_trip(text)) != comparable(text)]
    # A vocabulary that learned accented letters whole was not trained on text that parts them.
    if has_bytes and case.finder.id_of("é") is not None and "é" not in codec.round_trip("café"):
        changed.append("café")
    # A marker may swallow the spaces beside it, and the piece after it may gain one.
    return changed + [
        chat
        for chat in (case.conversations if has_bytes else ())
        if comparable(codec.round_trip(chat)).translate(_NO_SPACES)
        != comparable(chat).translate(_NO_SPACES)
    ]


def _uses_merges(case: Case) -> bool:
    """Whether the tokenizer is BPE. Other kinds may prefer pieces to a whole word."""
    encoder = case.tokenizer.encoder
    return bool(encoder) and type(encoder and encoder.model).__name__ == "BPE"


def _clash(case: Case, codec: Codec) -> Problem | None:
    """transformers' classes rebuild most steps, so they can give other ids than the file does."""
    files, loaded = case.origin.source.tokenizer_files, loaded_tokenizer(case)
    if TOKENIZER_JSON not in files.names or not (own := file_codec(case)):
        return None
    name, is_avoided = type(loaded).__name__, False
    if not (differing := _differing(case, own, codec)) and (
        declared := _declared_class(case, loaded)
    ):
        name, codec, is_avoided = type(declared).__name__, Codec.of_transformers(declared), True
        differing = _differing(case, own, codec)
    if not differing:
        return None
    text, is_ordinary = differing[0]
    is_sound = own.round_trip(PROSE) == PROSE and not any(_losses(case, own))
    is_sound &= set(own.encode(PROSE)).isdisjoint(stripped_tokens(case))
    is_grave = is_sound and is_ordinary
    outcome = "This version of transformers avoids that class, but others use it." * is_avoided
    return Problem(
        NAME,
        Severity.ERROR if is_grave and not is_avoided else Severity.WARNING,
        f"transformers' {name} gives other ids than {TOKENIZER_JSON} does for "
        f"{'ordinary' if is_ordinary else 'some unusual'} text, so engines will "
        f"disagree. {outcome}".strip(),
        f"If the model was trained with {TOKENIZER_JSON}, set tokenizer_class to {GENERIC_CLASS} "
        f"in {TOKENIZER_CONFIG}.",
        fix=_generic_class_fix(case, loaded) if is_grave else None,
        evidence=first_difference(
            {TOKENIZER_JSON: (case, own.encode(text)), name: (case, codec.encode(text))}
        ),
        cause="The class, or a setting of it, replaces the file's steps with its own.",
    )


def _differing(case: Case, first: Codec, second: Codec) -> list[tuple[str, bool]]:
    """The texts that get other ids, each with whether it is ordinary. Those come first."""
    # Markers alone are ordinary. Classes differ on the space that follows one in a whole chat.
    markers = [] if case.known_settings.splits_special_tokens else case.chat_ids
    chats = case.conversations if markers else []
    ordinary = (
        *ORDINARY_TEXTS,
        "".join(case.piece(one) for one in markers if case.vocabulary.added[one]),
    )
    texts = dict.fromkeys(ordinary, True) | dict.fromkeys((*UNUSUAL_TEXTS, *chats), False)
    return [pair for pair in texts.items() if first.encode(pair[0]) != second.encode(pair[0])]


def _declared_class(case: Case, loaded: Any) -> Any:
    """The tokenizer under the class that its config names, where AutoTokenizer chose another."""
    import transformers

    files = case.origin.source.tokenizer_files
    name = str(files.json(TOKENIZER_CONFIG, case.progress).get("tokenizer_class"))
    with suppress(Exception), quiet_transformers():  # Whatever fails, AutoTokenizer avoided it.
        kind = getattr(transformers, name.replace("TokenizerFast", "Tokenizer"))
        if issubclass(kind, transformers.TokenizersBackend) and kind is not type(loaded):
            return kind.from_pretrained(files.folder)
    return None


def _generic_class_fix(case: Case, loaded: Any) -> Fix:
    # The old class may have supplied these by default.
    named = {
        key: text
        for key, text in loaded.special_tokens_map.items()
        if isinstance(text, str) and case.finder.id_of(text) is not None
    }
    settings = named | {"tokenizer_class": GENERIC_CLASS, "add_prefix_space": None}
    reason = f"transformers now takes {TOKENIZER_JSON} as it is."
    edits = FileEdits("set-tokenizer-class", reason, settings={TOKENIZER_CONFIG: settings})
    return edits.as_fix("sets it.")


def _added_tokens(case: Case, codec: Codec) -> Iterator[Problem]:
    """Report added tokens whose text comes back changed. Markers have a rule of their own."""
    vocabulary = case.vocabulary
    if case.known_settings.splits_special_tokens:
        return
    if codec.backend:  # Some classes leave tokens out of the text on purpose, as Whisper's does.
        codec = Codec.of_file(codec.backend)
    added = np.flatnonzero(vocabulary.added & vocabulary.is_kind("text", "special")).tolist()
    texts = {one: vocabulary.text_of(one) for one in added[-_MOST_ADDED:]}
    lost = [
        one
        for one, text in texts.items()
        if text.strip() and one not in case.chat_ids and text.strip() not in codec.round_trip(text)
    ]
    if lost:
        back = quote_text(codec.round_trip(texts[lost[0]]))
        yield Problem(
            NAME,
            Severity.WARNING,
            f"The text of {counted(len(lost), 'added token')} comes back changed from being "
            f"encoded and decoded: {case.names(lost)}.",
            "Add such a token with normalized=False, or spell it in the vocabulary's own alphabet.",
            evidence=(f"{case.name(lost[0])} comes back as {back}",),
            cause="The normalizer or the decoder also rewrites added tokens.",
        )


def _made_up_tokens(case: Case, codec: Codec) -> Iterator[Problem]:
    """transformers gives a new id to a special token that the config names and the files lack."""
    for role in ("bos_token", "eos_token", "pad_token"):
        text = case.known_settings.named_tokens.get(role, "")
        if (ids := codec.encode(text)) and _has_no_row(case, ids[-1]):
            yield Problem(
                NAME,
                Severity.ERROR,
                f"The {role} is {quote_text(text)}, which the vocabulary lacks. transformers gives "
                f"it id {ids[-1]}, past the last row, so any text that holds it crashes the model.",
                f"Set {role} to one of the model's own tokens in {TOKENIZER_CONFIG}.",
                cause="The setting was copied from a model of another family.",
            )


def _has_no_row(case: Case, token_id: int) -> bool:
    """Whether an id lacks a row and is not in the tokenizer's file, which has its own rule."""
    return token_id >= case.input_rows and token_id not in case.ids_without_row


def _framing(case: Case, codec: Codec) -> Iterator[Problem]:
    """What the tokenizer puts around a text must have rows, and must not end a prompt."""
    framed, plain = codec.frame(PROSE), codec.encode(PROSE)
    if past := [one for one in framed if _has_no_row(case, one)]:
        severity = Severity.ERROR
        message = f"The tokenizer adds id {past[0]} to every text, and the model has no such row."
    elif continues_text(case) and framed[-1:] != plain[-1:] and framed[-1] in case.stops:
        # A chat is encoded without these tokens, so only a plain prompt suffers.
        severity = Severity.WARNING if case.known_settings.templates else Severity.ERROR
        message = (
            f"The tokenizer ends every text with {case.name(framed[-1])}, so the model takes a "
            "plain prompt for a finished text, and starts another."
        )
    else:
        return
    remedy = f"Set add_eos_token to false in {TOKENIZER_CONFIG}, and check its tokenizer_class."
    cause = "A setting for training, or another family's class, was saved with the tokenizer."
    yield Problem(NAME, severity, message, remedy, cause=cause)


RULE = Rule(NAME, check, stops_analysis=True)
