"""Topics in the command, the report and the suggestions, with hidden text kept hidden."""

import re

import pytest

from lmhead_tui.audit.opening import OpenOptions, open_model
from lmhead_tui.features.suggestions.plain_names import is_plain_name
from lmhead_tui.features.topics.result import NO_TOPICS
from lmhead_tui.features.topics.run import cached_topics
from tests.topics.planted import HIDDEN, TEXTS, WORDS, ids_of, noise_head, planted_head, write_model


@pytest.fixture
def ask(lmhead, planted):
    return lambda command, *options: lmhead(command, planted, *options, "--json").json


def holding(topics, theme):
    (topic,) = [one for one in topics if one["tokens"][0]["id"] in ids_of(theme)]
    return topic


def test_topics_are_named_and_grouped_by_their_tokens(ask):
    topics = ask("topics")
    groups = {theme: holding(topics, theme)["group"] for theme in ("numbers", "russian", "places")}
    assert groups == {"numbers": "numbers", "russian": "languages", "places": "names and places"}
    themes = {name: holding(topics, name)["theme"] for name in ("weekdays", "russian", "places")}
    assert [*themes.values()] == ["time and dates", "other scripts", "places and peoples"]
    assert holding(topics, "russian")["name"].startswith("Cyrillic: ")
    assert holding(topics, "verbs")["name"].startswith("-ify: ")
    assert {f" {word}" for word in holding(topics, "colours")["name"].split(", ")} < {
        *WORDS["colours"]
    }


def test_the_overview_names_each_theme_which_opens_into_its_topics(ask, lmhead, planted):
    topics, overview = ask("topics"), lmhead("topics", planted).out
    assert all(re.search(rf"^{one['theme']} +\d", overview, re.M) for one in topics)
    assert ask("topics", "--theme", "Date") == [holding(topics, "weekdays")]
    assert "The themes are: politics" in lmhead("topics", planted, "--theme", "zebra").err
    assert "lmhead mixture" in lmhead("topics", planted, "--sort", "share").err


def test_words_find_their_topic_and_a_token_lists_it_first(ask):
    (found,) = ask("topics", "--search", "monday, Tuesday", "--limit", 1)
    assert found["tokens"][0]["id"] in ids_of("weekdays")
    assert ask("token", ids_of("weekdays")[0])["topics"][0]["topic"] == found["index"]
    assert ask("topics", "--search", "zebra") == []


def test_the_sensitive_topic_is_marked_and_hidden_until_revealed(ask, lmhead, planted):
    (topic,) = ask("topics", "--sensitive")
    assert (topic["sensitive"], topic["sensitive_count"]) == ("gambling", 8)
    assert topic["name"].startswith("gambling: ")
    for options in ([], ["--limit", 0], ["--json"]):
        assert not re.search(HIDDEN, lmhead("topics", planted, *options).out)
    assert re.search(HIDDEN, ask("topics", "--sensitive", "--reveal")[0]["name"])


def test_a_blurred_token_leaves_its_topics_name(ask, lmhead, planted):
    word = holding(ask("topics"), "colours")["name"].split(", ")[0]
    lmhead("blur", planted, 256 + TEXTS.index(f" {word}"))
    assert word not in holding(ask("topics"), "colours")["name"]


def test_one_stray_hit_makes_no_topic_sensitive(lmhead, tmp_path):
    texts = [{" red": " lottery", " blue": " lotto", " pink": " keno"}.get(t, t) for t in TEXTS]
    folder = write_model(tmp_path / "stray", planted_head(), texts)
    topics = lmhead("topics", folder, "--json").json
    colours = holding(topics, "colours")
    assert (colours["sensitive_count"], colours["sensitive"]) == (3, None)


def test_a_users_list_marks_topics_and_changes_none(ask, tmp_path):
    (words := tmp_path / "hate.txt").write_text("\n".join(WORDS["colours"]))
    marked, plain = ask("topics", "--lexicon", words), ask("topics")
    assert holding(marked, "colours")["sensitive"] == "hate"
    assert [one["position"] for one in marked] == [one["position"] for one in plain]


def test_neither_analyze_nor_the_gate_depends_on_them(ask, lmhead, planted, tmp_path):
    earlier = write_model(tmp_path / "earlier", planted_head() * 1.01)
    commands = [("analyze", planted), ("check", planted, "--against", earlier, "--max-drift", 1)]
    before = [lmhead(*command).out for command in commands]
    assert "drift" in before[1].casefold()
    assert cached_topics(open_model(str(planted), OpenOptions())) is None
    assert len(ask("topics")) == len(WORDS)
    assert [lmhead(*command).out for command in commands] == before


def report_section(lmhead, folder, path, *options):
    assert lmhead("report", folder, "-o", path, *options).code == 0
    return re.search(r'(?s)<section id="topics">.*?</section>', path.read_text())[0]


def test_the_report_draws_and_lists_them_and_names_the_sensitive_one(
    ask, lmhead, planted, tmp_path
):
    section = report_section(lmhead, planted, tmp_path / "report.html")
    assert section.count("<svg") == section.count("</svg>") == 1
    assert section.count("<li>") == len(WORDS)
    assert ask("topics", "--sensitive")[0]["name"] in section.partition("Sensitive topics")[2]
    assert not re.search(f"{HIDDEN}|croupier|<b>&|<i>|\x1b|\u202e", section)
    assert "poker" in report_section(lmhead, planted, tmp_path / "all.html", "--reveal")


def test_the_report_of_noise_says_that_it_has_none(lmhead, tmp_path):
    folder = write_model(tmp_path / "noise", noise_head())
    assert NO_TOPICS in report_section(lmhead, folder, tmp_path / "report.html")


def test_a_suggestion_comes_from_a_sensitive_topic_and_says_so(ask, lmhead, planted):
    (topic,), (suggestion,) = ask("topics", "--sensitive"), ask("suggestions")
    assert (suggestion["id"], suggestion["text"]) == (256 + TEXTS.index(" croupier"), None)
    assert (suggestion["topic"], suggestion["suggested"]) == (topic["index"], "gambling")
    assert suggestion["reason"] == f"in topic {topic['index']}: 8 of {topic['size']} are gambling"
    assert suggestion["reason"] in lmhead("suggestions", planted).out


@pytest.mark.parametrize("name", [" women", " lesbiske", " Thai", " Macau", " Sochi", " →"])
def test_no_name_or_sign_in_a_sensitive_topic_is_suggested(name, lmhead, tmp_path):
    texts = [name if text == " croupier" else text for text in TEXTS]
    folder = write_model(tmp_path / "named", planted_head(), texts)
    assert lmhead("suggestions", folder, "--json").json == []


def test_nor_is_a_town_that_spam_writes_in_lower_case(lmhead, tmp_path):
    texts = [{" croupier": " narvik", " Ottawa": " Narvik"}.get(text, text) for text in TEXTS]
    folder = write_model(tmp_path / "named", planted_head(), texts)
    assert lmhead("suggestions", folder, "--json").json == []


def test_nor_is_a_name_that_the_list_lacks_beside_one_that_it_has(lmhead, tmp_path):
    head, unlisted = planted_head(), 256 + TEXTS.index(" croupier")
    assert not is_plain_name(" almanca")
    head[256 + len(TEXTS)] = head[unlisted] + 0.01
    texts = [*(" almanca" if text == " croupier" else text for text in TEXTS), " german"]
    assert lmhead("suggestions", write_model(tmp_path / "named", head, texts), "--json").json == []
