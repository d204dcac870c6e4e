"""What is known of a checkpoint, free of torch so that it can be read from the cache."""

from dataclasses import dataclass, field

from lmhead_tui.cache.slots import base_stamp
from lmhead_tui.errors import LmheadError

FINGERPRINT_PREFIX = "v1-"
"""The prefix of a head's SHA-256. Reviews are stored under both, so it must never change."""


class ChangedFilesError(LmheadError):
    def __init__(self, path: object) -> None:
        super().__init__(
            f"Cannot go on with {path}. It has changed since it was opened. Open it again, once "
            "it is fully written."
        )


class UnreachableError(LmheadError):
    """The Hub gave no answer, so what is cached may stand in for one."""


class MissingHeadError(LmheadError):
    """No head is stored, and the config says that the embedding does not stand in for one."""


@dataclass(frozen=True)
class OllamaSettings:
    """What Ollama puts around a model's weights, from its manifest or a Modelfile."""

    name: str
    """The model's name in Ollama, or the path of its Modelfile."""
    template: str | None = None
    """A template in Go's language, which Ollama uses in place of the model's own."""
    stops: tuple[str, ...] = ()
    has_renderer: bool = False
    """Whether Ollama formats chats with code of its own, and so ignores `template`."""

    @property
    def key(self) -> tuple[object, ...]:
        """All that bears on how the model is used, which its name does not."""
        return self.template, self.stops, self.has_renderer


@dataclass(frozen=True)
class Location:
    """A checkpoint pinned to one state."""

    name: str
    """The Hub id, or the absolute path of the folder or file."""
    revision: str | None
    """The Hub commit; None for local files."""
    stamp: str
    """A value that changes with any of the weights, configs, templates or tokenizer files."""
    inputs_stamp: str = ""
    """A value that changes with the other files and settings that shape the head or tokens."""
    base: "Location | None" = None
    """The model that this adapter is applied to. The stamps above cover it too."""
    ollama: OllamaSettings | None = None
    """Ollama's settings, if the model was named as Ollama knows it. The stamp covers them."""
    notes: tuple[str, ...] = field(default=(), compare=False)
    """How the name that was given led here, where that is not plain."""
    is_unconfirmed: bool = field(default=False, compare=False)
    """Whether the Hub was asked for its latest commit, and gave no answer."""

    @property
    def parts(self) -> tuple["Location", ...]:
        """This location, after that of its base if it has one."""
        return (self.base, self) if self.base else (self,)

    @property
    def weights_stamp(self) -> str:
        """A value that changes with the weights alone, or with the Hub commit."""
        return base_stamp(self.stamp)


@dataclass(frozen=True)
class ReadOptions:
    tensor: str | None = None
    tokenizer: str | None = None
    fold_norm: bool = False
    trust_remote_code: bool = False
    base: str | None = None
    """An adapter's base model, in place of the one that its config names."""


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
