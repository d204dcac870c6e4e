"""Rewrite a checkpoint's tokenizer, and check in transformers that the change holds."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from lmhead_tui.checkpoint.tokenizer.converted import GENERIC_CLASS, is_python_code
from lmhead_tui.checkpoint.writing.tokenizer import full_settings
from lmhead_tui.features.repair.result import Stay
from lmhead_tui.features.repair.subject import Subject, ordinary_paragraphs
from lmhead_tui.features.repair.tokenizer import loaded
from lmhead_tui.features.repair.tokenizer.files import CONFIG, Files, read_files, rewritten
from lmhead_tui.features.repair.tokenizer.retire import Retirement, retire, with_special
from lmhead_tui.progress import Progress
from lmhead_tui.wording import counted

_EDGE_CASES = (" one", "  two  three ", "\nfour\n\n\tfive", "6 78 9012.", "é 漢字 🙂")


@dataclass(frozen=True)
class NewTokenizer:
    retirement: Retirement
    files: Files | None = None
    """Every file of the tokenizer. None if the source's own stay as they are."""
    notes: tuple[str, ...] = ()


def rewrite_tokenizer(
    subject: Subject,
    ids: Collection[int],
    special: Collection[int],
    merges_only: bool,
    progress: Progress,
) -> NewTokenizer:
    """Retire as many of `ids` as possible, and mark `special` as special."""
    source, is_foreign = subject.tokenizer_source, bool(subject.origin.options.tokenizer)
    if not (ids or special or is_foreign):
        return NewTokenizer(Retirement({}))
    progress("Rewriting the tokenizer", 0, 0)
    encoder = subject.origin.tokenizer(progress).encoder
    old = read_files(source, progress) if subject.weights else {}
    unchanged = old if is_foreign else None
    refused = NewTokenizer(Retirement({}, stayed=dict.fromkeys(ids, Stay.TOKENIZER)), unchanged)
    if encoder is None or is_python_code(source.json(CONFIG, progress)):
        return refused
    settings = with_special(
        full_settings(encoder, source.json("tokenizer.json", progress)), special
    )
    retirement = retire(settings, ids, subject.unhealthy, merges_only)
    if not subject.weights or not (retirement.retired or special or is_foreign):
        return NewTokenizer(retirement)

    progress("Checking the tokenizer in transformers", 0, 0)
    config = subject.settings.get("config.json", {})
    files, notes = rewritten(old, retirement), []
    if _loses_its_tokenizer(old, files):
        marked = rewritten(old, Retirement(settings)) if special else unchanged
        return NewTokenizer(refused.retirement, marked)
    if not retirement.retired or not (before := loaded.load(old, config)):
        return NewTokenizer(retirement, files, tuple(_engine_notes(retirement)))
    probes = _probes(subject, retirement, before)
    if retirement.has_rule:
        if (as_loaded := loaded.as_loaded(settings, before, probes)) is not settings:
            retirement = retire(as_loaded, ids, subject.unhealthy, merges_only=False)
        files = loaded.with_generic_class(rewritten(old, retirement), before)
    after = loaded.load(files, config)
    if retirement.has_rule and not loaded.follows_rule(after, retirement.settings):
        retirement = retire(settings, ids, subject.unhealthy, merges_only=True)
        after = loaded.load(files := rewritten(old, retirement), config)
        notes.append(
            f"transformers always loads this model's tokenizer as {type(before).__name__}, which "
            "reads only its merges. So only tokens that the merges can spare are retired."
        )
    elif type(after) is not type(before):
        notes.append(
            f"The tokenizer's class becomes {GENERIC_CLASS}, since {type(before).__name__} "
            "would ignore the rule that keeps healthy tokens. Load it with AutoTokenizer."
        )
    changed = _changed_texts(before, after, probes, set(retirement.retired))
    if changed is None:
        stayed = retirement.stayed | dict.fromkeys(retirement.retired, Stay.IGNORED)
        kept = Retirement(settings, stayed=stayed)
        return NewTokenizer(kept, rewritten(old, kept) if special else unchanged)
    if changed:
        notes.append(
            f"Of {len(probes):,} test texts, {changed:,} that held no retired token now get other "
            "ids: a healthy token that was merged from a retired one is spelled in pieces there."
        )
    return NewTokenizer(retirement, files, (*notes, *_engine_notes(retirement)))


def _loses_its_tokenizer(old: Files, new: Files) -> bool:
    """Whether a file that loaders read is dropped. A tekken file also holds the chat format."""
    dropped = old.keys() - new.keys()
    return any("tokenizer.json" not in old or name.startswith("tekken") for name in dropped)


def _probes(subject: Subject, retirement: Retirement, before: Any) -> list[str]:
    touched = [
        subject.vocabulary.bytes_of(i) for i in (*retirement.retired, *retirement.descendants)
    ]
    framed = [f"{token}one{token} two\n" for token in before.all_special_tokens[:4]]
    words = [token.decode(errors="ignore") for token in touched]
    return [*ordinary_paragraphs(), *_EDGE_CASES, *framed, *filter(None, words)]


def _changed_texts(before: Any, after: Any, probes: list[str], retired: set[int]) -> int | None:
    """How many texts without a retired token changed. None if the retirement did not hold."""
    if after is None or len(after) != len(before):
        return None
    old, new = loaded.ids_of(before, probes), loaded.ids_of(after, probes)
    if not all(map(retired.isdisjoint, new)):
        return None
    return sum(a != b and retired.isdisjoint(a) for a, b in zip(old, new, strict=True))


def _engine_notes(retirement: Retirement) -> list[str]:
    if not retirement.orphans:
        return []
    return [
        f"A rule in tokenizer.json keeps {counted(len(retirement.orphans), 'healthy token')} that "
        "came from retired ones. llama.cpp and SentencePiece ignore it, and read those words in "
        "pieces. To avoid that, use --merges-only, which retires fewer tokens."
    ]
