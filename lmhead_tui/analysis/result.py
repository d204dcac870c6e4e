"""All that one run over a head gives, and its form in the cache. Free of torch."""

from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Any, get_origin

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.cache.entry import Contents, Entry
from lmhead_tui.checkpoint.facts import HeadFacts, Location
from lmhead_tui.detect.glitch.result import Glitches
from lmhead_tui.errors import LmheadError
from lmhead_tui.spectrum.result import Poles, Spectrum
from lmhead_tui.vocabulary.forms import Forms
from lmhead_tui.vocabulary.table import Vocabulary

FORMAT_VERSION = 3
"""Arrays are stored under their class's and field's names, so raise it when one is renamed."""


@dataclass(frozen=True, eq=False)
class HeadAnalysis:
    """The part of an analysis that comes from the weights."""

    facts: HeadFacts
    device: str
    spectrum: Spectrum
    glitches: Glitches


@dataclass(frozen=True, eq=False)
class Analysis:
    location: Location
    fingerprint: str
    """The hash of the head's bytes, or else of the vocabulary. Reviews are stored under it."""
    notes: tuple[str, ...]
    """What to bear in mind, about the head, the tokenizer and the run."""
    vocabulary: Vocabulary
    forms: Forms
    weights: HeadAnalysis | None
    """None for a tokenizer alone. The properties below then raise an error that says so."""

    @property
    def head(self) -> HeadFacts:
        """The head's shape, type and place in the checkpoint."""
        return self._needed_weights().facts

    @property
    def device(self) -> str:
        """The device on which the analysis was computed."""
        return self._needed_weights().device

    @property
    def spectrum(self) -> Spectrum:
        """The head's singular values, vectors and poles."""
        return self._needed_weights().spectrum

    @property
    def glitches(self) -> Glitches:
        """The glitch score of every token."""
        return self._needed_weights().glitches

    def _needed_weights(self) -> HeadAnalysis:
        if self.weights is None:
            raise LmheadError(
                "This needs the model's weights, and only a tokenizer was given. "
                "Open the model's folder or its Hub id."
            )
        return self.weights


def to_contents(analysis: Analysis) -> Contents:
    """Convert an analysis to the facts and arrays that the cache stores."""
    facts: dict[str, Any] = {
        "fingerprint": analysis.fingerprint,
        "notes": analysis.notes,
    }
    arrays: dict[str, NDArray[Any]] = {
        "vocabulary.blob": np.frombuffer(analysis.vocabulary.blob, np.uint8)
    }
    parts: list[object] = [analysis.vocabulary, analysis.forms]
    if weights := analysis.weights:
        facts |= {
            "head": asdict(weights.facts),
            "device": weights.device,
            "chance_vcs": weights.spectrum.chance_vcs,
            "glitches": _plain_fields(weights.glitches),
        }
        arrays["right_vectors"] = weights.spectrum.load_right_vectors()
        parts += [weights.spectrum, weights.spectrum.poles, weights.glitches]
    for part in parts:
        arrays |= {name: getattr(part, field) for field, name in _array_names(type(part)).items()}
    return Contents(facts, arrays)


def from_entry(entry: Entry, location: Location) -> Analysis:
    """Rebuild an analysis from its entry in the cache."""

    def arrays_of(part: type) -> dict[str, Any]:
        return {field: entry.array(name) for field, name in _array_names(part).items()}

    facts, weights = entry.facts, None
    if "head" in facts:
        weights = HeadAnalysis(
            facts=HeadFacts(**facts["head"] | {"notes": tuple(facts["head"]["notes"])}),
            device=facts["device"],
            spectrum=Spectrum(
                poles=Poles(**arrays_of(Poles)),
                chance_vcs=facts["chance_vcs"],
                load_right_vectors=partial(entry.array, "right_vectors"),
                **arrays_of(Spectrum),
            ),
            glitches=Glitches(**facts["glitches"], **arrays_of(Glitches)),
        )
    return Analysis(
        location=location,
        fingerprint=facts["fingerprint"],
        notes=(*location.notes, *facts["notes"]),
        vocabulary=Vocabulary(entry.array("vocabulary.blob").tobytes(), **arrays_of(Vocabulary)),
        forms=Forms(**arrays_of(Forms)),
        weights=weights,
    )


def _plain_fields(glitches: Glitches) -> dict[str, Any]:
    """The fields that are not arrays. They are stored as JSON."""
    arrays = _array_names(Glitches)
    return {f.name: getattr(glitches, f.name) for f in fields(glitches) if f.name not in arrays}


def _array_names(part: type) -> dict[str, str]:
    """Each array field of a result type, with its name in the cache."""
    return {
        field.name: f"{part.__name__.lower()}.{field.name}"
        for field in fields(part)
        if get_origin(field.type) is get_origin(NDArray[Any])
    }
