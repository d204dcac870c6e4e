"""The topics screen, and the screens that show topics' results."""

import re
import threading

import pytest

from lmhead_tui.features.mixture import sampling
from lmhead_tui.features.topics import run
from lmhead_tui.features.topics.result import NO_TOPICS
from lmhead_tui.vocabulary.literal import BLUR
from tests.explorer import LARGE, SMALL, session_of, use
from tests.mixture.two_subjects import write_two_subjects
from tests.review.reviewed import verdicts
from tests.topics.conftest import planted
from tests.topics.planted import HIDDEN, WORDS, ids_of, noise_head, planted_head, write_model

__all__ = ["planted"]


@pytest.fixture
def session(planted, shared_cache):
    return session_of(planted)


async def open_topics(user):
    await user.type(":topics\n")
    await user.wait_for_jobs()


def test_a_search_finds_the_topic_and_a_flag_lands_on_its_token(session, planted):
    async def script(user):
        await open_topics(user)
        await user.type("/Monday Tuesday\n")
        assert re.search(r"Topic \d: .*day", user.text)
        assert "purple" not in user.text
        await user.press("enter", "m")

    use(session, script)
    ((flagged, verdict),) = verdicts(planted).items()
    assert (flagged in ids_of("weekdays"), verdict) == (True, "flagged")


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_the_arrows_reach_every_theme_which_opens_into_its_topics(session, size):
    async def script(user):
        await open_topics(user)
        listing, bands = user.screen.listing, user.screen.table.catalogue.bands
        for theme in (theme for band in bands for theme in band.themes):
            assert f"Themes: {theme.name}, " in user.text
            await user.press("l")
        assert listing.table.keys.tolist() == theme.topics
        await user.press(*"k" * len(WORDS))
        assert listing.theme in bands[0].themes
        await user.press("enter", "enter")
        assert f"Topic {listing.theme.topics[0]}: " in user.text

    use(session, script, size)


def test_the_mixture_is_estimated_on_a_key_and_sizes_the_themes(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "CPU_TOKENS", 256)
    session = session_of(write_two_subjects(tmp_path / "model"))

    async def script(user):
        await open_topics(user)
        assert "to estimate its shares" in user.text
        await user.press("T")
        await user.wait_for_jobs()
        assert re.search(r"general +[\d.]+% +\d+% to \d+%", user.text)
        assert re.search(r"Themes: time and dates, [\d.]+% of tokens", user.text)
        await user.press("z")
        assert BLUR in user.text
        assert not re.search(HIDDEN, user.text)

    use(session, script, LARGE)


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_hidden_words_are_in_no_name_list_or_treemap_until_revealed(session, size):
    async def script(user):
        await open_topics(user)
        await user.type("&sensitive\n")
        for pane in "123":
            await user.press(pane)
            assert "▲" in user.text
            assert not re.search(HIDDEN, user.text)
        session.all_revealed = True
        await user.press("2")
        assert re.search(HIDDEN, user.text)

    use(session, script, size)


def test_keys_are_answered_while_the_topics_are_being_found(tmp_path, monkeypatch):
    session = session_of(write_model(tmp_path / "noise", noise_head()))
    go_on, compute = threading.Event(), run.compute_topics

    def held(model, progress):
        go_on.wait(60)
        return compute(model, progress=progress)

    async def script(user):
        await user.type(":topics\njl\n1/")
        assert "have not been found yet" in user.text
        await user.press("?")
        assert "Help: " in user.text
        await user.press("q")
        go_on.set()
        await user.wait_for_jobs()
        assert NO_TOPICS[:24] in user.text

    monkeypatch.setattr(run, "compute_topics", held)
    use(session, script)


def test_a_suggestion_says_why(session):
    async def script(user):
        await user.type(":suggestions\n")
        await user.wait_for_jobs()
        assert re.search(r"Why: in topic \d: 8 of \d+ are gambling", user.text)
        assert not re.search(f"{HIDDEN}|croupier", user.text)

    use(session, script)


@pytest.fixture
def earlier(tmp_path):
    """The planted model with its colours elsewhere."""
    head = planted_head()
    head[ids_of("colours")] += 0.1
    return write_model(tmp_path / "earlier", head)


async def compare_with(user, folder):
    await user.type(f":compare\n{folder}\n")
    await user.wait_for_jobs()
    await user.press("D")


def test_the_compare_screens_tables_open_on_the_topics_that_moved(session, earlier):
    async def script(user):
        await compare_with(user, earlier)
        assert re.search(
            r"Topics moved +1 of 8, led by “(red|blue|green|yellow|purple|orange)", user.text
        )

    use(session, script)


def test_a_swap_turns_the_comparison_and_undo_goes_through_both_reviews(session, planted, earlier):
    def flags():
        return list(verdicts(planted)), list(verdicts(earlier))

    async def flag_a_moved_token(user, *keys):
        await user.press("4", "g", *keys)
        moved = user.screen.compared.pair.moved[len(keys)]
        await user.press("m")
        return int(moved)

    async def script(user):
        await compare_with(user, earlier)
        assert "A earlier  B planted" in user.text
        first = await flag_a_moved_token(user)
        assert flags() == ([first], [])
        await user.press("S")
        await user.wait_for_jobs()
        assert "A planted  B earlier" in user.text
        assert "flagged: A 1, B 0" in user.text
        second = await flag_a_moved_token(user, "j")
        assert flags() == ([first], [second])
        for key, left in [
            ("u", ([first], [])),
            ("u", ([], [])),
            ("U", ([first], [])),
            ("U", ([first], [second])),
        ]:
            await user.press(key)
            assert flags() == left

    use(session, script, LARGE)
