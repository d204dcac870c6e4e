"""A token's detail, with the topics that hold it."""

from dataclasses import dataclass

from lmhead_tui.audit.detail import TokenDetail, detail_of
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.topics.listing import Catalogue
from lmhead_tui.features.topics.run import find_topics
from lmhead_tui.progress import Progress, silent

_LISTED = 10


@dataclass(frozen=True)
class TopicScore:
    topic: int
    name: str
    score: float


@dataclass(frozen=True)
class TokenWithTopics(TokenDetail):
    topics: list[TopicScore]
    """Strongest first."""


def token_with_topics(
    model: AuditState, token_id: int, reveal: bool, progress: Progress = silent
) -> TokenWithTopics:
    """Describe a token with its strongest topics. A tokenizer alone has none."""
    detail, scores = detail_of(model, token_id, reveal, progress), []
    if model.has_weights:
        catalogue = Catalogue(model, find_topics(model, progress), reveal)
        scores = [
            TopicScore(index, catalogue.name(index), score)
            for index, score in catalogue.topics.of_token(token_id)[:_LISTED]
        ]
    return TokenWithTopics(**vars(detail), topics=scores)
