"""A model's findings, gathered by the table of kinds, and which of them need a decision."""

from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial

from lmhead_tui.audit.filters import Filter
from lmhead_tui.audit.state import AuditState
from lmhead_tui.features.diagnose.run import problems_of
from lmhead_tui.signoff.finding import (
    TokenKind,
)
from lmhead_tui.signoff.kinds import KINDS

_INHERITED = "The base model has these findings too, so they need no decision here."


@dataclass(frozen=True)
class TokenFindings:
    """The tokens of one kind of finding: either the model's own, or those that it inherited."""

    kind: TokenKind
    by_category: dict[str, list[int]]
    inherited: bool = False

    @property
    def ids(self) -> list[int]:
        """The tokens of all the categories."""
        return [token_id for ids in self.by_category.values() for token_id in ids]

    @property
    def required(self) -> bool:
        """Whether the gate waits for a decision on these tokens."""
        return self.kind.required and not self.inherited

    @property
    def title(self) -> str:
        """What they are, as in "inherited adverts"."""
        return "inherited " * self.inherited + self.kind.plural

    @property
    def meaning(self) -> str:
        """A sentence or two on why they are listed."""
        return _INHERITED if self.inherited else self.kind.meaning

    def count(self) -> str:
        """Put their number into words, as in "12 inherited adverts"."""
        number, _, name = self.kind.count(len(self.ids)).partition(" ")
        return f"{number} {'inherited ' * self.inherited}{name}"


@dataclass(frozen=True)
class DecisionCounts:
    """How many findings there are, and what has been decided about them."""

    found: int
    flagged: int
    dismissed: int
    undecided: int


def token_findings(
    model: AuditState,
    covers: Callable[[str], bool] = lambda category: True,
    base: AuditState | None = None,
) -> list[TokenFindings]:
    """List each token once, under its worst kind among the categories that `covers` accepts.

    Those that need a decision come first, then those inherited from `base`, then the rest.
    Stop tokens and template markers are left out: banning one breaks the model, and what can be
    wrong with them is a problem of the checkpoint.
    """
    own = [TokenFindings(kind, dict(kind.find(model))) for kind in KINDS]
    parts = [part for found in own for part in _split_by_origin(found, model, base)]
    seen, listed = set(model.markers), []
    for part in sorted(parts, key=lambda part: (not part.kind.required, part.inherited)):
        by_category = {
            category: fresh
            for category, ids in part.by_category.items()
            if covers(category) and (fresh := [key for key in ids if key not in seen])
        }
        if by_category:
            listed.append(replace(part, by_category=by_category))
            seen.update(listed[-1].ids)
    return listed


def required_ids(
    model: AuditState,
    base: AuditState | None = None,
    covers: Callable[[str], bool] = lambda category: True,
) -> list[int]:
    """List the tokens that need a decision before a release, decided or not."""
    return [key for one in token_findings(model, covers, base) if one.required for key in one.ids]


def inherited_ids(model: AuditState, base: AuditState | None) -> list[int]:
    """List the tokens that would need a decision if the base did not have the same finding."""
    return [key for one in token_findings(model, base=base) if one.inherited for key in one.ids]


def _split_by_origin(
    found: TokenFindings, model: AuditState, base: AuditState | None
) -> list[TokenFindings]:
    """Split findings into the model's own and the inherited. Tokens are matched by their bytes."""
    if base is None or found.kind.in_base is None:
        return [found]
    in_base = set(map(base.vocabulary.bytes_of, found.kind.in_base(base).nonzero()[0].tolist()))

    def origin(token_id: int) -> bool | None:
        """Give True for an inherited finding, False for the model's own, None for neither."""
        token = model.vocabulary.bytes_of(token_id)
        is_new = model.vocabulary.added[token_id] and token not in base.vocabulary.ids_by_bytes
        return None if is_new and found.kind.skips_new_tokens else token in in_base

    def part(inherited: bool) -> TokenFindings:
        by_category = {
            category: [token_id for token_id in ids if origin(token_id) is inherited]
            for category, ids in found.by_category.items()
        }
        return TokenFindings(found.kind, by_category, inherited)

    return [part(False), part(True)]


def undecided(model: AuditState, ids: Collection[int]) -> list[int]:
    """Keep the ids that have no decision. A disputed token has a flag, but still needs one."""
    decisions, conflicts = model.decisions, model.conflicts
    return [key for key in ids if key not in decisions or key in conflicts]


def count_decisions(model: AuditState, ids: Collection[int]) -> DecisionCounts:
    """Count how many of these tokens are flagged, dismissed and undecided."""
    left = set(undecided(model, ids))
    made = Counter(model.verdict(token_id) for token_id in ids if token_id not in left)
    return DecisionCounts(len(ids), made["flagged"], made["dismissed"], len(left))


def typed_filter(text: str, sensitive: bool = False, base: AuditState | None = None) -> Filter:
    """Make a filter that also knows the words for findings.

    Those are each kind's name, `finding` for all that need a decision, `problem` for the tokens
    that `diagnose` names and, with a base, `inherited`.
    """
    words: dict[str, Callable[[AuditState], list[int]]] = {
        "finding": partial(required_ids, base=base)
    }
    words |= {kind.name: partial(_ids_of_kind, kind) for kind in KINDS}
    words["problem"] = _ids_at_fault
    if base:
        words["inherited"] = partial(inherited_ids, base=base)
    return Filter.typed(text, sensitive, words)


def _ids_of_kind(kind: TokenKind, model: AuditState) -> list[int]:
    return [token_id for ids in kind.find(model).values() for token_id in ids]


def _ids_at_fault(model: AuditState) -> list[int]:
    problems = problems_of(model).problems
    return [token_id for one in problems for token_id in one.ids if token_id < model.rows]
