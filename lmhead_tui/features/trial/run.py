"""Run a model before a change and after it, and find what the change makes worse."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lmhead_tui.audit.passages import plain_text, shown_texts
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.trial.chats import Chat, hold_chats, what_is_lost, written_on_purpose
from lmhead_tui.features.trial.copying import copies, loosely
from lmhead_tui.features.trial.result import FlaggedWords, Harm
from lmhead_tui.features.trial.version import Version
from lmhead_tui.features.trial.words import added_tokens, affected_words, is_hidden, own_words
from lmhead_tui.features.verify.words import Word
from lmhead_tui.progress import Progress
from lmhead_tui.vocabulary.literal import literal

_WORDS_A_TOKEN = 6
# Every token of a default step is tried. What was asked for by name, or not changed, is sampled.
_MOST_NAMED_WORDS, _MOST_FLAGGED_WORDS, _MOST_UNCHANGED_TAGS = 150, 60, 16
_LONGEST_QUOTE = 120

Item = TypeVar("Item")


@dataclass(frozen=True)
class Outcome:
    """How the changed model did."""

    harms: list[Harm]
    chats: list[Chat]
    flagged_words: FlaggedWords | None


class Trial:
    """The texts that a change touches, with what the model made of them before the change.

    `default` are the tokens that lmhead chose to change, and `named` those that the user did. It
    keeps no runner, so that only one model is in memory at a time.
    """

    def __init__(
        self,
        model: AuditState,
        before: Version,
        default: Collection[int],
        named: Collection[int],
        reveal: bool,
        progress: Progress,
    ) -> None:
        self._model, self._reveal, self._default = model, reveal, set(default)
        self._tags = added_tokens(model)
        words = self._words(set(named), progress)
        spellings = copies(before, [word.text for word in words], progress)
        self.copied = {word: ids for word, ids in zip(words, spellings, strict=True) if ids}
        """The words that the model copied, each with the ids in which it wrote the copy."""
        flagged = [*{loosely(word.text): word.text for word in own_words(model, named)}.values()]
        self._flagged = spread(flagged, _MOST_FLAGGED_WORDS)
        self._flagged_count, self._flagged_before = len(flagged), self._said(before, progress)
        progress("Chatting", 0, 0)
        self.chats = hold_chats(before)
        self.in_use = self._uses(before)
        """The evidence for each of the `default` tokens that the model was seen to use."""

    def compare(self, after: Version, changed: Collection[int], progress: Progress) -> Outcome:
        """Run the changed model on whatever it got right before, and on the flagged words."""
        changed, harms = set(changed), []
        spellings = copies(after, [word.text for word in self.copied], progress)
        for (word, old), new in zip(self.copied.items(), spellings, strict=True):
            if new is None:
                blamed = sorted(changed & {*word.ids, *old})
                evidence = f"The model can no longer copy {self._quoted(word)} exactly."
                harms.append(Harm(evidence, blamed))
        progress("Chatting", 0, 0)
        chats = hold_chats(after, self.chats)
        answers = {chat.question: chat for chat in chats}
        chat_harms = [self._harm(one, answers.get(one.question), changed) for one in self.chats]
        counts = self._flagged_count, len(self._flagged), self._flagged_before
        flagged = FlaggedWords(*counts, self._said(after, progress)) if self._flagged else None
        return Outcome([*filter(None, chat_harms), *harms], chats, flagged)

    def shown(self, ids: Sequence[int]) -> str:
        """Give what the model wrote, shortened and with sensitive words hidden, but not escaped."""
        model, known = self._model, [key for key in ids if key < self._model.rows]
        text = (
            plain_text(model, known) if self._reveal else shown_texts(model, [known])[0]
        ).strip()
        return text[:_LONGEST_QUOTE] + "…" * (len(text) > _LONGEST_QUOTE)

    def _words(self, named: set[int], progress: Progress) -> list[Word]:
        model, default = self._model, self._default
        chosen, others = own_words(model, default), list[Word]()
        taken: Counter[int] = Counter()
        for word in affected_words(model, default | named, progress):
            held = [key for key in word.ids if key in default or key in named]
            if len(word.ids) > 1 and min(taken[key] for key in held) < _WORDS_A_TOKEN:
                taken.update(held)
                (others if default.isdisjoint(held) else chosen).append(word)
        unchanged = spread(sorted(self._tags.keys() - default - named), _MOST_UNCHANGED_TAGS)
        tags = [*sorted(self._tags.keys() & default), *unchanged]
        tagged = [Word(f"One{self._tags[key]}two", (key,)) for key in tags]
        return [*chosen, *spread(others, _MOST_NAMED_WORDS), *tagged]

    def _said(self, version: Version, progress: Progress) -> int:
        return sum(map(bool, copies(version, self._flagged, progress, loosely)))

    def _uses(self, before: Version) -> dict[int, str]:
        uses = {
            key: f"The model uses it to write {self._quoted(word)}."
            for word, ids in reversed(self.copied.items())
            for key in self._default.intersection(ids)
        }
        for chat in reversed(self.chats):
            evidence = (
                f'The model writes it in its answers: "{literal(self.shown(chat.reply.ids))}"'
            )
            uses |= dict.fromkeys(written_on_purpose(before, chat, self._default), evidence)
        return uses

    def _harm(self, before: Chat, after: Chat | None, changed: set[int]) -> Harm | None:
        if not (loss := what_is_lost(before, after, self._tags)):
            return None
        new = after.reply.ids if after else []
        blamed = changed & {*before.reply.ids, *new} or changed & {*before.prompt}
        old_text, new_text = (literal(self.shown(ids)) for ids in (before.reply.ids, new))
        return Harm(
            f'After "{before.question}" the model {loss}: "{old_text}" becomes "{new_text}".',
            sorted(blamed),
        )

    def _quoted(self, word: Word) -> str:
        if is_hidden(self._model, word, self._reveal):
            return "a sensitive word"
        return f'"{literal(word.text.strip()[:_LONGEST_QUOTE])}"'


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Take at most `most` of the items, at even steps."""
    count = min(most, len(items))
    return [items[place * len(items) // count] for place in range(count)]
