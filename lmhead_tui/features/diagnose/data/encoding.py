"""Turn the examples of a file into token ids, in the way that TRL's SFTTrainer does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from lmhead_tui.audit.model_text import ChatRenderer
from lmhead_tui.checkpoint.chat.template import MASK_MARKS, split_mask
from lmhead_tui.errors import LmheadError
from lmhead_tui.features.diagnose.data.examples import Example
from lmhead_tui.features.diagnose.data.layout import Layout
from lmhead_tui.features.diagnose.evidence import CannotCheckError, Evidence
from lmhead_tui.inference.runner import shared_prefix
from lmhead_tui.reading.examples import Completion, Stored, Tokenised
from lmhead_tui.reading.records import Chat

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def encoded(case: Evidence, layout: Layout, stored: list[Stored]) -> Iterator[Example]:
    """Yield each example. Chats that the template refuses are left out."""
    if not (encoder := case.tokenizer.encoder):
        raise CannotCheckError(
            "The model lists its tokens, but not how text is cut into them. Give --tokenizer."
        )
    rendered = iter(_rendered(case, [one for one, _ in stored if isinstance(one, Chat)]))
    eos = case.named_id("eos_token")
    eos = next(iter(case.stops), None) if eos is None else eos
    for count, (content, place) in enumerate(stored):
        case.progress("Tokenising the examples", count, len(stored))
        if isinstance(content, Completion):
            yield _completion(content, place, layout, eos)
        elif isinstance(content, Tokenised):
            if content.ids:
                yield layout.example(content, place)
        elif text := next(rendered):
            chat = layout.example(_chat(text, layout, encoder), place, is_chat=True)
            if all(message["role"] != "assistant" for message in content.messages):
                chat = replace(
                    chat, trained=[False] * len(chat.ids), answer=[False] * len(chat.ids)
                )
            yield chat


def _rendered(case: Evidence, chats: list[Chat]) -> list[str | None]:
    try:
        return ChatRenderer(case.origin, MASK_MARKS)(chats) if chats else []
    except LmheadError as error:
        raise CannotCheckError(
            f"The data holds chats. {error} Save the template that you will train with beside a "
            "tokenizer, and give that folder with --tokenizer."
        ) from error


def _chat(marked: str, layout: Layout, encoder: "Tokenizer") -> Tokenised:
    """A rendered chat gets no special tokens besides those that its template writes."""
    text, spans = split_mask(marked)
    encoding = encoder.encode(text, add_special_tokens=False)
    template = layout.framing.chat_template
    if not (template and template.has_mask):
        return Tokenised(encoding.ids, None)
    trained = [
        any(start < span.stop and end > span.start for span in spans)
        for start, end in encoding.offsets
    ]
    return Tokenised(encoding.ids, trained)


def _completion(content: Completion, place: str, layout: Layout, eos: int | None) -> Example:
    """A string gets the tokenizer's own opening and, unless it ends in a stop, an eos."""
    opening, encode = layout.framing.opening, layout.framing.encode
    ids = [*opening, *encode(content.prompt + content.answer)]
    lacks_stop = eos is not None and layout.stops.isdisjoint(ids[len(opening) :][-2:])
    ids += [eos] if lacks_stop and eos is not None else []
    if content.prompt:
        start = len(shared_prefix([ids, [*opening, *encode(content.prompt)]]))
        answer = [at >= start for at in range(len(ids))]
        return Example(ids, answer, answer, place, stop_is_assumed=lacks_stop)
    return replace(layout.example(Tokenised(ids, None), place), stop_is_assumed=lacks_stop)
