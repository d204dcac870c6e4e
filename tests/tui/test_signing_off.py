"""From the queue to a signature, by keys."""

import pytest

from lmhead_tui.audit.decisions import decide
from lmhead_tui.errors import LmheadError
from lmhead_tui.signoff.gate import Rules, check_model
from lmhead_tui.tui.screens.first import first_screen
from tests.explorer import session_of, use
from tests.review.reviewed import POKER, ids, opened, verdicts
from tests.signoff.chat import END, TURN, set_stops, write_chat_model
from tests.tiny import SENSITIVE, UNTRAINED, tiny_head, tiny_tokenizer, write_tiny_model


def test_the_queue_ends_in_a_sign_off_under_a_typed_name(session, tiny_model, monkeypatch):
    monkeypatch.setenv("LMHEAD_REVIEWER", "root")

    async def script(user):
        await user.type(":review\n")
        assert all(word in user.text for word in ("likely glitches", "score", "verified"))
        await user.press("m", "m")
        assert "The required groups are done." in user.text
        await user.wait_for_jobs()
        await user.press("x", "x")  # One key too many, and another.
        await user.type("W\n")
        assert "root" not in user.text
        assert user.screen.form  # It does not sign without a name.
        await user.press(*"Ada L", "tab", *"All read", "enter")
        await user.wait_for_jobs()
        assert "Signed by Ada L" in user.text
        await user.press("]")
        assert "ordinary words: gambling" in user.text

    use(session, script)
    check = check_model(model := opened(tiny_model), Rules(signed=True))
    assert (check.signed.valid, check.signed.signature.reviewer) == (True, "Ada L")
    assert verdicts(tiny_model) == dict.fromkeys(ids(*UNTRAINED), "flagged")
    assert not any(map(model.verdict, ids(*SENSITIVE)))


def test_flagging_a_group_of_one_is_a_bulk_decision(session, tiny_model):
    """So a ban list still leaves the token out if the model uses it."""
    first, last = ids(*UNTRAINED)
    decide(session.model, [first], "dismissed")

    async def script(user):
        await user.type(":review\nm")

    use(session, script)
    decisions = opened(tiny_model).decisions
    assert (decisions[first].bulk, decisions[last].bulk) == (False, True)


def test_the_queue_reopens_where_it_was_left(session, tiny_model):
    def group_after(keys=""):
        async def script(user):
            await user.type(f":review\n{keys}")
            return user.screen.members.group.ids

        return use(session_of(tiny_model), script)

    assert {*group_after("]]")} == {*group_after()} == {*ids(*SENSITIVE)}
    group_after("x")
    assert {*group_after()} <= {*ids(*UNTRAINED)}
    assert verdicts(tiny_model) == dict.fromkeys(ids(*SENSITIVE), "dismissed")


def test_one_key_reveals_the_ordinary_tier_alone(session, lmhead, tiny_model):
    lmhead("blur", tiny_model, POKER, "--category", "hate")

    async def script(user):
        await user.type(":tokens\n&sensitive\nO")
        assert "·casino" in user.text
        assert "poker" not in user.text
        await user.press("O")
        assert "casino" not in user.text

    use(session_of(tiny_model), script)


def test_a_problem_is_counted_explained_and_accepted(session, tmp_path):
    chat = write_chat_model(tmp_path / "chat", stops=[END])

    async def script(user):
        assert user.text.splitlines()[1].startswith(" Broken: ")
        await user.press("!")
        assert "stop-token-mismatch" in user.text
        assert "<|im_end|>" in user.text
        await user.type("xThe server adds it\n")
        assert "Broken" not in user.text.splitlines()[1]
        assert "Reason: The server adds it" in user.text
        await user.press("u")
        assert user.text.splitlines()[1].startswith(" Broken: ")

    use(session_of(chat), script)


def test_a_long_message_is_shown_whole_or_marked_as_cut(session):
    async def script(user):
        user.screen.attempt(lambda: user.screen.say("warning " * 80 + "last"))
        await user.press()
        assert user.text.rstrip().endswith("last")
        user.screen.attempt(lambda: user.screen.say("warning " * 800))
        await user.press()
        assert user.text.rstrip().endswith("…")

    use(session, script)


def test_help_explains_the_figures_in_view(session):
    async def script(user):
        await user.press("?")
        assert "How alike a cluster's tokens are" in user.text
        assert "WPS" not in user.text
        await user.press("?", "4", "?")
        assert "How much weight a token carries" in user.text

    use(session, script)


def test_every_key_works_or_says_why_not_on_a_tokenizer_alone(session, tmp_path):
    tiny_tokenizer().save(str(tmp_path / "tokenizer.json"))

    async def script(user):
        assert "Status  Review  Tokens >" in user.text
        home = user.screen
        for key in [*"!<>iFTsspP?\n"]:
            await user.type(key)
            await user.wait_for_jobs()
            assert user.app.return_code is None, key
            while user.screen is not home or home.form:
                await user.press("escape")
        for key in (":head\n", ":topics\n", ":sugg\n", ":compare\n", ":logits\n", "F"):
            await user.type(key)
            assert user.screen is home, key
            assert "This needs a model's weights" in user.text, key
        await user.press("enter")
        assert "Code points" in user.text
        assert "weights" not in user.text
        await user.press("q", "!")
        assert "repair" not in user.text.splitlines()[-1]
        await user.press(">")
        assert "No token needs a decision" in user.text

    use(session_of(tmp_path / "tokenizer.json"), script, first=first_screen)


def test_a_key_runs_the_model_and_shows_the_evidence(session, parrot, own_cache):
    async def script(user):
        await user.press("!", "2")
        assert "The model has not been run. Press T" in user.text
        assert not user.app.jobs
        await user.press("q", "T")
        await user.wait_for_jobs()
        assert "Its loss on a simple passage" in user.text

    use(session_of(parrot), script)


def test_the_status_line_notices_an_edited_file(session, tmp_path):
    chat = write_chat_model(tmp_path / "chat", stops=[END])

    async def script(user):
        assert "Broken" in user.text.splitlines()[1]
        set_stops(chat, [TURN])
        user.screen._poll_review()
        await user.press()
        assert "Unchecked" in user.text.splitlines()[1]

    use(session_of(chat), script)


def test_a_model_too_broken_to_open_is_refused_with_its_status(session, tmp_path):
    head = tiny_head(tiny_tokenizer())
    head[3] = float("nan")
    with pytest.raises(LmheadError, match=r"^Broken: .*NaN.*lmhead diagnose"):
        session_of(write_tiny_model(tmp_path / "nan", head))


def test_a_model_that_cannot_be_run_says_why_in_place_of_offering_the_key(session):
    async def script(user):
        await user.press("T")
        await user.wait_for_jobs()
        assert user.text.splitlines()[1].startswith(" Unchecked: ")
        assert "Press T" not in user.text

    use(session, script)


def test_against_a_base_its_findings_are_inherited(session, tiny_model, tuned_model):
    async def script(user):
        await user.type(":review\n")
        assert "Optional: inherited likely glitches" in user.text
        assert "No token needs a decision." in user.text

    use(session_of(tuned_model, against=tiny_model), script)
