"""Drive the real explorer without a terminal."""

import asyncio
import time

from textual import events
from textual.keys import key_to_character

from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.progress import silent
from lmhead_tui.tui.app import Explorer
from lmhead_tui.tui.screens.head.screen import HeadScreen
from lmhead_tui.tui.session import open_session

SMALL, LARGE = (80, 24), (200, 60)


def session_of(model, against=None):
    return open_session(str(model), OpenOptions(), False, silent, against and str(against))


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app

    @property
    def screen(self):
        return self.app.screen

    @property
    def text(self):
        """All that is on the terminal."""
        return "\n".join(strip.text for strip in self.screen._compositor.render_strips())

    async def press(self, *keys):
        """Characters or key names, in one burst, as they arrive over SSH."""
        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else key_to_character(key)))
        await self.settle()

    async def type(self, text):
        await self.press(*({"\n": "enter", "\x1b": "escape"}.get(char, char) for char in text))

    async def settle(self):
        seen = asyncio.Event()
        if self.app.call_later(seen.set):
            while not seen.is_set() and self.app.return_code is None:
                await asyncio.sleep(0.001)
        if self.app.return_code is None:
            await self.pilot.pause(0)
            await self.pilot.pause(0)

    async def wait_for_jobs(self):
        deadline = time.monotonic() + 300
        await self.settle()
        while self.app.jobs and self.app.return_code is None:
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.02)
        await self.settle()


def use(session, script, size=SMALL, first=HeadScreen):
    """Opens `first(session)`, and runs the coroutine function `script(user)` on it."""

    async def run():
        async with Explorer(lambda: first(session)).run_test(size=size) as pilot:
            user = User(pilot)
            await user.settle()
            return await script(user)

    return asyncio.run(run())
