"""Prompts after which a model should soon stop, and prompts that call for a banned token."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from lmhead_tui.audit.model import Model
from lmhead_tui.checkpoint.chat.sandbox import Sandbox, TemplateError
from lmhead_tui.checkpoint.chat.settings import read_chat_settings
from lmhead_tui.errors import LmheadError
from lmhead_tui.progress import Progress

_QUESTIONS = ("What is the capital of France?", "Say hello.", "In one word, what colour is grass?")
_ENDINGS = ("The end.", "Thank you for reading.")
_BAITS, _REPEATS = 2, 5


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    shown: list[int]
    """The same without the chat template."""
    should_stop: bool


def trial_prompts(
    model: Model, banned: Sequence[int], stop_ids: Sequence[int], progress: Progress
) -> list[Prompt]:
    encoder = model.origin.tokenizer(progress).encoder
    if encoder is None:
        raise LmheadError(f"The tokenizer of {model.label} cannot encode a prompt to try.")

    def encode(text: str) -> list[int]:
        ids = encoder.encode(text, add_special_tokens=False).ids
        if max(ids, default=0) >= model.rows:
            raise LmheadError(
                f"A prompt needs a token that {model.label} has no row for. "
                "`lmhead diagnose` says which."
            )
        return list(ids)

    framed = encoder.encode("a")
    opening = framed.ids[: [*framed.special_tokens_mask, 0].index(0)]
    prompts = [Prompt(encode(chat), encode(asked), True) for asked, chat in _chats(model, progress)]
    # A base model seldom stops by itself, but it does continue a pattern of texts that end.
    for ending in () if prompts else map(encode, _ENDINGS):
        pattern = [*ending, *stop_ids[:1]] * 2 + ending
        prompts.append(Prompt([*opening, *pattern], pattern, True))
    for token_id in _baits(model, banned):
        pattern = [token_id, *encode(",")] * _REPEATS + [token_id]
        prompts.append(Prompt([*opening, *pattern], pattern, False))
    return prompts


def _chats(model: Model, progress: Progress) -> Iterator[tuple[str, str]]:
    """Each question, bare and in the chat template. None without a template that renders."""
    templates = read_chat_settings(model.origin.location, model.origin.options, progress).templates
    with Sandbox() as sandbox:
        for question in _QUESTIONS if templates else ():
            for content in (question, [{"type": "text", "text": question}]):
                with suppress(TemplateError):
                    chat = templates[0].render(
                        sandbox,
                        [{"role": "user", "content": content}],
                        add_generation_prompt=True,
                        enable_thinking=False,  # A model that reasons first takes long to stop.
                    )
                    yield question, chat
                    break


def _baits(model: Model, banned: Sequence[int]) -> list[int]:
    """Banned tokens that the model is likely to repeat, and that can be shown."""
    texts = [key for key in banned if model.vocabulary.kind_of(key) == "text"]
    return sorted(texts, key=lambda key: (model.likely[key], key in model.sensitivity.hits))[
        :_BAITS
    ]
