"""What changed token by token: moves, new clusters, and the fates of suspect tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lmhead_tui.audit.views import Vector
from lmhead_tui.features.compare.result import FATES, DifferenceVector, TokenFate
from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.screens.compare.pane import CompareHost, TokenList, TokenListsPane
from lmhead_tui.tui.text import BOLD, CURSOR, DIM, Line, line, wrapped
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS


def _title(name: str, remark: str) -> Line:
    return line((name, BOLD), (f" {remark}", DIM))


def _moved(compared: Compared) -> list[TokenList]:
    pair = compared.pair
    distances, shared = pair.distances, pair.b.shared
    if distances is None or not len(pair.moved):
        return []

    def distance(token_id: int) -> str:
        return f"{distances[shared.places[token_id]]:#.3g}"

    title = _title("Farthest first", f"{len(pair.moved):,}")
    return [TokenList(title, compared.b, shared.ids[pair.moved], distance, 8)]


def _topics(compared: Compared) -> list[TokenList]:
    changes = compared.comparison.topics
    return [
        TokenList(
            _title(f"{one.shift:.1%}", one.name), compared.b, [token.id for token in one.tokens]
        )
        for one in (changes.moved if changes else [])
    ]


def _poles(compared: Compared, vectors: Sequence[Vector | DifferenceVector]) -> list[TokenList]:
    return [
        TokenList(
            _title(f"Vector {one.index} {sign}", f"S {one.singular_value:.4g}"),
            compared.b,
            [token.id for token in pole.tokens],
        )
        for one in vectors
        for sign, pole in (("+", one.positive), ("-", one.negative))
    ]


def _token_fates(compared: Compared, fates: Sequence[TokenFate]) -> list[TokenList]:
    lists = []
    for fate in FATES if fates else ():
        side, session = ("A", compared.a) if fate == "gone" else ("B", compared.b)
        ids = [one.id_in_a if side == "A" else one.id_in_b for one in fates if one.fate == fate]
        title = _title(f"{fate.capitalize()}: {len(ids):,}", f"in {side}")
        lists.append(TokenList(title, session, [key for key in ids if key is not None]))
    return lists


def _vector_fates(compared: Compared) -> list[TokenList]:
    lists = []
    for one in compared.comparison.sensitive_vectors:
        session = compared.a if one.model == "A" else compared.b
        where = f"{one.model}{one.vector}{'+' if one.pole == 'positive' else '-'}"
        if one.strength_in_a is not None:
            where += f" {one.strength_in_a:.1f}→{one.strength_in_b:.1f}"
        ids = [token.id for token in one.tokens]
        lists.append(TokenList(_title(one.fate.capitalize(), where), session, ids))
    return lists


def _vocabulary(compared: Compared) -> list[TokenList]:
    added, dropped = compared.pair.b.unshared, compared.pair.a.unshared
    if not len(added) + len(dropped):
        return []
    return [
        TokenList(_title(f"Added: {len(added):,}", "in B"), compared.b, added),
        TokenList(_title(f"Dropped: {len(dropped):,}", "in A"), compared.a, dropped),
    ]


@dataclass(frozen=True)
class _View:
    name: str
    about: str
    lists: Callable[[Compared], list[TokenList]]
    empty: str
    needs_basis: bool = False


_VIEWS = (
    _View(
        "moved",
        "How far each row moved, as a share of its length in A.",
        _moved,
        "No row moved.",
        needs_basis=True,
    ),
    _View(
        "topics",
        "B's topics whose tokens moved as one, by the share of their length.",
        _topics,
        "No topic's tokens moved together.",
        needs_basis=True,
    ),
    _View(
        "together",
        "Tokens whose rows moved in the same direction from A to B.",
        lambda compared: _poles(compared, compared.comparison.difference),
        "No tokens moved together.",
        needs_basis=True,
    ),
    _View(
        "new",
        "B's leading vectors that A's do not account for.",
        lambda compared: _poles(compared, compared.comparison.new_vectors),
        "A's vectors account for all of B's leading ones.",
    ),
    _View(
        "sensitive",
        "Sensitive tokens. Only a change of vocabulary makes one new or gone.",
        lambda compared: _token_fates(compared, compared.comparison.sensitive),
        "No token of either model is known to be sensitive.",
    ),
    _View(
        "their vectors",
        "Sensitive poles, and how far they stand out in A → B (standard deviations).",
        _vector_fates,
        "In neither model does a pole gather sensitive tokens.",
    ),
    _View(
        "glitches",
        "Likely glitch tokens, or verified glitches if both models have been verified.",
        lambda compared: _token_fates(compared, compared.comparison.glitches),
        "Neither model has a likely glitch token.",
    ),
    _View(
        "vocabulary",
        "Tokens that only one of the models has.",
        _vocabulary,
        "Both models have the same tokens.",
    ),
)
_NO_BASIS = "The heads have different hidden bases, so a row of one says nothing of the other's."


class ChangesPane(TokenListsPane):
    """Lists of the tokens that changed, in several views."""

    TITLE = "Changes"
    HELP = (
        "The view steps through: the rows and the topics that moved most; the tokens that moved "
        "together; B's new vectors; which sensitive tokens, sensitive vectors and glitch tokens "
        "are new, are gone or persist; and the tokens added and dropped. A decision goes into the "
        "review of the model whose list the token is in."
    )
    HINTS = ("view next view", TOKEN_HINTS[0], "right next list", *TOKEN_HINTS[1:])
    NARROWEST = 23

    def __init__(self, host: CompareHost) -> None:
        super().__init__(host)
        self._view = 0

    def start(self, compared: Compared) -> None:
        """Open on the first view that has something to show."""
        self._view = next((n for n, view in enumerate(_VIEWS) if view.lists(compared)), 0)

    def subject(self, compared: Compared) -> object:
        """Give what is listed. The cursors start afresh when it changes."""
        return self._view

    def lists(self, compared: Compared) -> list[TokenList]:
        """Make the lists of tokens that stand side by side."""
        return _VIEWS[self._view].lists(compared)

    def first_place(self) -> int:
        """Put the cursor in the first list that is not empty."""
        return next((place for place, table in enumerate(self._tables) if len(table.keys)), 0)

    def caption(self, compared: Compared, width: int) -> list[Line]:
        """Draw the lines above the table."""
        view = _VIEWS[self._view]
        tabs = [
            line((f"[{one.name}]", CURSOR) if one is view else (f" {one.name} ", DIM))
            for one in _VIEWS
        ]
        fits = sum(len(one.name) + 2 for one in _VIEWS) < width
        strip = line(" ", *(tabs if fits else tabs[self._view :] + tabs[: self._view]))
        if self._current(compared):
            return [strip, line(" ", (view.about, DIM))]
        why = _NO_BASIS if view.needs_basis and not compared.pair.same_basis else view.empty
        return [strip, [], *(line(" ", row) for row in wrapped(why, width - 1))]

    def do_next(self) -> None:
        """Show the next view."""
        self._view = (self._view + 1) % len(_VIEWS)

    def do_previous(self) -> None:
        """Show the previous view."""
        self._view = (self._view - 1) % len(_VIEWS)

    do_view = do_next
