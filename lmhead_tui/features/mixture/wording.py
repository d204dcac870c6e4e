"""A mixture in words, for the command, the explorer and the report alike."""

from collections.abc import Iterable

from lmhead_tui.features.mixture.result import DomainShare, Mixture, Share
from lmhead_tui.features.topics.themes import THEMES
from lmhead_tui.vocabulary.literal import literal

_LISTED = 6
_LEAST_SHOWN = 0.0005
_GENERAL = {theme.name for theme in THEMES if theme.general}


def interval(domain: DomainShare) -> str:
    """Give a domain's interval, as in "12% to 21%"."""
    return f"{domain.low:.0%} to {domain.high:.0%}"


def details(mixture: Mixture) -> list[tuple[str, str]]:
    """Give titled lists of the largest parts, scripts, themes and topics, without general words."""
    topics = [one for one in mixture.topics if one.theme not in _GENERAL][:_LISTED]
    lists = [
        *((f"Within {one.name}", _largest(one.parts)) for one in mixture.domains),
        ("Scripts", _largest(mixture.scripts)),
        ("Themes", _largest(one for one in mixture.themes if one.name not in _GENERAL)),
        ("Topics", ", ".join(f"“{one.name}” {one.share:.2%}" for one in topics)),
    ]
    return [(title, text) for title, text in lists if text]


def first_samples(mixture: Mixture) -> list[tuple[str, str]]:
    """Give one passage of each domain, on one line. The passage is not escaped."""
    first: dict[str, str] = {}
    for passage in mixture.samples:
        first.setdefault(literal(passage.domain), f"…{' '.join(passage.text.split())}…")
    return list(first.items())


def _largest(shares: Iterable[Share]) -> str:
    shown = [f"{one.name} {one.share:.1%}" for one in shares if one.share >= _LEAST_SHOWN]
    return ", ".join(shown[:_LISTED])
