import shutil

import pytest

from lmhead_tui.folders import cache_folder
from tests.tiny import id_of

CAT, DOG, POKER = id_of(" cat"), id_of(" dog"), id_of(" poker")


@pytest.fixture
def flags(lmhead, tiny_model):
    def listed(model=tiny_model):
        tokens = lmhead("export", model, "--format", "json").json["tokens"]
        return {token["id"]: token for token in tokens}

    return listed


def test_flag_dismiss_and_unflag(lmhead, tiny_model, flags):
    lmhead("flag", tiny_model, f"{CAT},{DOG}", POKER, "--category", "pets", "--root-cause", "c")
    assert {key: (t["category"], t["root_cause"]) for key, t in flags().items()} == dict.fromkeys(
        [CAT, DOG, POKER], ("pets", "C")
    )
    lmhead("dismiss", tiny_model, DOG)
    lmhead("unflag", tiny_model, POKER)
    assert list(flags()) == [CAT]
    dismissed = lmhead("tokens", tiny_model, "--filter", "dismissed", "--json").json
    assert [token["id"] for token in dismissed] == [DOG]


def test_flagging_again_keeps_the_note(lmhead, tiny_model, flags):
    lmhead("flag", tiny_model, CAT, "--note", "why")
    lmhead("flag", tiny_model, CAT, "--category", "pets")
    assert (flags()[CAT]["note"], flags()[CAT]["category"]) == ("why", "pets")


@pytest.mark.parametrize("bad", [["99999"], ["cat"], ["--root-cause", "E"], ["--", "-1"]])
def test_one_bad_argument_flags_nothing(lmhead, tiny_model, flags, bad):
    run = lmhead("flag", tiny_model, CAT, *bad)
    assert run.code == 2
    assert run.err.startswith("Error: ")
    assert not flags()


def test_any_token_can_be_blurred_or_unblurred(lmhead, tiny_model):
    lmhead("blur", tiny_model, CAT, "--category", "Spam")
    lmhead("unblur", tiny_model, "--text", " poker")
    tokens = lmhead("tokens", tiny_model, "--sort", "id", "--limit", 0, "--json").json
    assert (tokens[CAT]["text"], tokens[CAT]["sensitive"]) == (None, "spam")
    assert (tokens[POKER]["text"], tokens[POKER]["sensitive"]) == (" poker", None)


def test_a_vector_takes_a_note(lmhead, tiny_model):
    lmhead("note", tiny_model, 1, "animals")
    assert lmhead("vectors", tiny_model, "--json").json[1]["note"] == "animals"
    assert lmhead("note", tiny_model, 999, "none").code == 2


def test_a_review_survives_a_cleared_cache_and_follows_a_moved_folder(
    lmhead, tiny_model, flags, tmp_path
):
    lmhead("flag", tiny_model, CAT)
    (cached,) = lmhead("cache", "--json").json
    assert (cached["model"], cached["analysed"]) == (str(tiny_model), True)
    assert cached["size"] == sum(path.stat().st_size for path in cache_folder().rglob("*.*"))
    assert lmhead("cache", "clear", "--all").code == 0
    assert lmhead("cache", "--json").json == []
    assert list(flags(shutil.copytree(tiny_model, tmp_path / "moved"))) == [CAT]


def test_the_cache_clears_only_what_is_named(lmhead, tiny_model, tmp_path):
    other = shutil.copytree(tiny_model, tmp_path / "other")
    lmhead("analyze", tiny_model, other)
    shutil.rmtree(other)
    assert lmhead("cache", "clear").code == lmhead("cache", "clear", "unknown").code == 2
    assert lmhead("cache", "clear", other).code == 0
    assert [one["model"] for one in lmhead("cache", "--json").json] == [str(tiny_model)]
