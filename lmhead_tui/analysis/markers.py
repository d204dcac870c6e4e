"""The tokens that a chat depends on: those that stop generation, and those that frame a turn."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from lmhead_tui.analysis.origin import Origin
from lmhead_tui.cache.entry import Contents
from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError
from lmhead_tui.checkpoint.chat.settings import ChatSettings
from lmhead_tui.checkpoint.chat.template import ChatTemplate
from lmhead_tui.checkpoint.chat.turns import Turns, probe_turns
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress, silent
from lmhead_tui.vocabulary.table import Vocabulary

STOP_TOKEN, TEMPLATE_MARKER = "stop token", "template marker"
MAX_TEMPLATES = 8
_VERSION = 2
_LOOKS_SPECIAL = re.compile(
    r"<[|｜].+>|<.+[|｜]>|</?s>|<(\w+[_:])?(bos|eo[mst]|turn)>|<(start|begin|end)_of_\w+>", re.I
)
_ENCLOSED = re.compile(r"[^\w\s].*\w.*[^\w\s]")
_BRACKETED = r"<[^\s<>]{1,64}>|\[/?[A-Z_]{2,32}\]"


@dataclass(frozen=True)
class Marker:
    text: str
    id: int | None
    """None if no row's token has this text."""

    @property
    def looks_special(self) -> bool:
        """Whether the text looks like a special token.

        [INST], <<SYS>> and <think> do not, since many models were trained to read them as text.
        """
        return bool(_LOOKS_SPECIAL.fullmatch(self.text))


class MarkerFinder:
    """Finds special tokens, and text in brackets that may be meant as one."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        special = np.flatnonzero(vocabulary.is_kind("special")).tolist()
        self._special = {vocabulary.text_of(token_id): token_id for token_id in special}
        # Many markers are added as ordinary tokens, so that decoding keeps them. Words are added
        # that way too, so only tokens enclosed in punctuation count.
        for token_id in np.flatnonzero(vocabulary.added).tolist():
            if _ENCLOSED.fullmatch(text := vocabulary.text_of(token_id)):
                self._special.setdefault(text, token_id)

    def find(self, text: str) -> list[Marker]:
        """List the text's markers in order. As in a tokenizer, the longest special token wins."""
        held = sorted((one for one in self._special if one.strip() and one in text), key=len)
        pattern = "|".join([*map(re.escape, reversed(held)), _BRACKETED])
        return [Marker(found, self.id_of(found)) for found in re.findall(pattern, text)]

    def id_of(self, text: str) -> int | None:
        """Return the id of the token that has exactly this text, or None if there is none."""
        if text in self._special or not text:
            return self._special.get(text)
        # A search of the bytes is far quicker than building a table of all tokens.
        token, vocabulary = text.encode(), self._vocabulary
        for match in re.finditer(b"(?=%s)" % re.escape(token), vocabulary.blob):
            token_id = int(np.searchsorted(vocabulary.offsets, match.start(), "right")) - 1
            if vocabulary.bytes_of(token_id) == token:
                return token_id
        return None


@dataclass(frozen=True)
class Chat:
    """A checkpoint's chat settings, with its templates tried out."""

    settings: ChatSettings
    rendered: tuple[tuple[ChatTemplate, Turns], ...]
    fault: TemplateError | None
    """Why the default template cannot be rendered. It may quote the template."""

    @property
    def default(self) -> tuple[ChatTemplate, Turns] | None:
        """The default template and what it writes, if there is one that renders."""
        return self.rendered[0] if self.rendered and not self.fault else None


def read_chat(origin: Origin, progress: Progress = silent) -> Chat:
    """Read the model's chat settings, and render a test conversation with each template."""
    settings = origin.source.settings(progress)
    rendered, fault = [], None
    with Sandbox() as sandbox:
        for template in settings.templates[:MAX_TEMPLATES]:
            try:
                rendered.append((template, probe_turns(template, sandbox)))
            except TemplateError as error:
                # The others are for tools or documents, and may well refuse a plain chat.
                if template is settings.templates[0]:
                    fault = error
    return Chat(settings, tuple(rendered), fault)


def stop_ids(settings: ChatSettings, finder: MarkerFinder) -> list[int]:
    """The ids on which any engine stops. Some may lie past the last row."""
    eos = finder.id_of(settings.named_tokens.get("eos_token", ""))
    return list(dict.fromkeys([*settings.stop_ids, *([] if eos is None else [eos])]))


def markers_of(
    origin: Origin, vocabulary: Vocabulary, progress: Progress = silent
) -> Mapping[int, str]:
    """Each stop token and template marker, with its role.

    Empty if the settings cannot be read, which the diagnosis reports.
    """

    def compute() -> Contents:
        roles = _roles(read_chat(origin, progress), vocabulary)
        return Contents({"roles": sorted(roles.items())}, {})

    with suppress(LmheadError):
        return dict(
            origin.derived("markers", _VERSION, origin.location.stamp, compute).facts["roles"]
        )
    return {}


def _roles(chat: Chat, vocabulary: Vocabulary) -> dict[int, str]:
    finder = MarkerFinder(vocabulary)
    # A template's source also shows the markers that only tools or images bring out.
    texts = [template.source for template in chat.settings.templates[:MAX_TEMPLATES]]
    texts += [text for _, turns in chat.rendered for text in turns.frame]
    markers = finder.find("\n".join(texts))
    roles = {marker.id: TEMPLATE_MARKER for marker in markers if marker.id is not None}
    stops = [one for one in stop_ids(chat.settings, finder) if one < len(vocabulary)]
    return roles | dict.fromkeys(stops, STOP_TOKEN)
