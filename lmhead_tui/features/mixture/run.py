"""Estimate a model's training mixture from a sample of its own text."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.model import Model
from lmhead_tui.features.mixture import domains, references
from lmhead_tui.features.mixture.cautions import cautions
from lmhead_tui.features.mixture.hiding import plain_text, shown_texts
from lmhead_tui.features.mixture.references import OTHER, References
from lmhead_tui.features.mixture.result import DomainShare, Mixture, Passage, Share, TopicShare
from lmhead_tui.features.mixture.sampling import check_tokens, sample_of
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.scripts import NO_SCRIPT, script_of

_Z = 1.96  # For intervals of 95%.
_PASSAGES_SHOWN = 3


def estimate_mixture(
    model: Model,
    tokens: int | None = None,
    reference: References | None = None,
    *,
    reveal: bool = False,
    progress: Progress = silent,
) -> Mixture:
    """Estimate the shares of the built-in domains or, with `reference`, of the user's corpora."""
    check_tokens(tokens)
    model.origin.require_weights()
    corpora, warnings = references.read_corpora(model, reference or {}, progress)
    sample = sample_of(model, tokens, progress)
    catalogue = Catalogue(model, find_topics(model, progress), reveal, sample=sample)
    return mixture_of(catalogue, sample, corpora, warnings)


def mixture_of(
    catalogue: Catalogue,
    sample: Sample,
    corpora: Mapping[str, NDArray[np.int64]] | None = None,
    warnings: Sequence[str] = (),
) -> Mixture:
    """Read the mixture off the sample that weighs the catalogue. This loads no model."""
    model, parts = catalogue.model, dict[str, list[Share]]()
    if corpora:
        names, close = [*corpora, OTHER], references.CLOSE_FIT
        fits = references.reference_fits(sample, corpora.values())
    else:
        names, close = [*domains.DOMAINS], domains.CLOSE_FIT
        fits = domains.domain_fits(sample.part_fits)
        parts = _parts(sample.part_fits, fits.argmax(1))
    shares = [
        DomainShare(name, *_share_and_interval(fits, code, close), parts.get(name, []))
        for code, name in enumerate(names)
    ]
    shares.sort(key=lambda one: -one.share)
    scripts = _scripts(model, sample)
    shown = [
        (one.name, sample.ids[at].tolist())
        for one in shares
        for at in _typical(sample, fits, names.index(one.name))
    ]
    passages = [ids for _, ids in shown]
    texts = (
        [plain_text(model, ids) for ids in passages]
        if catalogue.reveal
        else shown_texts(model, passages)
    )
    return Mixture(
        tokens=sample.ids.size,
        domains=shares,
        scripts=scripts,
        themes=[Share(theme.name, theme.weight) for theme in catalogue.themes],
        topics=_topics(catalogue),
        samples=[Passage(name, text) for (name, _), text in zip(shown, texts, strict=True)],
        warnings=[*cautions(model, sample, [] if corpora else scripts), *warnings],
    )


def _share_and_interval(
    fits: NDArray[np.float64], code: int, close: float
) -> tuple[float, float, float]:
    """The low end counts passages that are clearly the domain's, and the high all that may be."""
    lead = fits[:, code] - np.delete(fits, code, 1).max(1)
    share = float(np.mean(fits.argmax(1) == code))
    low = _wilson_bound(float(np.mean(lead > close)), len(fits), -_Z)
    high = _wilson_bound(float(np.mean(lead >= -close)), len(fits), _Z)
    return share, min(max(low, 0), share), max(min(high, 1), share)


def _wilson_bound(share: float, count: int, z: float) -> float:
    spread = z * math.sqrt(share * (1 - share) / count + (z / count / 2) ** 2)
    return (share + z * z / count / 2 + spread) / (1 + z * z / count)


def _parts(part_fits: NDArray[np.float32], chosen: NDArray[np.int64]) -> dict[str, list[Share]]:
    """Give each passage to the best part of its own domain."""
    best = np.where(chosen[:, None] == domains.DOMAIN_OF_PART, part_fits, -np.inf).argmax(1)
    parts: dict[str, list[Share]] = {}
    for code, count in Counter(best.tolist()).most_common():
        domain, _, part = domains.PARTS[code].partition(": ")
        if part:
            parts.setdefault(domain, []).append(Share(part, count / len(best)))
    return parts


def _typical(sample: Sample, fits: NDArray[np.float64], code: int) -> list[int]:
    """Choose a few of a domain's passages from its better half, the most varied first."""
    own = np.flatnonzero(fits.argmax(1) == code)
    better = own[np.argsort(-fits[own, code], kind="stable")][: max(len(own) // 2, _PASSAGES_SHOWN)]
    return sorted(better.tolist(), key=lambda at: -len(set(sample.ids[at])))[:_PASSAGES_SHOWN]


def _scripts(model: Model, sample: Sample) -> list[Share]:
    """Count letters and not tokens, since a tokenizer may spell a script in bytes."""
    is_text = ~model.vocabulary.is_kind("special")
    texts = (plain_text(model, ids[is_text[ids]].tolist()) for ids in sample.ids)
    counts = Counter[str]()
    for char, count in Counter(chain.from_iterable(texts)).items():
        counts[script_of(char)] += count
    del counts[NO_SCRIPT]
    return [Share(name, count / counts.total()) for name, count in counts.most_common()]


def _topics(catalogue: Catalogue) -> list[TopicShare]:
    assert catalogue.shares is not None
    return [
        TopicShare(
            at, catalogue.name(at), catalogue.topics.theme_of(at), float(catalogue.shares[at])
        )
        for at in catalogue.matching(None, "share").tolist()
        if not catalogue.glitch_heavy[at]
    ]
