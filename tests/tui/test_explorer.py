import csv
import json
from pathlib import Path

import pytest

from lmhead_tui.analysis.repeats import LOCAL, store_repeats
from lmhead_tui.audit import decisions
from lmhead_tui.audit.opening import OpenOptions
from lmhead_tui.audit.selection import ordered
from lmhead_tui.review.decision import Proof
from lmhead_tui.review.store import Change
from lmhead_tui.tui.screens.picker.screen import PickerScreen
from lmhead_tui.vocabulary.literal import BLUR
from tests.explorer import LARGE, SMALL, session_of, use
from tests.review.reviewed import CAT, DOG, POKER, ids, opened, verdicts
from tests.tiny import AWKWARD, SENSITIVE


def test_the_list_the_curve_and_the_clusters_move_together(session):
    async def script(user):
        await user.press(*"jj")
        assert "Vector 2" in user.text
        await user.press("1", "l")
        assert user.screen.vectors.table.key == 3
        assert "Vector 3" in user.text

    use(session, script, LARGE)


def test_k_and_the_order_change_from_the_keyboard(session):
    async def script(user):
        await user.press("-", "-", "s")
        assert "by VCS, k = 10" in user.text
        best = session.model.spectrum.poles.vcs[:, :, 9].max(1).argmax()
        assert user.screen.selected.index == best

    use(session, script)


def test_the_glitch_list_sorts_by_wps_and_reaches_every_token(session):
    async def script(user):
        table = user.screen.glitches.table
        await user.press("4")
        assert table.key == ordered(session.model, "glitch")[0]
        await user.press("s", "G")
        assert table.key == session.model.spectrum.wps.argmax()
        assert f"under {session.model.wps.threshold:.2f}" in user.text
        await user.type("&special\n")
        assert "<|endoftext|>" in user.text
        assert len(table.keys) == 1

    use(session, script)


def test_a_flag_in_a_burst_lands_on_its_token_and_is_on_disk(session, tiny_model):
    async def script(user):
        await user.type(f"4:{CAT}\nm:{DOG}\nx")
        assert verdicts(tiny_model) == {CAT: "flagged", DOG: "dismissed"}
        assert "1 flagged" in user.text
        await user.press("u", "u")
        assert verdicts(tiny_model) == {}
        await user.press("U")
        assert verdicts(tiny_model) == {CAT: "flagged"}

    use(session, script)


def test_a_range_takes_one_note(session, tiny_model):
    async def script(user):
        await user.press(*"4vjja", *"odd", "tab", *"mine", "tab", "c", "enter")

    use(session, script)
    made = opened(tiny_model).review.decisions
    assert sorted(made) == sorted(ordered(session.model, "glitch")[:3])
    assert {(d.note, d.category, d.root_cause, d.bulk) for d in made.values()} == {
        ("odd", "mine", "C", True)
    }


def test_another_explorers_flag_shows(session, tiny_model):
    async def script(user):
        decisions.decide(opened(tiny_model), [CAT], "flagged")
        user.screen._poll_review()
        await user.type(f"4:{CAT}\n")
        assert "⚑ ·cat" in user.text

    use(session, script)


def test_a_token_is_blurred_until_it_is_revealed(session):
    async def script(user):
        await user.type(f"4:{POKER}\n")
        assert f"{BLUR} gambling" in user.text
        assert "poker" not in user.text
        await user.press("r")
        assert "·poker" in user.text
        await user.press("r", "R", "n")
        assert "poker" not in user.text
        await user.press("R", "y")
        assert "·poker" in user.text

    use(session, script, LARGE)


def test_hidden_text_is_on_no_screen_and_not_in_the_clipboard(session):
    decisions.decide(session.model, [POKER], "flagged", note="It says Poker.")

    async def script(user):
        shown = []
        for keys in [
            "j",
            "j",
            f"4:{POKER}\ny",
            "\n",
            "a",
            "\n",
            ":review\n",
            ":tokens\n",
            "&sensitive\n",
            ":suggestions\n",
            "!",
            "i",
        ]:
            await user.type(keys)
            await user.wait_for_jobs()
            shown += [user.text.lower(), user.app.clipboard]
        assert user.app.clipboard == f"#{POKER}"
        return " ".join(shown)

    everything = use(session, script, LARGE)
    assert BLUR in everything
    assert [word for word in SENSITIVE if word.strip() in everything] == []
    assert b" poker".hex(" ") not in everything


def test_awkward_tokens_are_drawn_as_text(session):
    async def script(user):
        await user.type(f":tokens\n:{ids(AWKWARD[0])[0]}\n")
        return user.text

    text = use(session, script)
    for drawn in ("[/INST]", "[PAD]", r"\x1b[31m", r"\u202eabc", "<b>&", "漢字", "שלום"):
        assert drawn in text
    assert not {"\x1b", "\u202e"} & set(text)


def test_the_export_form_writes_each_kind_of_file(session):
    async def script(user):
        await user.type(f"4:{CAT}\nmw\nwflags.json\nwpage.html\n")
        await user.wait_for_jobs()
        Path("flags.json").rename("first.json")
        Path("flags.json").write_text("mine")
        await user.type("wflags.json\nn")
        await user.type("wabsent/flags.csv\n")
        assert "there is no folder" in user.text

    use(session, script)
    with Path("tiny-flags.csv").open(encoding="utf-8-sig") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [" cat"]
    assert json.loads(Path("first.json").read_text())["tokens"][0]["id"] == CAT
    assert Path("page.html").read_text("utf-8").startswith("<!DOCTYPE html>")
    assert Path("flags.json").read_text() == "mine"


def test_search_answers_as_it_is_typed_and_a_detail_can_be_followed(session):
    async def script(user):
        await user.type(":tokens\n/ZEB")
        assert user.screen.tokens.table.keys.tolist() == ids(" zeb", " zebr", " zebra")
        await user.type("RA\n\n")
        await user.wait_for_jobs()
        assert "LATIN SMALL LETTER Z" in user.text
        await user.press("3")
        nearest = user.screen.neighbours.table.key
        await user.press("enter")
        assert f"Token {nearest}" in user.text
        await user.press("q", "q")
        assert 'ZEBRA"' in user.text

    use(session, script, LARGE)


def test_a_review_of_the_same_vocabulary_is_offered(session, tuned_model):
    decisions.decide(session.model, [CAT], "flagged")

    async def script(user):
        assert "An earlier review has 1 decision" in user.text
        await user.press("y")

    use(session_of(tuned_model), script)
    assert verdicts(tuned_model) == {CAT: "flagged"}


def test_an_offer_with_no_decisions_says_what_it_holds(session, tuned_model):
    model = session.model
    proof = Proof(model.vocabulary.bytes_of(CAT), 0.001, model.weights_hash)
    model.review.record(Change(proven_glitches={CAT: proof}))

    async def script(user):
        assert "An earlier review has 1 verified glitch on" in user.text

    use(session_of(tuned_model), script)


def test_the_picker_opens_an_analysed_model_and_survives_a_wrong_one(session, tiny_model):
    async def script(user):
        assert "analysed" in user.text
        await user.type("e./absent\n")
        await user.wait_for_jobs()
        assert "absent" in "".join(user.text.split())  # A long path is wrapped anywhere.
        await user.type(f"e{tiny_model}\n")
        await user.wait_for_jobs()
        assert "Vector 0" in user.text

    use(OpenOptions(), script, first=PickerScreen)


def test_a_verified_piece_shows_the_words_in_which_it_works(tiny_model, own_cache):
    model, (piece,) = opened(tiny_model), ids(" zebr")
    words = {piece: (" zebras",), POKER: (" pokers",)}
    store_repeats(model.origin, model.rows, LOCAL, {piece: 0.9, POKER: 0.9}, words)

    async def script(user):
        await user.type(f"4:{POKER}\n")
        assert "poker" not in user.text
        await user.type(f":{piece}\n")
        assert "·zebr  works in zebras" in user.text
        await user.press("enter")
        assert "Works in" in user.text

    use(session_of(tiny_model), script)


def test_a_key_verifies_a_token(parrot, own_cache):
    async def script(user):
        await user.type(f"4:{ids(' zzqx')[0]}\np")
        await user.wait_for_jobs()
        assert "is a glitch" in user.text

    use(session_of(parrot), script)
    assert opened(parrot).verified.nonzero()[0].tolist() == ids(" zzqx")


def test_the_logits_screen_runs_steps_reads_a_prompt_and_exports(session, parrot):
    async def script(user):
        await user.type(":logits\n")
        assert "Press T" in user.text
        await user.press("T", "tab", "ctrl+u", *"40", "enter")
        await user.wait_for_jobs()
        assert "40 contexts" in user.text
        await user.press("]", "]")
        third = user.screen.study.contexts.at(2)
        assert (
            f"alpha {third.fits[user.screen.study.contexts.cutoffs.k_index].alpha:.3f}" in user.text
        )
        await user.type("w\n")
        await user.wait_for_jobs()
        await user.type("e the poker\n")
        await user.wait_for_jobs()
        assert user.screen.predictions.table.key == POKER  # A parrot's best guess.
        assert "poker" not in user.text
        await user.press("escape")
        assert "40 contexts" in user.text
        await user.press("q")
        assert " use " in user.text

    use(session_of(parrot), script, LARGE)
    assert len(Path("parrot-logits.csv").read_text("utf-8").splitlines()) == 41


def test_the_compare_screen_flags_and_names_a_wrong_model(session, tiny_model, tuned_model):
    async def script(user):
        await user.type(":compare\n./absent\n")
        await user.wait_for_jobs()
        assert "to name a model again" in user.text
        await user.press("e", "ctrl+u", *str(tuned_model), "enter")
        await user.wait_for_jobs()
        assert "moved by 1.96%" in user.text
        await user.press("D", "3", "l", "m")
        return user.screen.compared.vector.positive.b.tokens[0].id

    flagged = use(session, script, LARGE)
    assert (verdicts(tiny_model), verdicts(tuned_model)) == ({flagged: "flagged"}, {})


@pytest.mark.parametrize("keys", ["", "1", "4", ">", ">>", "<<<", "<<", "<", ":sugg\n", "i", "4\n"])
def test_every_screen_has_help(session, keys):
    async def script(user):
        await user.type(keys)
        await user.press("?")
        assert "Help: " in user.text
        await user.press("G")
        assert "back, or quit" in user.text

    use(session, script, SMALL)


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MemoryError(), "not enough memory"),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), "not enough memory"),
        (KeyError(" poker"), "unexpected KeyError"),
        (SystemExit(1), "unexpected SystemExit"),
    ],
)
def test_a_job_that_fails_says_so_and_the_explorer_goes_on(session, error, said):
    def work(progress):
        raise error

    async def script(user):
        user.screen.run_job(work, print)
        await user.wait_for_jobs()
        assert said in user.text
        assert "poker" not in user.text
        await user.press("j")
        assert "Vector 1" in user.text

    use(session, script)
