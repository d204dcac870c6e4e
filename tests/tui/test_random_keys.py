import random

import pytest

from lmhead_tui.features.logits.sampling_plan import SamplingPlan
from lmhead_tui.features.logits.study import study_logits
from lmhead_tui.progress import silent
from lmhead_tui.reading.texts import check_texts
from lmhead_tui.tui.keymap import Keymap
from lmhead_tui.tui.screens.picker.screen import PickerScreen
from tests.explorer import LARGE, SMALL, session_of, use
from tests.tiny import SENSITIVE

SIZES = [SMALL, LARGE, (120, 34), (40, 10), (7, 4), (1, 1)]
# They reveal, write files, quit or could go to the Hub.
NEVER = {"r", "R", "O", "b", "w", "q", "e", ":", "T"}
WAYS = ["", ">>", "<<<", ":sugg\n", "<", "i", "?", "4\n", "4\n2\n", ":compare\nOTHER\n"]
KEYS = [key for key in Keymap().actions if key not in NEVER] + ["enter", "escape"] * 4 + [*"(\\é"]


def what_tables_show(user):
    user.screen.redraw()
    return [pane._drawn for pane in user.screen.panes if pane.display]


async def mash(user, seed, keys, bursts=20):
    draw, home = random.Random(seed), user.screen
    for _ in range(bursts):
        await user.press(*draw.choices(keys, k=4))
        if draw.random() < 0.1:
            await user.pilot.resize_terminal(*draw.choice(SIZES))
        assert user.app.return_code is None
        assert not any(word.strip() in user.text for word in SENSITIVE)
        if not user.app.jobs:  # No row may be stale after a move.
            kept = what_tables_show(user)
            user.screen.revision += 1
            assert what_tables_show(user) == kept
        while home in user.app.screen_stack[:-1] and draw.random() < 0.7:
            user.app.back()
            await user.press("ctrl+l")
    for job in user.app.jobs.copy():
        job.cancel()


@pytest.mark.parametrize("size", [SMALL, LARGE])
@pytest.mark.parametrize("way", WAYS)
def test_no_key_or_size_crashes_or_reveals(session, parrot, tiny_model, way, size):
    session = session_of(parrot)
    study_logits(session.model, check_texts((), silent), SamplingPlan(contexts=40))

    async def script(user):
        for key in way.replace("OTHER", str(tiny_model)).splitlines(keepends=True):
            await user.type(key)
            await user.wait_for_jobs()
        staying = [key for key in KEYS if key != "escape"] if way else KEYS
        await mash(user, f"{way}{size}", staying)

    use(session, script, size)


def test_the_picker_too(session, monkeypatch):
    monkeypatch.setattr("lmhead_tui.audit.opening.hub_cache_models", list)
    keys = [key for key in KEYS if key not in ("e", "enter")]
    use(session.settings, lambda user: mash(user, 0, keys, bursts=15), first=PickerScreen)
