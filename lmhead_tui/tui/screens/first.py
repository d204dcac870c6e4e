"""The screen that a model opens on."""

from lmhead_tui.tui.screens.head.screen import HeadScreen
from lmhead_tui.tui.session import Session
from lmhead_tui.tui.widgets.model_screen import ModelScreen


def first_screen(session: Session) -> ModelScreen:
    """Make the Head tab or, since a tokenizer alone has no head, the Tokens tab."""
    if session.model.has_weights:
        return HeadScreen(session)
    from lmhead_tui.tui.screens.tokens.screen import TokensScreen

    return TokensScreen(session)
