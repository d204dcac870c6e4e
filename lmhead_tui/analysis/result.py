"""All that one run over a head gives, and its form in the cache. Free of torch."""

from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, get_origin

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.checkpoint.facts import HeadFacts, Location
from lmhead_tui.detect.glitch.result import Glitches
from lmhead_tui.spectrum.result import Poles, Spectrum
from lmhead_tui.vocabulary.forms import Forms
from lmhead_tui.vocabulary.table import Vocabulary

FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Analysis:
    location: Location
    head: HeadFacts
    fingerprint: str
    """Of the head's bytes as stored. Reviews are keyed by it."""
    device: str
    notes: tuple[str, ...]
    """What to bear in mind, about the head, the tokenizer and the run."""
    spectrum: Spectrum
    glitches: Glitches
    vocabulary: Vocabulary
    forms: Forms


def to_contents(analysis: Analysis) -> Contents:
    spectrum, vocabulary = analysis.spectrum, analysis.vocabulary
    facts = {
        "location": asdict(analysis.location),
        "head": asdict(analysis.head),
        "fingerprint": analysis.fingerprint,
        "device": analysis.device,
        "notes": analysis.notes,
        "shape": [len(spectrum.wps), len(spectrum.mean_row)],
        "chance_vcs": spectrum.chance_vcs,
        "glitches": _plain_fields(analysis.glitches),
    }
    arrays: dict[str, NDArray[Any]] = {
        "right_vectors": spectrum.load_right_vectors(),
        "vocabulary.blob": np.frombuffer(vocabulary.blob, np.uint8),
    }
    parts = [spectrum, spectrum.poles, analysis.glitches, vocabulary, analysis.forms]
    for part in parts:
        arrays |= {name: getattr(part, field) for field, name in _array_names(type(part)).items()}
    return Contents(facts, arrays)


def from_entry(entry: Entry) -> Analysis:
    def arrays_of(part: type) -> dict[str, Any]:
        return {field: entry.array(name) for field, name in _array_names(part).items()}

    facts = entry.facts
    return Analysis(
        location=Location(**facts["location"]),
        head=HeadFacts(**facts["head"] | {"notes": tuple(facts["head"]["notes"])}),
        fingerprint=facts["fingerprint"],
        device=facts["device"],
        notes=tuple(facts["notes"]),
        spectrum=Spectrum(
            poles=Poles(**arrays_of(Poles)),
            chance_vcs=facts["chance_vcs"],
            load_right_vectors=partial(entry.array, "right_vectors"),
            **arrays_of(Spectrum),
        ),
        glitches=Glitches(**facts["glitches"], **arrays_of(Glitches)),
        vocabulary=Vocabulary(entry.array("vocabulary.blob").tobytes(), **arrays_of(Vocabulary)),
        forms=Forms(**arrays_of(Forms)),
    )


def _plain_fields(glitches: Glitches) -> dict[str, Any]:
    """Those that are no arrays, which must be ready for JSON."""
    arrays = _array_names(Glitches)
    return {f.name: getattr(glitches, f.name) for f in fields(glitches) if f.name not in arrays}


def _array_names(part: type) -> dict[str, str]:
    """Each array field of a result type, with its name in the cache."""
    return {
        field.name: f"{part.__name__.lower()}.{field.name}"
        for field in fields(part)
        if get_origin(field.type) is get_origin(NDArray[Any])
    }
