"""The conclusion about adverts, in figures and in sentences. It spells no token."""

from dataclasses import dataclass
from typing import Literal

from lmhead_tui.detect.lexicon.entries import Tier
from lmhead_tui.wording import counted

Pollution = Literal["clean", "stray", "polluted"]

POLLUTED_FROM = 5
"""Fewer adverts are strays: any large sample of the web yields a site name or two."""
_SCRIPTS_NAMED = 4


@dataclass(frozen=True)
class ScriptAdverts:
    script: str
    count: int
    long_from: int
    """A token of this script counts as long if it has at least this many characters."""
    long_adverts: int
    long_tokens: int

    @property
    def long_share(self) -> float | None:
        """The share of the script's long tokens that are adverts, or None if it has none."""
        return self.long_adverts / self.long_tokens if self.long_tokens else None


@dataclass(frozen=True)
class Adverts:
    ids: tuple[int, ...]
    scripts: tuple[ScriptAdverts, ...]
    """Scripts and categories are both ordered with the most adverts first."""
    categories: dict[str, int]
    untrained: int | None
    """How many are also likely or verified glitches. None for a tokenizer without weights."""
    tiers: dict[Tier, int]
    """How many sensitive tokens each tier has."""

    @property
    def count(self) -> int:
        """Return how many tokens are adverts."""
        return len(self.ids)

    @property
    def pollution(self) -> Pollution:
        """Return whether the vocabulary has no adverts, a stray few, or enough to be polluted."""
        if not self.ids:
            return "clean"
        return "polluted" if self.count >= POLLUTED_FROM else "stray"

    @property
    def sentences(self) -> list[str]:
        """Return the conclusion in sentences, of which the first can stand alone as a headline."""
        if self.pollution == "clean":
            return [
                "The vocabulary looks clean of spam: no token matches a known advert.",
                *self._other_tiers(),
                "Word lists cannot rule out spam that they do not know.",
            ]
        found = counted(self.count, "token is an advert", "tokens are adverts")
        if self.pollution == "stray":
            headline = f"The vocabulary does not look polluted: only {found}."
        else:
            headline = f"The vocabulary is polluted by spam: {found}."
        scripts = {one.script: one.count for one in self.scripts}
        return [
            headline,
            f"By script: {_tally(scripts, _SCRIPTS_NAMED)}.",
            f"By category: {_tally(self.categories, len(self.categories))}.",
            *self._long_shares(),
            self._training(),
        ]

    def _other_tiers(self) -> list[str]:
        sentences = []
        if ordinary := self.tiers["ordinary"]:
            words = counted(
                ordinary,
                "sensitive token is an ordinary word",
                "sensitive tokens are ordinary words",
            )
            sentences.append(f"{words}, as in any dictionary.")
        if explicit := self.tiers["explicit"]:
            words = counted(
                explicit, "token is an obscenity or a slur", "tokens are obscenities or slurs"
            )
            sentences.append(f"{words}, which is no sign of spam.")
        return sentences

    def _long_shares(self) -> list[str]:
        shares = [
            f"{_percent(share)} of the long {one.script} tokens "
            f"({one.long_adverts:,} of {one.long_tokens:,})"
            for one in self.scripts[:_SCRIPTS_NAMED]
            if (share := one.long_share)
        ]
        return [f"Adverts make up {_with_and(shares)}."] if shares else []

    def _training(self) -> str:
        if self.untrained is None:
            return "Telling whether the model was trained on them needs its weights."
        if not self.untrained:
            return "No advert is a likely or verified glitch."
        adverts = counted(self.untrained, "advert also looks", "adverts also look")
        return f"{adverts} untrained (a likely or verified glitch), which can derail the model."


def _tally(counts: dict[str, int], most: int) -> str:
    parts = [f"{count:,} {name}" for name, count in counts.items()][:most]
    rest = sum([*counts.values()][most:])
    return _with_and([*parts, f"{rest:,} more"] if rest else parts)


def _with_and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
