"""The estimated mixture. Each field is a key of the command line's JSON."""

from dataclasses import dataclass

ESTIMATE = (
    "This is an estimate from what the model writes unprompted, and no record of its data. Shares "
    "are of tokens. An interval allows for chance and for passages that are hard to place, but "
    "not for a model that writes unlike its data."
)


@dataclass(frozen=True)
class Share:
    name: str
    share: float


@dataclass(frozen=True)
class DomainShare(Share):
    low: float
    high: float
    parts: list[Share]
    """The kinds of text within the domain, largest first. Their shares sum to its own."""


@dataclass(frozen=True)
class TopicShare:
    index: int
    name: str
    theme: str
    share: float


@dataclass(frozen=True)
class Passage:
    domain: str
    text: str
    """What the model wrote, with hidden words blurred. It is not escaped."""


@dataclass(frozen=True)
class Mixture:
    tokens: int
    """How many tokens the model wrote for this estimate."""
    domains: list[DomainShare]
    """Largest first, as are the lists below. Their shares sum to 1."""
    scripts: list[Share]
    """Each script's share of the letters that the model wrote."""
    themes: list[Share]
    topics: list[TopicShare]
    """A token counts for its strongest topic. Some have none, so these sum to less than 1."""
    samples: list[Passage]
    """A few typical passages of each domain."""
    warnings: list[str]
    """The reasons, if any, why this estimate may mislead."""
    note: str = ESTIMATE
