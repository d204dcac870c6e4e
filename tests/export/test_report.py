import re
from html.parser import HTMLParser

import pytest

from lmhead_tui.audit import decisions
from tests.review.reviewed import CAT, POKER, ids, opened
from tests.tiny import AWKWARD, SENSITIVE
from tests.tiny_causal import write_tiny_causal

ATTACK = '</td><script>alert("x")</script><img src=x>{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.links, self.text = source, [], [], ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def report(lmhead, tmp_path):
    def write(*arguments):
        run = lmhead("report", *arguments, "-o", tmp_path / "report.html")
        assert run.code == 0, run.err
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return write


def test_it_is_whole_self_contained_and_never_calls_the_model_clean(report, tiny_model):
    page = report(tiny_model)
    sections = re.findall(r'<section id="(\w+)"', page.source)
    assert {*page.links} == {f"#{name}" for name in sections}
    assert {"findings", "spectrum", "wps", "vectors", "decisions", "method", "unchecked"} < {
        *sections
    }
    assert page.tags.count("figure") == 5
    before, disclaimer, after = page.text.partition("cannot show that a model is safe")
    assert disclaimer
    assert not re.search(r"\b((?<!vocabulary looks )clean|safe)\b", before + after, re.I)


def test_tokens_and_notes_stay_text(report, tiny_model, model):
    decisions.decide(model, ids(*AWKWARD), "flagged", note=ATTACK, category=ATTACK)
    decisions.note_vector(model, 0, ATTACK)
    page = report(tiny_model)
    assert not {"script", "img"} & {*page.tags}
    assert page.text.count(ATTACK) == 3
    assert "<b>&" in page.text
    assert not {"\x1b", "\u202e"} & set(page.source)


def test_sensitive_text_is_in_the_file_only_when_revealed(report, tiny_model, tuned_model, model):
    decisions.decide(model, [POKER, CAT], "flagged", note="like roulette")
    hidden = report(tiny_model, "--against", tuned_model).source.lower()
    assert [word for word in SENSITIVE if word.strip() in hidden] == []
    assert "like roulette" in report(tiny_model, "--reveal").text


def test_the_latest_run_over_text_is_in_it(lmhead, report, tmp_path):
    folder = write_tiny_causal(tmp_path / "causal")
    decisions.decide(opened(folder), [POKER], "flagged")
    assert "The logits were not measured" in report(folder).text
    run = lmhead("logits", folder, "--contexts", 20, "--json").json
    page = report(folder)
    assert f"{run['fits'][0]['alpha']:.3f} ±" in page.text
    assert f"{run['flagged'][0]['peak_probability']:.2g}" in page.text
    assert "poker" not in page.source
