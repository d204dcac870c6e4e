"""The fixes that take a lost template or tokenizer back from the base."""

from contextlib import suppress

from lmhead_tui.checkpoint import names
from lmhead_tui.checkpoint.source import Source
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.case import Case
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.features.diagnose.file_edits import FileEdits
from lmhead_tui.features.diagnose.loaded import TOKENIZER_CONFIG, TOKENIZER_JSON
from lmhead_tui.features.diagnose.result import Fix

_TEMPLATE_FILE = "chat_template.jinja"
_STEPS = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
# What a fine-tune sets for itself in tokenizer_config.json, and that changes no text's ids.
_OWN_SETTINGS = (
    *("chat_template", "eos_token", "pad_token", "padding_side", "truncation_side"),
    "model_max_length",
)
_TOKEN_LISTS = ("added_tokens_decoder", "additional_special_tokens", "extra_special_tokens")


def base_template_fix(case: Case) -> Fix | None:
    """Return the fix that writes the base's template, if this tokenizer has all of its markers."""
    if not (base := _base_in_files(case)) or not (templates := base.known_settings.templates):
        return None
    if any(one.id is not None and case.finder.id_of(one.text) is None for one in base.markers):
        return None
    reason = "The base's chat template is back in place."
    edits = FileEdits("restore-template", reason, texts={_TEMPLATE_FILE: templates[0].source})
    return edits.as_fix("copies it from the base.")


def base_tokenizer_fix(case: Case, ids: tuple[int, ...] = ()) -> Fix | None:
    """Return the fix that puts in the base's tokenizer, if its tokens are those of these rows."""
    with suppress(LmheadError):
        base = _base_in_files(case)
        if not (base and base.head and case.head) or base.head.rows.shape != case.head.rows.shape:
            return None
        if not all(map(base.piece, ids)) or not _is_part_of(case, base):
            return None
        own, theirs = _files(case), _files(base)
        edits = FileEdits(
            "restore-tokenizer",
            "The base's tokenizer, which has a token for each of these rows, is back in place.",
            settings={TOKENIZER_CONFIG: _base_settings(case, base)},
            copies={
                name: str(theirs.whole(name, case.progress))
                for name in filter(names.is_tokenizer_part, theirs.names)
            },
            removed=list(filter(names.is_tokenizer_part, own.names)),
        )
        return edits.as_fix("copies the tokenizer from the base.", ids)
    return None


def base_steps_fix(case: Case) -> Fix | None:
    """Return the fix that makes a tokenizer split text as the base's does, and keeps its tokens."""
    if not (base := _base_in_files(case)):
        return None
    if case.vocabulary.fingerprint == base.vocabulary.fingerprint:
        return base_tokenizer_fix(case)
    own, theirs = (_files(one).json(TOKENIZER_JSON, case.progress) for one in (case, base))
    if not own or own.get("model") != theirs.get("model"):
        return None
    settings = {k: one for k, one in _base_settings(case, base).items() if k not in _TOKEN_LISTS}
    steps = {key: theirs.get(key) for key in _STEPS if own.get(key) != theirs.get(key)}
    reason = "The tokenizer splits text as the base's does again, and keeps its added tokens."
    changes = {TOKENIZER_CONFIG: settings, TOKENIZER_JSON: steps}
    edits = FileEdits("restore-tokenizer-settings", reason, settings=changes)
    return edits.as_fix("copies those settings from the base.")


def _base_in_files(case: Case) -> Evidence | None:
    base = case.base
    is_plain = base and not (base.known_settings.gguf or case.known_settings.gguf)
    return base if is_plain and not case.origin.options.tokenizer else None


def _is_part_of(case: Case, base: Evidence) -> bool:
    """Whether the base has each token of the model under the same id, so that none is lost."""
    try:
        own = case.vocabulary.tokens
    except LmheadError:
        return True
    return all(not one or one == old for one, old in zip(own, base.vocabulary.tokens, strict=True))


def _base_settings(case: Case, base: Evidence) -> dict[str, object]:
    own, theirs = (_files(one).json(TOKENIZER_CONFIG, case.progress) for one in (case, base))
    keys = (key for key in theirs | own if key not in _OWN_SETTINGS or key not in own)
    # A template in the config would not override the model's own file, and is its own fix.
    return {key: theirs.get(key) for key in keys if key != "chat_template"}


def _files(evidence: Evidence) -> Source:
    return evidence.origin.source.tokenizer_files
