"""What is known of a checkpoint, free of torch so that it can be read from the cache."""

from dataclasses import dataclass

from lmhead_tui.errors import LmheadError


class MissingHeadError(LmheadError):
    """No head is stored, and the config says that the embedding does not stand in for one."""


@dataclass(frozen=True)
class Location:
    """A checkpoint pinned to one state."""

    name: str
    """The Hub id, or the absolute path of the folder or file."""
    revision: str | None
    """The Hub commit; None for local files."""
    stamp: str
    """Changes whenever any of the weights, configs or tokenizer files does."""


@dataclass(frozen=True)
class ReadOptions:
    tensor: str | None = None
    tokenizer: str | None = None
    fold_norm: bool = False
    trust_remote_code: bool = False


@dataclass(frozen=True)
class HeadFacts:
    """Which tensor was read, and why."""

    tensor: str
    file: str
    reason: str
    tied: bool
    dtype: str
    notes: tuple[str, ...] = ()
    """What the analysis leaves out or should be read with: a bias, quantisation."""
