"""The selected vector's clusters in A, each beside its counterpart in B."""

from rich.style import Style

from lmhead_tui.audit.views import Pole
from lmhead_tui.features.compare.result import PAIRING_WORDS
from lmhead_tui.tui.screens.compare.compared import Compared
from lmhead_tui.tui.screens.compare.pane import TokenList, TokenListsPane
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.text import ALERT, BOLD, DIM, GOOD, Line, line
from lmhead_tui.tui.widgets.tokens import TOKEN_HINTS


class PairedClustersPane(TokenListsPane):
    """The selected vector's clusters in A, each beside its counterpart in B."""

    TITLE = "Clusters"
    HELP = (
        "Both poles of the selected vector: each cluster of A, and beside it B's. A - marks a "
        "token that the cluster lost, and a + one that it gained. The view chooses what B's "
        "cluster is: that of the matched vector, of B along A's vector, or of B's vector with the "
        "same index. A decision goes into the review of the model whose list the token is in."
    )
    HINTS = (TOKEN_HINTS[0], "right next list", "view pairing", *TOKEN_HINTS[1:], "more k")

    def title(self, compared: Compared) -> str:
        """Give the pane's title, once there is a comparison."""
        vector, pairing = compared.vector, compared.comparison.pairing
        paired = pairing in ("matched", "index") and vector.match is not None
        partner = f" and B's {vector.match}" if paired else ""
        return f"A's vector {vector.index}{partner}, {PAIRING_WORDS[pairing]}"

    def subject(self, compared: Compared) -> object:
        """Give what is listed. The cursors start afresh when it changes."""
        return compared.index

    def caption(self, compared: Compared, width: int) -> list[Line]:
        """Draw the lines above the table."""
        return []

    def lists(self, compared: Compared) -> list[TokenList]:
        """Make the lists of tokens that stand side by side."""
        vector = compared.vector
        return [
            listed
            for sign, pole in (("+", vector.positive), ("-", vector.negative))
            for listed in (
                _cluster(f"A{sign}", compared.a, pole.a, pole.lost, ("-", ALERT)),
                _cluster(f"B{sign}", compared.b, pole.b, pole.gained, ("+", GOOD)),
            )
        ]


def _cluster(
    name: str, session: Session, pole: Pole, alone: list[int], mark: tuple[str, Style]
) -> TokenList:
    vcs = "" if pole.vcs is None else f" VCS {pole.vcs:.2f}"
    title = line((name, BOLD), (vcs, DIM), (f" {mark[0]}{len(alone)}" * bool(alone), mark[1]))
    ids = [token.id for token in pole.tokens]
    return TokenList(title, session, ids, lambda key: line(mark) if key in alone else "", 1)
