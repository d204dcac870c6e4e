"""What an export says of where it came from."""

from dataclasses import dataclass

from lmhead_tui.audit.state import AuditState
from lmhead_tui.review.hashes import vocabulary_hash
from lmhead_tui.version import __version__


@dataclass(frozen=True)
class Source:
    model: str
    revision: str | None
    head_hash: str
    vocabulary_hash: str
    tool: str

    def __str__(self) -> str:
        revision = f"@{self.revision}" if self.revision else ""
        return (
            f"Written by {self.tool} for {self.model}{revision}, head {self.head_hash}, "
            f"vocabulary {self.vocabulary_hash}"
        )


def source_of(model: AuditState) -> Source:
    return Source(
        model=model.name,
        revision=model.origin.location.revision,
        head_hash=model.analysis.fingerprint,
        vocabulary_hash=vocabulary_hash(model.vocabulary),
        tool=f"lmhead {__version__}",
    )
