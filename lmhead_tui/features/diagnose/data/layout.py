"""Tell chats and completions from plain text by their token ids alone, and find their answers."""

from bisect import bisect_left
from dataclasses import replace
from itertools import accumulate

from lmhead_tui.checkpoint.chat.settings import ChatSettings
from lmhead_tui.features.diagnose.data.examples import Example, TrainingData
from lmhead_tui.features.diagnose.evidence import Evidence
from lmhead_tui.inference.framing import Framing
from lmhead_tui.inference.runner import shared_prefix
from lmhead_tui.reading.examples import Tokenised

# Digits survive a template that trims, escapes or changes the case of a message.
_SYSTEM, _QUESTION, _ANSWER = (f"4810{n}2275" for n in range(3))
_SHORTEST_FORM = 2
"""Examples that all open with this many of the same tokens were written into one form."""


def bos_of(framing: Framing, settings: ChatSettings) -> int | None:
    """Return the token that the tokenizer puts first or, if it puts none, the one named BOS."""
    ids = framing.opening[:1] or framing.encode(settings.named_tokens.get("bos_token", ""))
    return ids[0] if len(ids) == 1 else None


class Layout:
    """How one model's examples open, where their answers start, and what ends them."""

    def __init__(self, case: Evidence, framing: Framing) -> None:
        self.framing, self.stops = framing, frozenset(case.stops)
        self._tokens = case.vocabulary.tokens
        self.bos = bos_of(framing, case.known_settings)
        self._bos_text = b"" if self.bos is None else case.piece(self.bos).encode()
        asked = [{"role": "user", "content": _QUESTION}]
        answered = [*asked, {"role": "assistant", "content": _ANSWER}]
        told = [{"role": "system", "content": _SYSTEM}, *answered]
        chats = [framing.render(asked, True), *map(framing.render, (answered, told, 2 * answered))]
        texts = [chat for chat in chats if chat and _QUESTION in chat]
        self.template_has_bos = bool(texts) and framing.encode(texts[0])[:1] == [self.bos]
        between = [one.partition(_QUESTION)[2].partition(_ANSWER)[0].encode() for one in texts]
        header = bytes(shared_prefix(between))
        self._header = header.strip()
        """What the template writes between a question and its answer."""
        self._gap = header[len(header.rstrip()) :]
        """The white space that ends the header. It may merge with the answer's first token."""
        markers = case.finder.find(self._header.decode(errors="replace"))
        self._header_is_marked = any(one.id is not None for one in markers)
        before = {one.partition(_QUESTION)[0].partition(_SYSTEM)[0] for one in texts}
        self._openings = tuple({self._without_bos(one.encode()) for one in before} - {b""})

    def example(self, tokenised: Tokenised, place: str, is_chat: bool = False) -> Example:
        """Return the example with its answers found. Without labels, just those are trained."""
        ids, trained = tokenised
        pieces = [self._tokens[one] if 0 <= one < len(self._tokens) else b"" for one in ids]
        text = b"".join(pieces)
        has_header = bool(self._header) and self._header in text
        is_chat |= self._without_bos(text).startswith(self._openings)
        is_chat |= has_header and (self._header_is_marked or not self._openings)
        answer = None
        if is_chat and has_header:
            answer = self._answers(ids, pieces, text)
        elif trained and not any(trained[:2]):  # A prompt is masked. One token may be just BOS.
            start = [*trained, True].index(True)
            answer = [at >= start for at in range(len(ids))]
        elif is_chat:  # Its answer cannot be found, but a stop at its very end still counts.
            answer = [at >= len(ids) - 2 for at in range(len(ids))]
        if trained is None:
            trained = answer if answer and has_header else [True] * len(ids)
        return Example(ids, trained, answer, place)

    def data(self, examples: list[Example], max_length: int | None = None) -> TrainingData:
        """Return the examples as the rules read them, cut at the maximum length."""
        if self._follow_a_form(examples):
            examples = [replace(one, answer=[True] * len(one.ids)) for one in examples]
        if max_length:
            examples = [one.cut_at(max_length) for one in examples]
        needs_bos = bool(self.framing.opening) or self.template_has_bos
        return TrainingData(examples, self.bos, needs_bos, max_length)

    def _follow_a_form(self, examples: list[Example]) -> bool:
        """Texts that open alike and end in a stop are tasks, such as "### Instruction: ..."."""
        if any(one.answer is not None or one.ids[-1] not in self.stops for one in examples):
            return False
        shared = shared_prefix([one.ids for one in examples])
        differ = len({tuple(one.ids) for one in examples}) > 2
        return differ and sum(one != self.bos for one in shared) >= _SHORTEST_FORM

    def _answers(self, ids: list[int], pieces: list[bytes], text: bytes) -> list[bool]:
        """Each answer runs from the end of a header to the next stop, or else to the end."""
        ends, answer = [*accumulate(map(len, pieces))], [False] * len(ids)
        found = text.find(self._header)
        while found >= 0:
            start = bisect_left(ends, found + len(self._header)) + 1
            start += bool(self._gap) and pieces[start : start + 1] == [self._gap]
            stop = next((at for at in range(start, len(ids)) if ids[at] in self.stops), len(ids))
            answer[start : stop + 1] = [True] * len(answer[start : stop + 1])
            found = text.find(self._header, ends[stop - 1]) if stop < len(ids) else -1
        return answer

    def _without_bos(self, text: bytes) -> bytes:
        return text.removeprefix(self._bos_text).removeprefix(self._bos_text).strip()
