"""`pytest --snapshot-update` takes them anew. Look at them before you commit."""

import pytest

from lmhead_tui.audit.state import AuditState
from lmhead_tui.tui.app import Explorer
from lmhead_tui.tui.screens.head.screen import HeadScreen
from tests.explorer import SMALL, User


@pytest.mark.parametrize(
    ("keys", "size"),
    [("j--", SMALL), (":tokens\n:300\n", SMALL), ("?", SMALL), ("j3m4&text\n1t", (130, 36))],
    ids=["vectors", "tokens", "help", "wide"],
)
def test_the_screen(snap_compare, session, monkeypatch, keys, size):
    monkeypatch.setattr(AuditState, "label", "tiny")

    async def script(pilot):
        await pilot.pause()  # Help explains what has been drawn.
        await User(pilot).type(keys)

    app = Explorer(lambda: HeadScreen(session))
    assert snap_compare(app, terminal_size=size, run_before=script)
