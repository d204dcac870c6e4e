"""Measure the source and then the written model, each loaded as its users would load it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, TokenizersBackend

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.checkpoint.facts import ReadOptions
from lmhead_tui.checkpoint.locate import locate
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.repair.plan import Plan
from lmhead_tui.features.repair.proof.copying import copied
from lmhead_tui.features.repair.proof.measures import (
    Reading,
    ends_turn,
    read_text,
    script_characters,
)
from lmhead_tui.features.repair.proof.runner import Runner
from lmhead_tui.features.repair.result import BeforeAfter, RepairProof
from lmhead_tui.features.repair.script import character_pattern
from lmhead_tui.features.repair.subject import ordinary_paragraphs
from lmhead_tui.inference.framing import read_framing
from lmhead_tui.inference.loading import load_model, quietly
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.table import Vocabulary

SILENT_BELOW, MOST_CHANGE = 1e-6, 1e-3
_MOST_WORDS, _PASSAGES, _OPENINGS = 100, 16, 5
_NOTABLE_GROWTH = 1.001


@dataclass(frozen=True)
class _Measured:
    copied: list[bool]
    ends_turn: float | None
    script_characters: int | None
    reading: Reading
    peak: float


def prove_repair(plan: Plan, folder: Path, device: str, progress: Progress) -> RepairProof:
    subject = plan.subject
    words = glitch_words(subject.vocabulary, plan.glitches)
    words = {token_id: words[token_id] for token_id in _spread(list(words), _MOST_WORDS)}
    framing = read_framing(subject.origin, progress)
    passages = _spread(ordinary_paragraphs(), _PASSAGES)

    def measure(origin: Origin, label: str, earlier: Reading | None) -> _Measured:
        def staged(stage: str, done: int = 0, total: int = 0) -> None:
            progress(f"{label}: {stage[0].lower()}{stage[1:]}", done, total)

        model = load_model(origin, device, progress=staged)
        runner = Runner(
            model, _tokenizer(origin, folder if earlier else None, plan), plan.rows.silence
        )
        reading = read_text(runner, passages, earlier, staged)
        copies = copied(runner, list(words.values()), staged)
        staged("Chatting")
        ended, written = ends_turn(runner, framing), None
        if plan.scripts:
            staged("Asking for the script")
            written = script_characters(runner, framing, plan.scripts, _openings(plan))
        return _Measured(copies, ended, written, reading, float(runner.peak))

    # One model at a time is in memory.
    before = measure(subject.origin, "Before", None)
    options = ReadOptions(trust_remote_code=subject.origin.options.trust_remote_code)
    after = measure(Origin(locate(str(folder)), options), "After", before.reading)
    return _compared(before, after, list(words), bool(plan.rows.silence))


def glitch_words(vocabulary: Vocabulary, ids: Collection[int]) -> dict[int, str]:
    """The glitches that are text of two or more bytes, and not just white space."""
    is_text = vocabulary.is_kind("text")
    texts = {i: vocabulary.text_of(i) for i in sorted(ids) if is_text[i]}
    return {i: text for i, text in texts.items() if len(text.encode()) > 1 and text.strip()}


def _tokenizer(origin: Origin, written: Path | None, plan: Plan) -> Any:
    folder = written or plan.subject.tokenizer_source.folder
    trusted = origin.options.trust_remote_code
    try:
        with quietly():
            if origin.options.tokenizer and (encoder := origin.tokenizer().encoder):
                return TokenizersBackend(tokenizer_object=encoder)
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=trusted)
    except Exception as error:  # A tokenizer class can raise anything, and may quote a token.
        raise LmheadError(
            f"transformers cannot load the tokenizer ({type(error).__name__}), so the repair "
            "cannot be proven. Check that its files are complete, or leave out --prove."
        ) from error


def _openings(plan: Plan) -> list[str]:
    """Runs of the scripts' own tokens, which even a base model will go on with."""
    vocabulary, pattern = plan.subject.vocabulary, character_pattern(plan.scripts)
    is_text = vocabulary.is_kind("text")
    own = [text for i, text in enumerate(vocabulary.texts) if is_text[i] and pattern.search(text)]
    return ["".join(own[start::_OPENINGS][:6]) * 2 for start in range(_OPENINGS)]


def _compared(
    before: _Measured, after: _Measured, words: list[int], has_silenced: bool
) -> RepairProof:
    shares = [sum(one.copied) / max(1, len(words)) for one in (before, after)]
    bits = before.reading.bits_per_byte, after.reading.bits_per_byte
    change = after.reading.largest_change
    lost = sum(old and not new for old, new in zip(before.copied, after.copied, strict=True))
    complaints = {
        "The repaired model's logits are not finite.": not math.isfinite(bits[1]),
        f"Ordinary text takes {bits[1]:.4f} bits per byte, and took {bits[0]:.4f}.": (
            bits[1] > bits[0] * _NOTABLE_GROWTH
        ),
        f"A next-token probability moved by {change:.2g} on ordinary text.": change > MOST_CHANGE,
        f"A silenced token still reaches a probability of {after.peak:.2g}. Ban it as well, with "
        "`lmhead export`, if it must never appear.": after.peak >= SILENT_BELOW,
        f"Of the glitch words that it could copy before, it now fails {lost:,}.": lost > 0,
        "It ends its turn less often than before.": (after.ends_turn or 0)
        < (before.ends_turn or 0),
    }
    return RepairProof(
        glitch_words=len(words),
        copied=_change(*shares) if words else None,
        not_copied=[i for i, passed in zip(words, after.copied, strict=True) if not passed],
        ends_turn=_change(before.ends_turn, after.ends_turn),
        silenced_peak=_change(before.peak, after.peak) if has_silenced else None,
        script_characters=_change(before.script_characters, after.script_characters),
        bits_per_byte=BeforeAfter(*map(_finite, bits)),
        probability_change=_finite(change),
        worse=[sentence for sentence, holds in complaints.items() if holds],
    )


def _change(before: float | None, after: float | None) -> BeforeAfter | None:
    return (
        None if before is None and after is None else BeforeAfter(_finite(before), _finite(after))
    )


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None


def _spread(items: Sequence[Any], most: int) -> list[Any]:
    count = min(most, len(items))
    return [items[place * len(items) // count] for place in range(count)]
