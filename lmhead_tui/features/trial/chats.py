"""Short chats, and whether a change makes one of them worse."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from lmhead_tui.features.trial.version import Version
from lmhead_tui.inference.runner import Reply

_QUESTIONS = {
    "What is the capital of France?": "paris",
    "What is 2 + 2?": "4",
    "In one word, what colour is grass?": "green",
    "Is ice cold? Answer yes or no.": "yes",
    "Say hello.": "hello",
    "Thank you, that is all.": "welcome",
}
"""Each question maps to a word that a right answer holds."""
ANSWER_TOKENS = 40
_GRACE = 3
"""After a change, an answer may be this many times as long before it counts as not stopping."""
_DELIBERATE = math.log(0.25)
"""A model that only strays among untrained rows gives each of them less than this."""


@dataclass(frozen=True)
class Chat:
    question: str
    prompt: list[int]
    reply: Reply
    text: str
    """The reply, which is neither escaped nor hidden."""

    @property
    def is_right(self) -> bool:
        """Say whether the reply holds the answer."""
        return _QUESTIONS[self.question] in self.text.casefold()


def hold_chats(version: Version, before: Collection[Chat] = ()) -> list[Chat]:
    """Put each question to the model. Without a template that it can read, there are no chats."""
    runner = version.runner
    rendered = {one: runner.chat([{"role": "user", "content": one}]) for one in _QUESTIONS}
    prompts = {one: ids for one, ids in rendered.items() if ids and version.can_read(ids)}
    replies = dict(zip(prompts, version.generate([*prompts.values()], ANSWER_TOKENS), strict=True))
    stopped = {chat.question for chat in before if chat.reply.stopped}
    slow = [one for one in prompts if one in stopped and not replies[one].stopped]
    longer = version.generate([prompts[one] for one in slow], _GRACE * ANSWER_TOKENS)
    replies |= dict(zip(slow, longer, strict=True))
    return [
        Chat(one, prompts[one], reply, runner.decode(reply.ids)) for one, reply in replies.items()
    ]


def written_on_purpose(version: Version, chat: Chat, ids: Collection[int]) -> set[int]:
    """Give those of `ids` that the model chose with confidence, among ordinary tokens."""
    written = set(chat.reply.ids)
    if written.isdisjoint(ids) or written.issubset(ids) or not version.can_read(chat.reply.ids):
        return set()
    (log_probs,) = version.runner.log_probs([chat.prompt], [chat.reply.ids])
    pairs = zip(chat.reply.ids, log_probs, strict=True)
    return {token_id for token_id, own in pairs if token_id in ids and own > _DELIBERATE}


def what_is_lost(before: Chat, after: Chat | None, tags: Collection[int]) -> str | None:
    """Say how a chat got worse, if it did. `tags` are the added tokens.

    An answer that ran on was no good before, so it only counts if it is now cut off too soon.
    """
    after = after or replace(before, reply=Reply([], False), text="")
    if not before.reply.stopped:
        is_cut = after.reply.stopped and before.text.startswith(after.text)
        return "stops before its answer" if is_cut and before.is_right > after.is_right else None
    if not after.reply.stopped:
        return "no longer stops"
    if before.is_right > after.is_right:
        return "no longer gives the answer"
    if set(before.reply.ids).intersection(tags).difference(after.reply.ids):
        return "no longer writes its tags"
    return None
