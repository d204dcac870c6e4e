"""The tabs, the `:` line, and jobs that go on while another screen is in view."""

import threading

import pytest

from lmhead_tui.features.topics import run
from tests.explorer import LARGE, session_of, use
from tests.review.reviewed import CAT, verdicts

TABS = ["head", "status", "review", "topics", "tokens", "compare", "logits"]


@pytest.fixture
def held():
    """Work that goes on until the test releases it."""
    release = threading.Event()

    def work(progress):
        while not release.wait(0.01):
            progress("Working", 0, 0)

    work.release = release.set
    yield work
    release.set()


def test_one_pair_of_keys_steps_through_the_tabs_and_each_keeps_its_place(session):
    async def script(user):
        assert "  ".join(map(str.title, TABS)) in user.text.splitlines()[0]
        await user.type("jj")
        seen = []
        for _ in TABS:
            seen.append(user.app.current_tab)
            await user.press(">")
        assert seen == TABS
        assert "Vector 2" in user.text
        await user.type("<<<:300\n\n<>")  # A detail is closed on the way.
        assert user.screen.tokens.table.key == 300
        await user.press("q")
        assert (user.app.current_tab, len(user.app.screen_stack)) == ("head", 1)
        await user.pilot.click(offset=(user.text.index("Logits") + 1, 0))
        assert user.app.current_tab == "logits"

    use(session, script)


def test_a_digit_only_ever_goes_to_a_pane(session):
    async def script(user):
        for digit in "056789":
            await user.press(digit)
            assert user.app.current_tab == "head"
            assert "A digit goes to a pane" in user.text

    use(session, script)


def test_the_colon_finds_a_screen_an_action_or_a_number(session, tiny_model):
    async def script(user):
        await user.type(":vocab\n")
        assert user.app.current_tab == "tokens"
        await user.type(f":{CAT}\n:FLAG\n")
        assert verdicts(tiny_model) == {CAT: "flagged"}
        await user.type(":write flags")
        assert "› export" in user.text
        await user.type("\x1b:report\n")
        assert "› report (HTML)" in user.text
        await user.type("\x1b:nothing\n")
        assert "No screen or action here is called 'nothing'" in user.text
        await user.type("\x1b:q\n")
        assert user.app.return_code == 0

    use(session, script)


def test_the_status_line_names_a_key_that_makes_the_checks_on_this_screen(session):
    async def script(user):
        assert "Press T to" in user.text.splitlines()[1]
        await user.press("<")
        assert "Type :diagnose to" in user.text.splitlines()[1]
        await user.type(":diagnose\n")
        assert user.app.current_tab == "status"
        await user.wait_for_jobs()

    use(session, script)


def test_the_export_form_lists_every_format_and_on_status_opens_on_the_report(session):
    async def script(user):
        await user.type("w")
        assert all(words in user.text for words in ("(CSV)", "for vLLM", "report", "figure"))
        await user.type("\x1b!w")
        assert "› report (HTML)" in user.text

    use(session, script)


def test_a_job_goes_on_behind_another_tab_and_quitting_asks_first(session, held):
    async def script(user):
        await user.press("<")
        logits = user.screen
        logits.run_job(held, lambda _: logits.say("It is done."))
        await user.type("<\x1bq")
        assert "A job is still running" in user.text
        await user.press("n")
        held.release()
        await user.wait_for_jobs()
        assert "It is done." in user.text

    use(session, script)


def test_verifying_does_not_interrupt_the_search_for_topics(parrot, held, own_cache, monkeypatch):
    searches, compute = [], run.compute_topics

    def slow_search(model, progress):
        searches.append(model)
        held(progress)
        return compute(model, progress=progress)

    async def script(user):
        await user.type(":topics\n!Py:review\n")
        assert "Working" in user.text
        held.release()
        await user.wait_for_jobs()
        await user.type(":topics\n")
        assert "Stopped" not in user.text
        assert len(searches) == 1

    monkeypatch.setattr(run, "compute_topics", slow_search)
    use(session_of(parrot), script, LARGE)
