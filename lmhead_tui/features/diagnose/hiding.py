"""Spell out a diagnosis's quotations, with the sensitive ones hidden."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

from lmhead_tui.audit.passages import shown_prose
from lmhead_tui.audit.state import AuditState
from lmhead_tui.detect.lexicon.sources import Lexicon
from lmhead_tui.features.diagnose.quoting import IsHidden, quotations, spelled
from lmhead_tui.features.diagnose.result import Diagnosis
from lmhead_tui.vocabulary.table import Vocabulary


def shown(
    diagnosis: Diagnosis, model: AuditState | None, lexicon: Lexicon, reveal: bool
) -> Diagnosis:
    """Spell out the diagnosis for display. With no `model`, the lexicon alone says what to hide."""
    is_hidden = _hider(diagnosis, model, lexicon) if not reveal else lambda token_id, text: False
    spell = partial(spelled, is_hidden=is_hidden)

    def lines(marked: tuple[str, ...]) -> tuple[str, ...]:
        """A model's own text may also hold a listed phrase, or a word that the user blurred."""
        texts = list(map(spell, marked))
        return tuple(shown_prose(model, texts) if model and not reveal else texts)

    problems = [
        replace(
            one,
            message=spell(one.message),
            remedy=spell(one.remedy),
            evidence=lines(one.evidence),
            cause=spell(one.cause),
        )
        for one in diagnosis.problems
    ]
    added = diagnosis.added and tuple(
        replace(one, text=None) if is_hidden(one.id, one.text or "") else one
        for one in diagnosis.added
    )
    run, notes = lines(diagnosis.run), lines(diagnosis.notes)
    return replace(diagnosis, problems=tuple(problems), added=added, run=run, notes=notes)


def _hider(diagnosis: Diagnosis, model: AuditState | None, lexicon: Lexicon) -> IsHidden:
    def has_row(token_id: int | None) -> bool:
        return model is not None and token_id is not None and token_id < model.rows

    texts = [t for p in diagnosis.problems for t in (p.message, p.remedy, p.cause, *p.evidence)]
    quoted = [each for text in (*texts, *diagnosis.run) for each in quotations(text)]
    quoted += [(one.id, one.text or "") for one in diagnosis.added or ()]
    sensitive = _sensitive({text for token_id, text in quoted if not has_row(token_id)}, lexicon)
    return lambda token_id, text: (
        token_id in model.sensitivity.hits if model and has_row(token_id) else text in sensitive
    )


def _sensitive(texts: Collection[str], lexicon: Lexicon) -> set[str]:
    """Return those of the texts that the lexicon lists."""
    if not (listed := list(texts)):
        return set()
    from lmhead_tui.detect.lexicon.scan import find_sensitive

    tokens = Vocabulary.from_tokens([text.encode() for text in listed], ["text"] * len(listed))
    return {listed[index] for index in find_sensitive(tokens, lexicon)}
