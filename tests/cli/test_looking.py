import json

import numpy as np
import pytest

from tests.tiny import SENSITIVE, TOPICS, UNTRAINED, id_of, tiny_head, tiny_tokenizer

LOOKS = [
    ["analyze"],
    ["vectors", "-n", 0],
    ["vectors", "-n", 0, "--appendix"],
    ["tokens", "--limit", 0],
    ["tokens", "--near", id_of(" chips")],
    ["token", id_of(" poker")],
    ["scripts"],
    ["suggestions"],
    ["queue"],
]


@pytest.fixture
def ask(lmhead, tiny_model):
    return lambda command, *rest: lmhead(command, tiny_model, *rest, "--json").json


def texts(tokens):
    return [token["text"] for token in tokens]


def test_analyze_gives_the_fixed_keys(ask, tiny_model):
    summary, head = ask("analyze"), tiny_head(tiny_tokenizer())
    assert (summary["model"], summary["tensor"]) == (str(tiny_model), "lm_head.weight")
    assert (summary["vocab_size"], summary["hidden_size"]) == head.shape
    assert summary["device"] in ("cpu", "cuda")
    values = np.linalg.svd(head.double().numpy(), compute_uv=False)
    assert summary["singular_values"] == pytest.approx(values, rel=1e-4)
    wps = summary["wps"]
    assert wps["threshold"] == pytest.approx(wps["mean"] - 2 * wps["std"])
    assert wps["candidates"] == sum(t["glitch_candidate"] for t in ask("tokens", "--limit", 0))


def test_without_a_terminal_a_model_alone_prints_the_summary(lmhead, tiny_model):
    run = lmhead(tiny_model)
    assert (run.code, run.out) == (0, lmhead("analyze", tiny_model).out)
    assert "lm_head.weight" in run.out


def test_analyze_goes_on_past_a_model_that_fails(lmhead, tiny_model, tmp_path):
    run = lmhead("analyze", tiny_model, tmp_path / "absent", tiny_model, "--json")
    assert run.code == 2
    assert [json.loads(line)["model"] for line in run.out.splitlines()] == [str(tiny_model)] * 2
    assert "absent" in run.err
    assert "Mean VCS" in lmhead("analyze", tiny_model, tmp_path / "absent").out


def test_vectors_find_the_planted_topic(ask):
    vectors = ask("vectors", "-n", 4, "-k", 8)
    assert [vector["index"] for vector in vectors] == [0, 1, 2, 3]
    poles = [vector[side] for vector in vectors for side in ("positive", "negative")]
    (animals, *_) = [pole for pole in poles if set(texts(pole["tokens"])) == set(TOPICS["animals"])]
    assert animals["vcs"] > 0.9


def test_a_k_past_the_cache_reads_the_head_again(ask):
    (cached,), (deep,) = ask("vectors", "-n", 1, "-k", 50), ask("vectors", "-n", 1, "-k", 80)
    assert len(deep["negative"]["tokens"]) == 80
    assert texts(deep["negative"]["tokens"][:50]) == texts(cached["negative"]["tokens"])


def test_the_appendix_view_drops_weak_tokens(ask):
    poles = [
        v[side]["tokens"] for v in ask("vectors", "--appendix") for side in ("positive", "negative")
    ]
    assert max(map(len, poles)) == 15 > min(map(len, poles))
    assert min(token["share"] for pole in poles for token in pole) >= 0.1


@pytest.mark.parametrize(
    ("order", "key", "join"), [("vcs", "vcs", max), ("sensitive", "sensitive_count", sum)]
)
def test_vectors_sort(ask, order, key, join):
    listed = ask("vectors", "-n", 0, "--sort", order)
    figures = [join(v[side][key] for side in ("positive", "negative")) for v in listed]
    assert figures == sorted(figures, reverse=True) != sorted(figures)


def test_tokens_sort_most_suspect_first(ask):
    by_id = ask("tokens", "--sort", "id", "--limit", 0)
    assert [token["id"] for token in by_id] == list(range(len(by_id)))
    assert ask("tokens", "--sort", "WPS", "--limit", 0) == sorted(by_id, key=lambda t: t["wps"])
    assert ask("tokens", "--limit", 9) == sorted(by_id, key=lambda t: -t["glitch_score"])[:9]
    assert (by_id[-1]["kind"], by_id[-1]["text"]) == ("padding", "")


def test_tokens_filter_and_search(ask):
    assert set(texts(ask("tokens", "--filter", "likely,text"))) == set(UNTRAINED)
    assert set(texts(ask("tokens", "--search", "(?i)^ ?the$"))) == {" the", " The", "the"}
    assert set(texts(ask("tokens", "--sensitive", "--reveal"))) == set(SENSITIVE)
    assert ask("tokens", "--sensitive", "--filter", "hate") == []


def test_neighbours_come_nearest_first(ask):
    near = ask("tokens", "--near", id_of(" cat"), "--limit", 7)
    assert set(texts(near)) == set(TOPICS["animals"]) - {" cat"}
    assert near == sorted(near, key=lambda token: -token["cosine"])


def test_a_tokens_detail(ask):
    detail = ask("token", id_of(" cat"))
    assert bytes.fromhex(detail["bytes"]) == b" cat"
    strongest = detail["vectors"][0]
    vector = ask("vectors", "-n", 0, "-k", 400)[strongest["vector"]]
    (score,) = [t["score"] for t in vector["positive"]["tokens"] if t["text"] == " cat"]
    assert strongest["score"] == pytest.approx(score, abs=1e-5)
    assert ask("token", id_of(" poker"))["bytes"] is None


def test_suggestions_are_hidden_like_the_hit_that_led_to_them(ask):
    found = {one["id"]: one for one in ask("suggestions")}
    dealer = found[id_of(" dealer")]
    assert (dealer["text"], dealer["suggested"], dealer["sensitive"]) == (None, "gambling", None)
    assert dealer["led_by"] in map(id_of, SENSITIVE)


def test_a_flag_leads_to_suggestions_that_are_not_exported(ask, lmhead, tiny_model):
    lmhead("flag", tiny_model, id_of(" cat"))
    near_flag = [one for one in ask("suggestions") if one["led_by"] == id_of(" cat")]
    assert set(texts(near_flag)) >= set(TOPICS["animals"]) - {" cat"}
    assert texts(lmhead("export", tiny_model, "--format", "json").json["tokens"]) == [" cat"]


def test_the_queue_lists_each_undecided_token_once(ask, lmhead, tiny_model):
    groups = ask("queue")
    ids = [token["id"] for group in groups for token in group["tokens"]]
    assert len(ids) == len(set(ids))
    assert list(dict.fromkeys(group["reason"].partition(" (")[0] for group in groups)) == [
        "likely glitches: words",
        "likely glitches: word pieces",
        "ordinary words: gambling",
        "untrained rows: bytes",
        "suggestions: near gambling",
        "incoherent clusters",
    ]
    required = [group for group in groups if group["required"]]
    assert required == groups[:2] == ask("queue", "--required")
    lmhead("dismiss", tiny_model, *map(id_of, SENSITIVE))
    assert ask("queue") == [*groups[:2], *groups[3:]]


@pytest.mark.parametrize("look", LOOKS, ids=lambda look: " ".join(map(str, look)))
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["people", "json"])
def test_output_spells_no_hidden_token_and_holds_no_control(lmhead, tiny_model, look, form):
    lmhead("flag", tiny_model, id_of(" poker"), "--note", "Poker\x1b[2J")
    lmhead("note", tiny_model, 1, "mostly casino words\u202e")
    run = lmhead(look[0], tiny_model, *look[1:], *form)
    assert run.code == 0, run.err
    assert run.out
    for unsafe in [*(word.strip() for word in SENSITIVE), "\x1b", "\u202e", "70 6f 6b"]:
        assert unsafe not in (run.out + run.err).lower()


def test_a_tokens_text_in_place_of_its_id_is_told_the_flag(lmhead, tiny_model):
    result = lmhead("token", tiny_model, " cat")
    assert result.code == 2
    assert "--text" in result.err
