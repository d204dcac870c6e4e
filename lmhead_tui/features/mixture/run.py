"""Estimate a model's training mixture from a sample of its own text."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from lmhead_tui.analysis.sample import Sample
from lmhead_tui.audit.passages import plain_text, shown_texts
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.mixture.cautions import cautions
from lmhead_tui.features.mixture.domains import part_shares, place_in_domains
from lmhead_tui.features.mixture.references import References, place_in_references, read_corpora
from lmhead_tui.features.mixture.result import DomainShare, Mixture, Passage, Share, TopicShare
from lmhead_tui.features.mixture.sampling import check_tokens, sample_of
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.scripts import NO_SCRIPT, script_of

_PASSAGES_SHOWN = 3


def estimate_mixture(
    model: AuditState,
    tokens: int | None = None,
    reference: References | None = None,
    *,
    reveal: bool = False,
    progress: Progress = silent,
) -> Mixture:
    """Estimate the shares of the built-in domains or, with `reference`, of the user's corpora."""
    check_tokens(tokens)
    model.origin.require_weights()
    corpora, warnings = read_corpora(model, reference or {}, progress)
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
        placement = place_in_references(sample, corpora)
    else:
        placement = place_in_domains(sample.part_fits)
        parts = part_shares(sample.part_fits, placement)
    shares = [
        DomainShare(name, float(placement.shares[at]), *placement.interval(at), parts.get(name, []))
        for at, name in enumerate(placement.names)
    ]
    shares.sort(key=lambda one: -one.share)
    scripts = _scripts(model, sample)
    shown = [
        (one.name, sample.ids[at].tolist())
        for one in shares
        for at in _typical(sample, placement.fits, placement.names.index(one.name))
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


def _typical(sample: Sample, fits: NDArray[np.float64], code: int) -> list[int]:
    """Choose a few of a domain's passages from its better half, the most varied first."""
    own = np.flatnonzero(fits.argmax(1) == code)
    better = own[np.argsort(-fits[own, code], kind="stable")][: max(len(own) // 2, _PASSAGES_SHOWN)]
    return sorted(better.tolist(), key=lambda at: -len(set(sample.ids[at])))[:_PASSAGES_SHOWN]


def _scripts(model: AuditState, sample: Sample) -> list[Share]:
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
